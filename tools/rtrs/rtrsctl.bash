# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for rtrsctl. Commands, options and columns come from its --help.

# Offers those lines of the input that begin with the word at the cursor. A peer
# chooses its session's name, so "compgen -W", which expands its list, is not used.
_rtrsctl_offer() {
	local line quoted

	while IFS= read -r line; do
		printf -v quoted %q "$line"
		[[ $line == "$word"* || $quoted == "$word"* ]] && COMPREPLY+=("$quoted")
	done
}

_rtrsctl_ask() {
	LC_ALL=C "${words[0]}" ${sysroot:+--sysroot "$sysroot"} "$@" 2>/dev/null
}

_rtrsctl_sessions() {
	_rtrsctl_ask list -n -o name | grep -v '^[|`]-'
}

# Prints the identities that have a key on this server, or a grant.
_rtrsctl_identities() {
	_rtrsctl_ask config show | sed -n 's/^\(key\|grant\) = \([^ :]*\)[: ].*/\2/p' |
		grep -vxE 'ip|gid|any' | sort -u
}

_rtrsctl_grantees() {
	_rtrsctl_ask config show | awk -v heading="[export $1]" '
		/^\[/ { inside = $0 == heading } inside && $1 == "grant" { print $3 }'
}

_rtrsctl_columns() {
	local column before=${word%"${word##*[,+]}"}

	while read -r column; do
		[[ ${before^^}$column == "${word^^}"* ]] && COMPREPLY+=("$before$column")
	done < <(awk 'found { print $1 } /^Columns:/ { found = 1 }' <<<"$help")
}

_rtrsctl_operand() {
	local name side state

	case $command:${#operands[@]} in
	list:* | show:* | top:* | evict:0 | histogram:0 | path\ *:0)
		_rtrsctl_sessions ;;
	path\ add:*) ;;
	path\ *:1)
		_rtrsctl_ask list -n -o name -- "${operands[0]}" | sed -n 's/^[|`]-//p' ;;
	discover:0)
		_rtrsctl_ask list --client -n -o name | grep -v '^[|`]-' ;;
	drain:*)
		_rtrsctl_ask list -n -o name | sed -n 's/^[|`]-//p' | tr @ '\n' | sort -u
		echo all ;;
	undrain:*)
		_rtrsctl_ask drain -n -o address
		echo all ;;
	histogram:1)
		printf '%s\n' on off ;;
	get:* | set:*)
		for side in --client --server; do
			_rtrsctl_ask get -n -o name "$side" ${session:+--session "$session"}
		done ;;
	disks:* | accept:0 | unmap:0)
		_rtrsctl_ask disks -n -o device,name | grep -oE '[^ ]+' ;;
	exports:* | unexport:0 | grant:0 | revoke:0)
		_rtrsctl_ask exports -n -o name ;;
	export:[01]) ;;
	export:* | grant:1 | key\ print:0 | key\ rotate:0)
		_rtrsctl_identities ;;
	grant:2)
		printf '%s\n' read write shared ;;
	revoke:1)
		_rtrsctl_grantees "${operands[0]}" ;;
	map:0)
		# Only a session that is up is asked, since another could take long.
		_rtrsctl_ask list --client -n -o name,state | while read -r name state; do
			[[ $state == up && $name != [\|\`]-* ]] &&
				_rtrsctl_ask discover -n -o export -- "$name"
		done | sort -u ;;
	counters:0)
		_rtrsctl_ask counters -n -o name | grep -v '^[|`]-' ;;
	key\ remove:0)
		_rtrsctl_ask key list -n -o name ;;
	esac
}

# Sorts the words before the cursor into the command, its operands and its options.
_rtrsctl_parse() {
	local i commands

	commands=$(_rtrsctl_ask --help | sed -n 's/^  \([a-z]\+\( [a-z]\+\)\?\)  .*/\1/p')
	for ((i = 1; i < ${#words[@]} - 1; i++)); do
		if [[ ${words[i]} == --sysroot ]]; then
			sysroot=${words[++i]}
		elif [[ -z $help ]]; then
			command+=${command:+ }${words[i]}
			# shellcheck disable=SC2086 # A command may be two words.
			grep -qxF -- "$command" <<<"$commands" && help=$(_rtrsctl_ask $command --help)
		elif [[ ${words[i]} != -* ]]; then
			operands+=("${words[i]}")
		elif _rtrsctl_option "${words[i]}" | grep -qv '^--[a-z-]* $'; then
			[[ $(_rtrsctl_option "${words[i]}") == --session* ]] && session=${words[i + 1]}
			i=$((i + 1))
		fi
	done
	[[ $help ]] || next_words=$(awk -v first="$command" '
		first == "" { print $1 } first == $1 { print $2 }' <<<"$commands" | uniq)
}

# Prints an option's long name, a space, and what its argument is called.
_rtrsctl_option() {
	awk -v given="$1" '$1 ~ /^-.,$/ { if ($1 == given ",") given = $2; $0 = substr($0, 7) }
		$1 == given { print $1, ($0 ~ given " [^ ]" ? $2 : "") }' <<<"$help"
}

_rtrsctl() {
	local command='' help='' next_words='' session='' sysroot='' operands=() words word

	# Not COMP_WORDS, which splits an address at each colon.
	read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
	word=${words[-1]%.}
	COMPREPLY=()
	_rtrsctl_parse

	if [[ ${words[-2]} == --sysroot ]]; then
		compopt -o dirnames 2>/dev/null
		return
	elif [[ -z $help ]]; then
		_rtrsctl_offer <<<"$next_words"
		return
	fi
	case $(_rtrsctl_option "${words[-2]}"):$word in
	--output*) _rtrsctl_columns ;;
	--session*) _rtrsctl_offer < <(_rtrsctl_sessions) ;;
	--access*) _rtrsctl_offer < <(printf '%s\n' read write shared) ;;
	--hold*) _rtrsctl_offer < <(printf '%s\n' forever default) ;;
	--file* | --key*) compopt -o default 2>/dev/null ;;
	--*\ [!:]*) ;;
	*:-*) _rtrsctl_offer < <(grep -oP '^ +(-., )?\K--[a-z-]+' <<<"$help") ;;
	*)
		[[ $command =~ ^(trace|key add|config (check|show|apply)) ||
			$command:${#operands[@]} == export:1 ]] &&
			compopt -o default 2>/dev/null
		_rtrsctl_offer < <(_rtrsctl_operand) ;;
	esac
	# Bash replaces only what follows the word's last colon.
	COMPREPLY=("${COMPREPLY[@]#"${word%"${word##*:}"}"}")
}

complete -F _rtrsctl rtrsctl

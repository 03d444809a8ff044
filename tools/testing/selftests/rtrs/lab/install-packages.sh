#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Installs the Debian packages that the lab needs and the host lacks, or else
# those that are named. None of them is a kernel. With --update, only refreshes
# the package lists.
set -eu

packages="
	bc binutils bison flex gcc libc6-dev libelf-dev libssl-dev make perl xz-utils
	busybox-static cpio kmod python3 qemu-system-x86 util-linux
	dmsetup e2fsprogs fio iproute2 keyutils trace-cmd
	ibverbs-providers ibverbs-utils libibverbs-dev librdmacm-dev rdmacm-utils
	libkeyutils-dev libsmartcols-dev libtraceevent-dev libtracefs-dev pkgconf groff-base
	clang-14 libclang-rt-14-dev flake8 mypy python3-sphinx shellcheck sparse spin
"

apt_get() {
	set -- env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600 "$@"
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

if ! command -v apt-get >/dev/null; then
	echo "The lab needs Debian 12: it takes its kernels from Debian's archive." >&2
	exit 1
fi

if [ "${1-}" = --update ]; then
	apt_get update
	exit
fi

[ $# -eq 0 ] || packages=$*
installed=$(dpkg-query -W -f '${db:Status-Status}:${Package} ')
set --
for package in $packages; do
	case " $installed" in
	*" installed:$package "*) ;;
	*) set -- "$@" "$package" ;;
	esac
done

if [ $# -gt 0 ]; then
	echo "Installing: $*"
	apt_get update
	apt_get install -y --no-install-recommends "$@"
fi

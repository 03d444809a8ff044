# SPDX-License-Identifier: GPL-2.0
# The lab's commands. Documentation/infiniband/rtrs/testing.rst describes them.

python := /usr/bin/python3 -B -u

# $(call option,--flag,VARIABLE) gives --flag='value' if the variable is set.
option = $(if $($2),$1='$($2)')

stack = $(call option,--stack,STACK)
cases = $(stack) $(call option,--name,T) $(call option,--kernel,K) \
	$(if $(LEAKS),--leaks) $(if $(LIST),--list) $(if $(V),--verbose)
measured = $(call option,--subjects,S) $(call option,--rows,R) $(call option,--client,CLIENT) \
	$(call option,--server,SERVER) $(call option,--address,ADDRESS) \
	$(call option,--kdir,KDIR) $(call option,--seconds,TIME)

.PHONY: test lint soak coverage demo shell bench profile hardware packages

test: packages
	@$(python) run_tests.py $(cases)

lint: packages
	@$(python) run_tests.py --name='lint.*'

soak: packages
	@$(python) run_tests.py --soak $(cases)

coverage: packages
	@RTRS_COVERAGE=1 $(python) run_tests.py $(cases) --kernel=debug $(if $(SOAK),--all)

demo shell: packages
	@$(python) $@.py $(stack) $(call option,--kernel,K)

bench: packages
	@$(python) -m bench $(measured) $(call option,--json,JSON)

hardware: packages
	@$(python) -m bench.hardware $(measured) $(call option,--report,REPORT)

profile: packages
	@$(python) -m bench.profile $(call option,--subjects,S) $(call option,--rows,R)

packages:
	@lab/install-packages.sh

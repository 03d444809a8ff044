# SPDX-License-Identifier: GPL-2.0
# The goals of the kernel's selftests. "all" gets the host ready, and "run_tests" prints KTAP.

TARGETS ?= rtrs

.PHONY: all run_tests

all: goal := packages
run_tests: goal := test

all run_tests:
	@set -e; for target in $(TARGETS); do $(MAKE) --no-print-directory -C $$target $(goal); done

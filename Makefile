# SPDX-License-Identifier: GPL-2.0
# Builds the RTRS modules out of tree, and leads to the lab that tests them.

KDIR ?= /lib/modules/$(shell uname -r)/build

kbuild = -C $(KDIR) M=$(CURDIR)/drivers/infiniband/ulp/rtrs \
	 CONFIG_INFINIBAND_RTRS=m \
	 CONFIG_INFINIBAND_RTRS_CLIENT=m \
	 CONFIG_INFINIBAND_RTRS_SERVER=m \
	 CONFIG_INFINIBAND_RTRS_PERF=m

lab-goals := demo shell test lint soak coverage bench profile

.PHONY: modules clean help $(lab-goals)

modules clean:
	$(MAKE) $(kbuild) $@

$(lab-goals):
	@$(MAKE) --no-print-directory -C tools/testing/selftests/rtrs $@

help:
	@echo 'make [KDIR=dir]  build the modules for a kernel (default: the running one)'
	@echo 'make clean       remove what that built'
	@echo 'make demo        map a disk between two guests, and cut a link under load'
	@echo 'make shell       a prompt in the same two guests'
	@echo 'make test        the linters and the tests; T=glob and K=kernel choose some'
	@echo 'make lint        the linters alone'
	@echo 'make soak        the long tests'
	@echo 'make coverage    the tests of the debug kernel, and the lines that they run'
	@echo 'make bench       compare with mainline RTRS and NVMe over RDMA'
	@echo 'make profile     show where the instructions of an I/O go'
	@echo 'See Documentation/infiniband/rtrs/testing.rst.'

# SPDX-License-Identifier: GPL-2.0
# Builds RTRS and RNBD out of tree, installs and packages them, and leads to the lab.

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
BUILD ?= build

drivers := $(CURDIR)/drivers
rtrs := $(drivers)/infiniband/ulp/rtrs
rnbd := $(drivers)/block/rnbd
symvers := $(CURDIR)/Module.symvers
build := $(abspath $(BUILD))

kbuild = -C $(KDIR) M=$(CURDIR)
tools = -C tools/rtrs O=$(build)/tools PREFIX=$(PREFIX)

release = $(or $(shell scripts/kernel-release $(KDIR)),$(error no kernel in KDIR))
module-dir = $(DESTDIR)/lib/modules/$1/updates/rtrs
overrides = $(DESTDIR)/lib/depmod.d/zz99-rtrs.conf
include-dir = $(DESTDIR)$(PREFIX)/include/rtrs
data-dir = $(DESTDIR)$(PREFIX)/share/rtrs
state-dir = $(DESTDIR)/var/lib/rnbd

lab-goals := demo shell test lint soak coverage bench profile hardware

.PHONY: modules tools all clean install install-modules install-headers install-tools \
	uninstall deb htmldocs install-in-tree help $(lab-goals)

modules:
	@scripts/check-kernel $(KDIR)
	$(MAKE) $(kbuild) modules

tools:
	$(MAKE) $(tools)

all: modules tools

clean:
	$(if $(wildcard $(KDIR)/Makefile),$(MAKE) $(kbuild) clean)
	$(RM) -r $(addprefix $(build)/,tools deb rtrs-*.deb)

# All is built first, so that a build that fails installs nothing.
install: all
	$(MAKE) install-modules install-headers install-tools

install-modules:
	install -D -m 644 -t $(call module-dir,$(release)) $(symvers) \
		$(patsubst %,$(rtrs)/rtrs-%.ko,core client server perf) \
		$(patsubst %,$(rnbd)/rnbd-%.ko,client server)
	install -d -m 700 $(state-dir)
	scripts/depmod-overrides updates/rtrs | install -D -m 644 /dev/stdin $(overrides)
	$(if $(DESTDIR),,depmod $(release))

install-headers:
	install -D -m 644 -t $(include-dir)/rdma include/rdma/rtrs.h include/uapi/rdma/rtrs_perf.h
	install -m 644 -t $(include-dir) $(rtrs)/rtrs-clt.h $(rtrs)/rtrs-srv.h
	ln -sf rdma/rtrs.h $(include-dir)/rtrs.h
	install -D -m 644 -t $(data-dir) scripts/rtrs.mk

install-tools:
	$(MAKE) $(tools) install

# The server's records of its writers stay.
uninstall:
	$(MAKE) $(tools) uninstall
	$(RM) -r $(include-dir) $(data-dir) $(overrides)
	$(if $(wildcard $(state-dir)),rmdir $(state-dir) 2>/dev/null || true)
	set -e; for modules in $(wildcard $(call module-dir,*)); do \
		$(RM) -r $$modules; \
		rmdir --ignore-fail-on-non-empty $${modules%/*}; \
		$(if $(DESTDIR),,depmod $$(basename $${modules%/updates/*});) \
	done

# dpkg builds inside the source and writes beside it, so it gets a copy.
deb:
	$(RM) -r $(build)/deb $(build)/rtrs-*.deb
	mkdir -p $(build)/deb/rtrs
	cp -r --parents Makefile Kbuild README.rst CHANGELOG.rst Documentation/infiniband \
		Documentation/ABI compat debian drivers include scripts tools/rtrs $(build)/deb/rtrs
	cd $(build)/deb/rtrs && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign
	cd $(build)/deb && cp rtrs-dev_*.deb rtrs-dkms_*.deb rtrs-tools_*.deb ..

htmldocs:
	$(MAKE) -C Documentation htmldocs

install-in-tree:
	scripts/install-in-tree "$(KSRC)"

$(lab-goals):
	@$(MAKE) --no-print-directory -C tools/testing/selftests/rtrs $@

help:
	@echo 'make [KDIR=dir]  build the modules for a kernel (default: the running one)'
	@echo '                 OFA_DIR=dir or none overrides the search for DOCA or MOFED'
	@echo 'make all         also the tools'
	@echo 'make install     install all that, and the headers; takes DESTDIR and PREFIX'
	@echo 'make uninstall   remove it, for every kernel; takes the same'
	@echo 'make deb         build Debian packages, in build/'
	@echo 'make clean       remove what these built'
	@echo 'make htmldocs    build the manual'
	@echo 'make install-in-tree KSRC=dir'
	@echo '                 put the code in a kernel tree, in place of its RTRS and RNBD'
	@echo 'make demo        map a disk between two guests; cut a link and reboot the server'
	@echo 'make shell       a prompt in the same two guests'
	@echo 'make test        the linters and the tests; T=glob and K=kernel choose some'
	@echo 'make lint        the linters alone'
	@echo 'make soak        the long tests'
	@echo 'make coverage    the tests of the debug kernel, and the lines that they run'
	@echo 'make bench       compare with mainline RTRS and NVMe over RDMA'
	@echo 'make profile     show where the instructions of an I/O go'
	@echo 'make hardware CLIENT=host SERVER=host ADDRESS=ip'
	@echo '                 test and measure between two real machines, and write a report'
	@echo 'See Documentation/infiniband/rtrs/testing.rst.'

# SPDX-License-Identifier: GPL-2.0
# Include this in the Kbuild file of a driver that uses the installed RTRS.

ccflags-y += -I$(abspath $(dir $(lastword $(MAKEFILE_LIST)))../../include/rtrs)

# Each kernel has its own symbol versions, from DKMS or from "make install".
KBUILD_EXTRA_SYMBOLS += $(firstword $(wildcard \
	/var/lib/dkms/rtrs/kernel-$(KERNELRELEASE)-*/Module.symvers \
	/lib/modules/$(KERNELRELEASE)/updates/rtrs/Module.symvers))

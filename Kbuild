# SPDX-License-Identifier: GPL-2.0
# The build outside a kernel's tree. Inside one, neither this file nor compat/ is used.

export CONFIG_INFINIBAND_RTRS := m
export CONFIG_INFINIBAND_RTRS_CLIENT := m
export CONFIG_INFINIBAND_RTRS_SERVER := m
export CONFIG_INFINIBAND_RTRS_PERF := m
export CONFIG_BLK_DEV_RNBD_CLIENT := m
export CONFIG_BLK_DEV_RNBD_SERVER := m

drivers := drivers/infiniband/ulp/rtrs drivers/block/rnbd
obj-m += $(addsuffix /,$(drivers))

# A vendor's RDMA stack replaces the kernel's, so its headers come first.
rdma-stack := $(shell $(src)/scripts/find-rdma-stack $(KERNELRELEASE) $(OFA_DIR))
ifneq ($(rdma-stack),)
NOSTDINC_FLAGS += -I$(rdma-stack)/include -I$(rdma-stack)/include/uapi
subdir-ccflags-y += -include $(rdma-stack)/include/linux/compat-2.6.h
KBUILD_EXTRA_SYMBOLS += $(rdma-stack)/Module.symvers
endif

# These add to the kernel's headers of the same names.
NOSTDINC_FLAGS += -I$(src)/compat/include

subdir-ccflags-y += -I$(src)/include -idirafter $(obj)/compat/generated \
		    -include $(src)/compat/compat.h
clean-files += compat/generated

# Each probe is compiled by itself, and again only when the kernel or the flags change.
probes := $(shell sed -n 's/^.ifdef PROBE_//p' $(src)/compat/probes.c)
answers := $(probes:%=compat/generated/%.h)
targets += $(answers)

quiet_cmd_probe = PROBE   $*
      cmd_probe = mkdir -p $(@D); \
	if $(CC) $(filter-out -Wp$(comma)-M% -Werror%,$(c_flags)) \
		 -DPROBE_$* -DRTRS_PROBING -fsyntax-only \
		 -Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
		 -Werror=int-conversion $< 2>$(@:.h=.log); \
	then echo '$(pound)define HAVE_$*'; fi >$@ $(pound) $(KERNELRELEASE)

$(obj)/compat/generated/%.h: $(src)/compat/probes.c $(objtree)/include/generated/autoconf.h \
			     $(rdma-stack:%=%/Module.symvers) FORCE
	$(call if_changed,probe)

# Headers that have been split from others since 6.1. Where they are missing, an empty one does.
new-headers := crypto/utils.h linux/hex.h

$(obj)/compat/generated/probed.h: $(addprefix $(obj)/,$(answers))
	@grep -q HAVE_GUARD $^ || { echo >&2 \
		'*** Linux $(KERNELRELEASE) is too old, or its compiler is missing. RTRS needs 6.1.79.'; \
		head -5 $(@D)/GUARD.log >&2; exit 1; }
	@mkdir -p $(addprefix $(@D)/,$(dir $(new-headers))) && cd $(@D) && touch $(new-headers)
	@cat $^ >$@

$(addprefix $(obj)/,$(drivers)): $(obj)/compat/generated/probed.h

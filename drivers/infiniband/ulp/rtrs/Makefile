# SPDX-License-Identifier: GPL-2.0

# What the modules export to each other. The API names its own namespace.
ccflags-y += -DDEFAULT_SYMBOL_NAMESPACE='"RTRS_INTERNAL"'

obj-$(CONFIG_INFINIBAND_RTRS)		+= rtrs-core.o
obj-$(CONFIG_INFINIBAND_RTRS_CLIENT)	+= rtrs-client.o
obj-$(CONFIG_INFINIBAND_RTRS_SERVER)	+= rtrs-server.o
obj-$(CONFIG_INFINIBAND_RTRS_PERF)	+= rtrs-perf.o
obj-$(CONFIG_INFINIBAND_RTRS_KUNIT_TEST) += rtrs-kunit.o

rtrs-core-y := $(addprefix core/, \
	addr.o auth.o conn.o device.o dma.o drain.o errors.o hangup.o heartbeat.o host.o keys.o \
	link.o link_events.o main.o mr.o path.o protocol.o recv.o rules.o rules_param.o send.o \
	session.o setting.o sysfs.o teardown.o text.o uevent.o wire_cm.o \
	diag/counters.o diag/debug.o diag/debug_parse.o diag/reason.o diag/stats.o)
rtrs-core-$(CONFIG_FAULT_INJECTION_DEBUG_FS) += core/diag/fault.o

rtrs-client-y := $(addprefix client/, \
	auth.o connect.o demand.o dial.o drain.o expose.o failover.o join.o lanes.o lifecycle.o \
	main.o observe.o path.o permit.o reconnect.o regions.o request.o route.o select.o \
	session.o slots.o stall.o submit.o sysfs_path.o sysfs_session.o watch.o wide.o)

rtrs-server-y := $(addprefix server/, \
	accept.o access.o auth.o buffers.o drops.o groups.o handshake.o late.o lifecycle.o \
	listen.o main.o members.o names.o path.o peer.o policy.o quota.o request.o review.o \
	session.o sysfs.o)

rtrs-perf-y := $(addprefix perf/, client.o connect.o main.o pattern.o server.o)

rtrs-kunit-y := $(addprefix tests/, \
	addr.o auth.o codec.o counters.o debug.o main.o rules.o select.o state.o text.o \
	timing.o wire_cm.o)

# Each protocol adds its own.
include $(wildcard $(src)/core/*/objects.mk)

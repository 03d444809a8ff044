# SPDX-License-Identifier: GPL-2.0

# What the modules export to each other. The API names its own namespace.
ccflags-y += -DDEFAULT_SYMBOL_NAMESPACE='"RTRS_INTERNAL"'

obj-$(CONFIG_INFINIBAND_RTRS)		+= rtrs-core.o
obj-$(CONFIG_INFINIBAND_RTRS_CLIENT)	+= rtrs-client.o
obj-$(CONFIG_INFINIBAND_RTRS_SERVER)	+= rtrs-server.o
obj-$(CONFIG_INFINIBAND_RTRS_PERF)	+= rtrs-perf.o
obj-$(CONFIG_INFINIBAND_RTRS_KUNIT_TEST) += rtrs-kunit.o

rtrs-core-y := $(addprefix core/, \
	addr.o auth.o conn.o counters.o debug.o debug_parse.o device.o errors.o hangup.o \
	heartbeat.o io_native.o io_v2.o keys.o link.o main.o mr.o path.o protocol.o \
	reason.o recv.o rules.o rules_param.o send.o session.o setting.o stats.o sysfs.o \
	text.o uevent.o wire_cm.o wire_native.o wire_v2.o)
rtrs-core-$(CONFIG_FAULT_INJECTION_DEBUG_FS) += core/fault.o

rtrs-client-y := $(addprefix client/, \
	auth.o connect.o io_native.o io_v2.o join.o link_events.o main.o path.o \
	permit.o policy.o quarantine.o reconnect.o request.o resume.o route.o session.o \
	slots.o stall.o submit.o sysfs_path.o sysfs_session.o watch.o)

rtrs-server-y := $(addprefix server/, \
	accept.o access.o auth.o buffers.o chunks.o drops.o evicted.o handshake.o \
	io_native.o io_native_fetch.o io_native_intake.o io_native_send.o io_v2.o listen.o \
	main.o members.o names.o path.o quota.o request.o resume.o review.o session.o sysfs.o)

rtrs-perf-y := $(addprefix perf/, client.o connect.o main.o pattern.o server.o)

include $(src)/tests/objects.mk

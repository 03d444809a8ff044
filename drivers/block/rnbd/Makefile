# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_BLK_DEV_RNBD_CLIENT) += rnbd-client.o
obj-$(CONFIG_BLK_DEV_RNBD_SERVER) += rnbd-server.o

rnbd-client-y := $(addprefix client/, \
	call.o discover.o disk.o io.o judge.o limits.o list.o main.o map.o mirror.o reopen.o \
	reserve.o session.o state.o sysfs.o wire.o)

rnbd-server-y := $(addprefix server/, \
	configfs.o export.o handle.o identity.o io.o ledger.o main.o open.o overlap.o \
	session.o sysfs.o volume.o wire.o)

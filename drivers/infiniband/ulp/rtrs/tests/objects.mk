# SPDX-License-Identifier: GPL-2.0

rtrs-kunit-y := $(addprefix tests/, \
	addr.o auth.o burst.o codec.o counters.o debug.o main.o rules.o select.o slots.o \
	state.o text.o timing.o wire_cm.o wire_native.o wire_v2.o)

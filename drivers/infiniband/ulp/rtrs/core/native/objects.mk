# SPDX-License-Identifier: GPL-2.0
rtrs-core-y += core/native/chan.o core/native/wire.o
rtrs-client-y += client/native/io.o
rtrs-server-y += $(addprefix server/native/, fetch.o intake.o io.o request.o send.o)
rtrs-kunit-y += $(addprefix tests/native/, burst.o slots.o wire.o)

# SPDX-License-Identifier: GPL-2.0
rtrs-core-y += core/v2/io.o core/v2/wire.o
rtrs-client-y += client/v2/io.o
rtrs-server-y += server/v2/chunks.o server/v2/io.o
rtrs-kunit-y += tests/v2/wire.o

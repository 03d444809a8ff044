# SPDX-License-Identifier: GPL-2.0
# Builds the test peer, rtrs-peer, in the directory O.

O ?= .
CFLAGS := -O1 -g -Wall -Wextra -Werror -D_GNU_SOURCE
LDLIBS := -lrdmacm -libverbs -lcrypto -pthread

objects := $(patsubst %.c,$(O)/%.o,$(wildcard *.c))

$(O)/rtrs-peer: $(objects)
	$(CC) -o $@ $^ $(LDLIBS)

$(O)/%.o: %.c $(wildcard *.h)
	@mkdir -p $(O)
	$(CC) $(CFLAGS) -c -o $@ $<

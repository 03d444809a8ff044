# SPDX-License-Identifier: GPL-2.0
# Builds QEMU's plugin count.so in the directory O.

O ?= .

$(O)/count.so: count.c
	$(CC) -O2 -Wall -Werror -shared -fPIC -o $@ $<

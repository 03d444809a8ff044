# SPDX-License-Identifier: GPL-2.0
O ?= .

all: $(O)/hog $(O)/reseed $(O)/scribe

$(O)/%: %.c
	$(CC) -static -s -O2 -Wall -Wextra -Werror -pthread -o $@ $<

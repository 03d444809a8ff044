# SPDX-License-Identifier: GPL-2.0
# Builds rtrsctl in the directory O, and installs it with what belongs to it.

O ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

libraries := smartcols libtracefs libkeyutils
flags := -std=gnu11 -pthread -Wall -Wextra -Wno-unused-parameter -D_GNU_SOURCE \
	 -I../../include/uapi $(shell $(PKG_CONFIG) --cflags $(libraries))
objects := $(patsubst rtrsctl/%.c,$(O)/%.o,$(wildcard rtrsctl/*.c))

.PHONY: all install clean

all: $(O)/rtrsctl $(O)/rtrs-trace-check

$(O)/rtrsctl: $(objects)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(libraries))

$(O)/%.o: rtrsctl/%.c Makefile
	@mkdir -p $(O)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(O)/rtrs-trace-check: rtrs-trace-check
	install -D $< $@

root = $(DESTDIR)$(PREFIX)

install: all
	install -D -t $(root)/sbin $(O)/rtrsctl $(O)/rtrs-trace-check
	install -D -m 644 -t $(root)/share/man/man8 rtrsctl.8
	install -D -m 644 rtrsctl.bash $(root)/share/bash-completion/completions/rtrsctl
	install -D -m 644 -t $(root)/lib/systemd/system rtrs-metrics.service rtrs-metrics.timer
	install -D -m 644 -t $(root)/share/doc/rtrs/examples rtrs-alerts.yml

clean:
	$(RM) $(objects) $(objects:.o=.d) $(O)/rtrsctl $(O)/rtrs-trace-check

-include $(objects:.o=.d)

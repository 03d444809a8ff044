# SPDX-License-Identifier: GPL-2.0
# Builds rtrsctl in the directory O, and installs it with what belongs to it.

O ?= build
PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

version := 0.2.0
libraries := smartcols libtracefs libkeyutils
flags = -std=gnu11 -pthread -Wall -Wextra -Wno-unused-parameter -D_GNU_SOURCE \
	-DSYSCONFDIR='"$(SYSCONFDIR)"' -DVERSION='"$(version)"' \
	-iquote rtrsctl -I../../include/uapi \
	$(shell $(PKG_CONFIG) --cflags $(libraries))
objects := $(patsubst rtrsctl/%.c,$(O)/%.o,$(wildcard rtrsctl/*.c rtrsctl/*/*.c))

.PHONY: all install uninstall clean libraries FORCE

all: $(O)/rtrsctl $(O)/rtrs-trace-check

$(O)/rtrsctl: $(objects)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(libraries))

$(O)/%.o: rtrsctl/%.c Makefile $(O)/sysconfdir | libraries
	@mkdir -p $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Names a missing library once, before anything is compiled.
libraries:
	@$(PKG_CONFIG) --exists --print-errors $(libraries)

# Changes when SYSCONFDIR does, which is compiled in.
$(O)/sysconfdir: FORCE
	@mkdir -p $(O)
	@echo '$(SYSCONFDIR)' | cmp -s - $@ || echo '$(SYSCONFDIR)' > $@

$(O)/rtrs-trace-check: rtrs-trace-check
	install -D $< $@

# What is installed, as source:destination.
programs := $(foreach name,rtrsctl rtrs-trace-check,$(O)/$(name):$(PREFIX)/sbin/$(name))
texts := rtrsctl.8:$(PREFIX)/share/man/man8/rtrsctl.8 \
	 rtrs.conf.5:$(PREFIX)/share/man/man5/rtrs.conf.5 \
	 rtrsctl.bash:$(PREFIX)/share/bash-completion/completions/rtrsctl \
	 rtrs-alerts.yml:$(PREFIX)/share/doc/rtrs/examples/rtrs-alerts.yml \
	 rtrs-dashboard.json:$(PREFIX)/share/doc/rtrs/examples/rtrs-dashboard.json \
	 system/60-rtrs.rules:$(UDEVDIR)/60-rtrs.rules \
	 $(foreach unit,$(wildcard system/rtrs-*),$(unit):$(UNITDIR)/$(notdir $(unit)))
config := $(DESTDIR)$(SYSCONFDIR)/rtrs/rtrs.conf

source = $(word 1,$(subst :, ,$(1)))
destination = '$(DESTDIR)$(word 2,$(subst :, ,$(1)))'

define install_program
	install -D $(source) $(destination)

endef

# The texts are written for the default directories.
define install_text
	install -D -m 644 $(source) $(destination)
	@sed -i 's|/usr/local/sbin/|$(PREFIX)/sbin/|g; s|/etc/rtrs|$(SYSCONFDIR)/rtrs|g' $(destination)

endef

# The first release left a hook for modprobe, with which no server would load now.
install: all
	$(RM) '$(DESTDIR)$(PREFIX)/lib/modprobe.d/rtrs-closed-until-applied.conf'
	$(foreach file,$(programs),$(call install_program,$(file)))
	$(foreach file,$(texts),$(call install_text,$(file)))
	[ -e '$(config)' ] || [ -L '$(config)' ] || install -D -m 644 rtrs.conf '$(config)'

# A configuration that has been edited stays, and so do the secrets beside it.
uninstall:
	$(RM) $(foreach file,$(programs) $(texts),$(call destination,$(file)))
	if [ ! -L '$(config)' ] && cmp -s rtrs.conf '$(config)'; then $(RM) '$(config)'; fi
	@for dir in '$(DESTDIR)$(SYSCONFDIR)/rtrs' '$(DESTDIR)$(PREFIX)'/share/doc/rtrs/examples \
		    '$(DESTDIR)$(PREFIX)'/share/doc/rtrs; do \
		[ ! -d "$$dir" ] || [ -L "$$dir" ] || rmdir --ignore-fail-on-non-empty "$$dir"; \
	done

clean:
	$(RM) $(objects) $(objects:.o=.d) $(O)/rtrsctl $(O)/rtrs-trace-check $(O)/sysconfdir

-include $(objects:.o=.d)

# SPDX-License-Identifier: GPL-2.0
# Builds the fuzzers fuzz-wire, fuzz-text and fuzz-rnbd in the directory O, from the modules' own
# files in SOURCE. The kernel's parsers that those call are its own too, from its source in KERNEL.

O ?= .
SOURCE ?= ../../../../..
rtrs := $(SOURCE)/drivers/infiniband/ulp/rtrs
block := $(SOURCE)/drivers/block

subjects := $(addprefix core/, addr.c diag/debug_parse.c rules.c text.c wire_cm.c native/wire.c \
	    v2/wire.c)
rnbd_subjects := rnbd/client/wire.c rnbd/server/wire.c
borrowed := lib/ctype.c lib/glob.c lib/kstrtox.c lib/math/int_pow.c
borrowed_headers := linux/args.h linux/ctype.h linux/glob.h linux/kstrtox.h linux/sizes.h

CC := clang
sanitizers := -fsanitize=address,undefined -fno-sanitize-recover=all
CFLAGS := -O1 -g -Wall -Werror -Wno-pointer-sign -Wno-address-of-packed-member -D_GNU_SOURCE \
	  $(sanitizers) -fsanitize=fuzzer-no-link -MMD -MP -include shim.h -iquote $(rtrs) \
	  -iquote $(block) -idirafter $(O)/include

objects := $(patsubst %.c,$(O)/%.o,$(subjects) $(borrowed) excerpts.c fuzz.c shim.c)

.PHONY: all
.SECONDARY:
all: $(O)/fuzz-wire $(O)/fuzz-text $(O)/fuzz-rnbd

$(O)/fuzz-rnbd: $(patsubst %.c,$(O)/%.o,$(rnbd_subjects))

$(O)/fuzz-%: $(O)/%.o $(objects)
	$(CC) $(sanitizers) -fsanitize=fuzzer -o $@ $^

vpath %.c $(rtrs) $(block) $(KERNEL) $(O)

$(O)/%.o: %.c Makefile | headers
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

# These share their files with much that cannot be built here.
$(O)/excerpts.c: Makefile | headers
	sed -n '/^#define IN6PTON_XDIGIT/,/^EXPORT_SYMBOL(in6_pton)/p' $(KERNEL)/net/core/utils.c >$@
	sed -n '/^static bool escape_passthrough/,/^EXPORT_SYMBOL(string_escape_mem)/p' \
		$(KERNEL)/lib/string_helpers.c >>$@

# The kernel is built so that integers and pointers wrap, and these rely on it.
$(O)/excerpts.o: $(O)/excerpts.c
	$(CC) $(CFLAGS) -fwrapv -fno-sanitize=pointer-overflow,signed-integer-overflow -c -o $@ $<

# shim.h stands for every header that is neither borrowed nor the C library's. Those are empty.
.PHONY: headers
headers:
	@mkdir -p $(O)/include/linux $(O)/include/rdma
	@cp -pu $(addprefix $(KERNEL)/include/,$(borrowed_headers)) $(O)/include/linux
	@cp -pu $(SOURCE)/include/rdma/rtrs.h $(O)/include/rdma
	@for header in $$(sed -n 's/^#include <\([^>]*\/[^>]*\)>.*/\1/p' $(rtrs)/*/*.[ch] \
			$(rtrs)/*/*/*.[ch] $(addprefix $(block)/,rnbd/wire.h $(rnbd_subjects)) \
			$(addprefix $(KERNEL)/,$(borrowed)) $(O)/include/*/*.h | sort -u); do \
		mkdir -p $(O)/include/$${header%/*} && : >>$(O)/include/$$header; done

-include $(wildcard $(O)/*.d $(O)/*/*.d $(O)/*/*/*.d)

// SPDX-License-Identifier: GPL-2.0
/* debug: the categories of rt_debug_bitmap, by name. */
#include <stdint.h>

#include "kernel/setting.h"

#define BITMAP "core.rt_debug_bitmap"

/* By bit. The kernel reads these names, but prints a number. */
static const char * const categories[32] = {
	[0] = "err", [1] = "err_ext", [3] = "cm", [4] = "cm_ext", [5] = "cm_ext_p",
	[7] = "act_bnd", [8] = "act_bnd_ext", [11] = "rcv", [12] = "rcv_ext", [14] = "snd",
	[15] = "snd_ext", [17] = "mr", [20] = "core", [21] = "client", [22] = "server",
	[23] = "rdma_ib", [26] = "rdma_iw",
};

static void print_categories(uint32_t bitmap)
{
	size_t bit;

	if (!bitmap || bitmap == UINT32_MAX) {
		puts(bitmap ? "all" : "off");
		return;
	}
	for (bit = 0; bitmap; bit++, bitmap >>= 1) {
		if (!(bitmap & 1))
			continue;
		if (categories[bit])
			fputs(categories[bit], stdout);
		else
			printf("%#x", 1U << bit);
		putchar(bitmap > 1 ? ',' : '\n');
	}
}

static int debug(char **operands)
{
	char *text;
	int status;

	if (*operands) {
		text = text_join(operands, ",");
		status = parameter_set(BITMAP, strcasecmp(text, "off") ? text : "0");
	} else {
		status = parameter_get(BITMAP, &text);
		if (!status)
			print_categories(strtoul(text, NULL, 0));
	}
	free(text);
	return status;
}

const struct command debug_commands[] = {
	{ "debug", "[CATEGORY...|all|off]", 0, ANY_NUMBER, "print or choose what the kernel logs",
	  {}, NULL, debug },
	{}
};

// SPDX-License-Identifier: GPL-2.0
/* The names and numbers that the debug bitmap takes. */
#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "../text.h"
#include "debug.h"

static const struct {
	const char *name;
	u32 bits;
} rtrs_debug_names[] = {
	{ "err",	 RTRS_DBG_ERR },
	{ "err_ext",	 RTRS_DBG_ERR_EXT },
	{ "cm",		 RTRS_DBG_CM },
	{ "cm_ext",	 RTRS_DBG_CM_EXT },
	{ "cm_ext_p",	 RTRS_DBG_CM_EXT_P },
	{ "act_bnd",	 RTRS_DBG_ACT_BND },
	{ "act_bnd_ext", RTRS_DBG_ACT_BND_EXT },
	{ "rcv",	 RTRS_DBG_RCV },
	{ "rcv_ext",	 RTRS_DBG_RCV_EXT },
	{ "snd",	 RTRS_DBG_SND },
	{ "snd_ext",	 RTRS_DBG_SND_EXT },
	{ "mr",		 RTRS_DBG_MR },
	{ "core",	 RTRS_DBG_CORE },
	{ "client",	 RTRS_DBG_CLIENT },
	{ "server",	 RTRS_DBG_SERVER },
	{ "rdma_ib",	 RTRS_DBG_RDMA_IB },
	{ "rdma_iw",	 RTRS_DBG_RDMA_IW },
};

static int rtrs_debug_parse_word(const char *word, size_t len, u32 *bits)
{
	char number[24] = {};
	u32 known = 0;
	int i;

	for (i = 0; i < ARRAY_SIZE(rtrs_debug_names); i++) {
		*bits = rtrs_debug_names[i].bits;
		if (rtrs_text_is(word, len, rtrs_debug_names[i].name))
			return 0;
		known |= *bits;
	}

	*bits = U32_MAX;
	if (rtrs_text_is(word, len, "all"))
		return 0;
	if (len >= sizeof(number))
		return -EINVAL;
	memcpy(number, word, len);
	if (kstrtou32(number, rtrs_text_starts(word, len, "0x") ? 16 : 10, bits))
		return -EINVAL;
	return *bits == U32_MAX || !(*bits & ~known) ? 0 : -EINVAL;
}

/* Reads names and numbers, with commas, bars or space between them. */
int rtrs_debug_parse(const char *text, u32 *bitmap)
{
	static const char between[] = ",| \t\r\n";
	u32 all = 0, bits;
	size_t len;

	text += strspn(text, between);
	do {
		len = strcspn(text, between);
		if (rtrs_debug_parse_word(text, len, &bits))
			return -EINVAL;
		all |= bits;
		text += len + strspn(text + len, between);
	} while (*text);

	*bitmap = all;
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_debug_parse);

// SPDX-License-Identifier: GPL-2.0
/* Tests of the names and numbers that the debug bitmap takes. */
#include <kunit/test.h>

#include "../core/diag/debug.h"

#define BEFORE 0x5a5a5a5a

struct spelling {
	const char *text;
	u32 bitmap;
};

/* Operators know these values, so they are spelt out here. */
static const struct spelling categories[] = {
	{ "err",	 0x1 },
	{ "err_ext",	 0x2 },
	{ "cm",		 0x8 },
	{ "cm_ext",	 0x10 },
	{ "cm_ext_p",	 0x20 },
	{ "act_bnd",	 0x80 },
	{ "act_bnd_ext", 0x100 },
	{ "rcv",	 0x800 },
	{ "rcv_ext",	 0x1000 },
	{ "snd",	 0x4000 },
	{ "snd_ext",	 0x8000 },
	{ "mr",		 0x20000 },
	{ "core",	 0x100000 },
	{ "client",	 0x200000 },
	{ "server",	 0x400000 },
	{ "rdma_ib",	 0x800000 },
	{ "rdma_iw",	 0x4000000 },
};

static void expect_parse(struct kunit *test, const char *text, int err, u32 want)
{
	u32 bitmap = BEFORE;

	KUNIT_EXPECT_EQ_MSG(test, rtrs_debug_parse(text, &bitmap), err, "\"%s\"", text);
	KUNIT_EXPECT_EQ_MSG(test, bitmap, err ? BEFORE : want, "\"%s\"", text);
}

static void each_name_has_its_bit(struct kunit *test)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(categories); i++)
		expect_parse(test, categories[i].text, 0, categories[i].bitmap);
}

static void bits_without_a_name_are_reserved(struct kunit *test)
{
	u32 named = 0, bit;
	char text[16];
	int i;

	for (i = 0; i < ARRAY_SIZE(categories); i++)
		named |= categories[i].bitmap;
	for (bit = 1; bit; bit <<= 1) {
		snprintf(text, sizeof(text), "%#x", bit);
		expect_parse(test, text, named & bit ? 0 : -EINVAL, bit);
	}
}

static void lists_and_numbers(struct kunit *test)
{
	static const struct spelling rows[] = {
		{ "0",			0 },
		{ "9\n",		0x9 },
		{ "010",		0xa },
		{ "0X20009",		0x20009 },
		{ "err,cm",		0x9 },
		{ " ERR | Cm\tmr\r\n",	0x20009 },
		{ "err,err,0x8",	0x9 },
		{ "all",		U32_MAX },
		{ "0xffffffff",		U32_MAX },
		{ "4294967295",		U32_MAX },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++)
		expect_parse(test, rows[i].text, 0, rows[i].bitmap);
}

static void bad_text_changes_nothing(struct kunit *test)
{
	static const char * const texts[] = {
		"", "\n", ",", "er", "errs", "err,nonesuch", "err;cm", "-1", "0x", "a", "1x",
		"0x5", "0xfffffffe", "0x100000001", "111111111111111111111111111111",
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(texts); i++)
		expect_parse(test, texts[i], -EINVAL, 0);
}

static struct kunit_case rtrs_debug_cases[] = {
	KUNIT_CASE(each_name_has_its_bit),
	KUNIT_CASE(bits_without_a_name_are_reserved),
	KUNIT_CASE(lists_and_numbers),
	KUNIT_CASE(bad_text_changes_nothing),
	{}
};

static struct kunit_suite rtrs_debug_suite = {
	.name		= "rtrs_debug",
	.test_cases	= rtrs_debug_cases,
};

kunit_test_suite(rtrs_debug_suite);

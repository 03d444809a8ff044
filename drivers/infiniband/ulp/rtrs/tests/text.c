// SPDX-License-Identifier: GPL-2.0
/* Tests of how text from an administrator or a peer is read. */
#include <kunit/test.h>

#include "../core/limits.h"
#include "../core/text.h"

static void expect_trimmed(struct kunit *test, const char *text, size_t len, size_t start,
			   size_t left)
{
	KUNIT_EXPECT_PTR_EQ(test, rtrs_text_trim(text, &len), text + start);
	KUNIT_EXPECT_EQ_MSG(test, len, left, "\"%s\"", text);
}

static void trims_both_ends(struct kunit *test)
{
	expect_trimmed(test, "word", 4, 0, 4);
	expect_trimmed(test, " \ttwo words\r\n", 13, 2, 9);
	expect_trimmed(test, "word\n\0", 6, 0, 4);
	expect_trimmed(test, "\t\n", 2, 2, 0);
	expect_trimmed(test, "", 0, 0, 0);
	expect_trimmed(test, "ab cd", 3, 0, 2);
}

static void matches_a_whole_word(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, rtrs_text_is("auto", 4, "auto"));
	KUNIT_EXPECT_TRUE(test, rtrs_text_is(" AuTo\r\n", 7, "auto"));
	KUNIT_EXPECT_TRUE(test, rtrs_text_is("automatic", 4, "auto"));
	KUNIT_EXPECT_FALSE(test, rtrs_text_is("automatic", 9, "auto"));
	KUNIT_EXPECT_FALSE(test, rtrs_text_is("auto\0x", 6, "auto"));
	KUNIT_EXPECT_FALSE(test, rtrs_text_is("auto", 3, "auto"));
	KUNIT_EXPECT_FALSE(test, rtrs_text_is("", 0, "auto"));
}

static void matches_a_beginning(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, rtrs_text_starts("ip:", 3, "ip:"));
	KUNIT_EXPECT_TRUE(test, rtrs_text_starts(" IP:1", 5, "ip:"));
	KUNIT_EXPECT_FALSE(test, rtrs_text_starts("zip:", 4, "ip:"));
	KUNIT_EXPECT_FALSE(test, rtrs_text_starts("ip:", 2, "ip:"));
}

static void reads_decimal_numbers(struct kunit *test)
{
	static const struct {
		const char *text;
		size_t len;
		int err, value;
	} rows[] = {
		{ "0", 1,		0,	0 },
		{ " -1\r\n", 5,		0,	-1 },
		{ "010", 3,		0,	10 },
		{ "2147483647", 10,	0,	INT_MAX },
		{ "123", 2,		0,	12 },
		{ "2147483648", 10,	-ERANGE },
		{ "99999999999999999999999999999999", 32, -ERANGE },
		{ "00000000000000000000000000000012", 32, -EINVAL },
		{ "", 0,		-EINVAL },
		{ "0x10", 4,		-EINVAL },
		{ "1 2", 3,		-EINVAL },
		{ "1\0x", 3,		-EINVAL },
	};
	const int before = 77;
	int i, value;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		value = before;
		KUNIT_EXPECT_EQ_MSG(test, rtrs_text_to_int(rows[i].text, rows[i].len, &value),
				    rows[i].err, "\"%s\"", rows[i].text);
		KUNIT_EXPECT_EQ(test, value, rows[i].err ? before : rows[i].value);
	}
}

static void a_name_must_suit_a_directory(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, rtrs_name_valid("a"));
	KUNIT_EXPECT_TRUE(test, rtrs_name_valid("host@pool 1"));
	KUNIT_EXPECT_FALSE(test, rtrs_name_valid(""));
	KUNIT_EXPECT_FALSE(test, rtrs_name_valid("a/b"));
	KUNIT_EXPECT_FALSE(test, rtrs_name_valid("a.b"));
}

static void a_name_has_at_most_254_bytes(struct kunit *test)
{
	char name[RTRS_NAME_SIZE];

	memset(name, 'n', sizeof(name));
	KUNIT_EXPECT_FALSE(test, rtrs_name_valid(name));
	name[254] = '\0';
	KUNIT_EXPECT_TRUE(test, rtrs_name_valid(name));
}

static struct kunit_case rtrs_text_cases[] = {
	KUNIT_CASE(trims_both_ends),
	KUNIT_CASE(matches_a_whole_word),
	KUNIT_CASE(matches_a_beginning),
	KUNIT_CASE(reads_decimal_numbers),
	KUNIT_CASE(a_name_must_suit_a_directory),
	KUNIT_CASE(a_name_has_at_most_254_bytes),
	{}
};

static struct kunit_suite rtrs_text_suite = {
	.name		= "rtrs_text",
	.test_cases	= rtrs_text_cases,
};

kunit_test_suite(rtrs_text_suite);

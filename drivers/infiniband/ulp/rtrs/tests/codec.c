// SPDX-License-Identifier: GPL-2.0
/* Ways to spoil a valid message, and to judge what its decoder makes of it. */
#include <linux/slab.h>
#include <linux/utsname.h>

#include "../core/limits.h"
#include "codec.h"

#define RTRS_TEST_MAX_CHANGES	3
#define RTRS_TEST_ACCEPTED	"(accepted)"

void rtrs_test_expect_bytes(struct kunit *test, const void *got, const void *want, size_t len)
{
	size_t i;

	for (i = 0; i < len; i++)
		KUNIT_ASSERT_EQ_MSG(test, ((const u8 *)got)[i], ((const u8 *)want)[i],
				    "byte %zu", i);
}

void rtrs_test_expect_verdict(struct kunit *test, const char *got, const char *want)
{
	KUNIT_ASSERT_STREQ(test, got ?: RTRS_TEST_ACCEPTED, want ?: RTRS_TEST_ACCEPTED);
}

/* @field must hold this machine's name, padded with NULs. */
void rtrs_test_expect_hostname(struct kunit *test, const char *field)
{
	char want[RTRS_HOSTNAME_SIZE] = {};

	strscpy(want, init_utsname()->nodename, sizeof(want));
	rtrs_test_expect_bytes(test, field, want, sizeof(want) - 1);
}

/* A buffer in which a byte that an encoder leaves unwritten shows. */
void *rtrs_test_dirty(struct kunit *test, size_t len)
{
	void *buf = kunit_kmalloc(test, len, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, buf);
	return memset(buf, 0xa5, len);
}

/* Decodes the first @len bytes of @sample, with @count @edits made to them. */
static const char *rtrs_test_decode(struct kunit *test, const struct rtrs_test_sample *sample,
				    size_t len, const struct rtrs_test_edit *edits, size_t count)
{
	u8 *data = kmemdup(sample->bytes, len, GFP_KERNEL);
	const char *verdict;
	size_t i;

	KUNIT_ASSERT_NOT_NULL(test, data);
	for (i = 0; i < count; i++) {
		__le32 value = cpu_to_le32(edits[i].value);

		memcpy(data + edits[i].offset, &value, min(edits[i].size, sizeof(value)));
	}
	verdict = sample->decode(test, data, len);
	kfree(data);
	return verdict;
}

/* Tries each of @edits alone. */
void rtrs_test_edits(struct kunit *test, const struct rtrs_test_sample *sample,
		     const struct rtrs_test_edit *edits, size_t count)
{
	const struct rtrs_test_edit *edit;

	for (edit = edits; edit < edits + count; edit++) {
		const char *verdict = rtrs_test_decode(test, sample, sample->len, edit, 1);

		KUNIT_EXPECT_STREQ_MSG(test, verdict ?: RTRS_TEST_ACCEPTED,
				       edit->verdict ?: RTRS_TEST_ACCEPTED,
				       "%#x at offset %zu", edit->value, edit->offset);
	}
}

/* The whole sample must be accepted, and anything shorter refused. */
void rtrs_test_truncations(struct kunit *test, const struct rtrs_test_sample *sample)
{
	size_t len;

	for (len = 0; len <= sample->len; len++)
		KUNIT_ASSERT_EQ_MSG(test, !rtrs_test_decode(test, sample, len, NULL, 0),
				    len == sample->len, "%zu of %zu bytes", len, sample->len);
}

/* Half of the new bytes are small, since those are likelier to pass the first checks. */
static void rtrs_test_random_edit(struct rtrs_test_edit *edit, struct rnd_state *rnd, size_t len)
{
	edit->offset = rtrs_test_below(rnd, len);
	edit->size = 1;
	edit->value = rtrs_test_below(rnd, rtrs_test_below(rnd, 2) ? 8 : U8_MAX + 1);
}

/* Changes a few bytes at random, and now and then the length. */
void rtrs_test_mutations(struct kunit *test, const struct rtrs_test_sample *sample)
{
	struct rtrs_test_edit edits[RTRS_TEST_MAX_CHANGES];
	int round, accepted = 0;
	size_t i, len, count;
	struct rnd_state rnd;

	prandom_seed_state(&rnd, RTRS_TEST_SEED);
	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		len = round % 4 ? sample->len : 1 + rtrs_test_below(&rnd, sample->len);
		count = 1 + rtrs_test_below(&rnd, ARRAY_SIZE(edits));
		for (i = 0; i < count; i++)
			rtrs_test_random_edit(&edits[i], &rnd, len);
		accepted += !rtrs_test_decode(test, sample, len, edits, count);
	}
	KUNIT_EXPECT_GT(test, accepted, 0);
	KUNIT_EXPECT_LT(test, accepted, RTRS_TEST_ROUNDS);
}

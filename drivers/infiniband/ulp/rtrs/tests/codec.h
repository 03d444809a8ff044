/* SPDX-License-Identifier: GPL-2.0 */
/* What the tests of the three codecs share. */
#ifndef RTRS_TESTS_CODEC_H
#define RTRS_TESTS_CODEC_H

#include <kunit/test.h>
#include <linux/prandom.h>

/* The rounds of each property. The seed is fixed, so a failure repeats. */
#define RTRS_TEST_ROUNDS	2000
#define RTRS_TEST_SEED		0x52545253

/**
 * struct rtrs_test_sample - a valid message
 * @decode: runs its decoder, checks what that promises of anything it accepts,
 *	and returns the verdict. The data ends where its allocation does, so
 *	that KASAN sees a read beyond it.
 * @bytes: the message
 * @len: its length
 */
struct rtrs_test_sample {
	const char *(*decode)(struct kunit *test, const void *data, size_t len);
	const u8 *bytes;
	size_t len;
};

#define RTRS_TEST_SAMPLE(decoder, array) \
	(&(const struct rtrs_test_sample){ decoder, array, sizeof(array) })

/**
 * struct rtrs_test_edit - a change to one little-endian field of a sample
 * @offset: where the field is
 * @size: its size
 * @value: its new value
 * @verdict: what the decoder must then say, or NULL if it must accept
 */
struct rtrs_test_edit {
	size_t offset;
	size_t size;
	u32 value;
	const char *verdict;
};

void rtrs_test_expect_bytes(struct kunit *test, const void *got, const void *want, size_t len);
void rtrs_test_expect_verdict(struct kunit *test, const char *got, const char *want);
void rtrs_test_expect_hostname(struct kunit *test, const char *field);
void *rtrs_test_dirty(struct kunit *test, size_t len);

void rtrs_test_edits(struct kunit *test, const struct rtrs_test_sample *sample,
		     const struct rtrs_test_edit *edits, size_t count);
void rtrs_test_truncations(struct kunit *test, const struct rtrs_test_sample *sample);
void rtrs_test_mutations(struct kunit *test, const struct rtrs_test_sample *sample);

static inline u32 rtrs_test_below(struct rnd_state *rnd, u32 limit)
{
	return prandom_u32_state(rnd) % limit;
}

static inline u64 rtrs_test_u64(struct rnd_state *rnd)
{
	u64 value;

	prandom_bytes_state(rnd, &value, sizeof(value));
	return value;
}

#endif /* RTRS_TESTS_CODEC_H */

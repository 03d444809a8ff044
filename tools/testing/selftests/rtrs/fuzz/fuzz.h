/* SPDX-License-Identifier: GPL-2.0 */
/* What the fuzzers share. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#define OWN_HOSTNAME "fuzzer"

#define require(condition) ((condition) ? (void)0 : broken(__func__, #condition))

#define SAME(a, b, member)	(!memcmp(&(a)->member, &(b)->member, sizeof((a)->member)))

/* Whether two messages are the same from one member up to another. */
#define SAME_SPAN(a, b, first, end) \
	(!memcmp(&(a)->first, (const char *)(b) + offsetof(typeof(*(a)), first), \
		 offsetof(typeof(*(a)), end) - offsetof(typeof(*(a)), first)))

/**
 * struct subject - something to fuzz
 * @letter: the first byte of its inputs
 * @try: checks the properties on the rest of an input, and returns whether it was accepted
 */
struct subject {
	char letter;
	bool (*try)(const void *data, size_t len);
};

/* Each fuzzer has its own, which ends in an empty entry. */
extern const struct subject subjects[];

void broken(const char *function, const char *property);
u32 take(const void **data, size_t *len, size_t size);
bool is_word(const char *text);

#endif /* FUZZ_FUZZ_H */

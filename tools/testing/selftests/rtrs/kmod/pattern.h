/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The bytes that requests carry. The first byte of a user message is its seed,
 * so the server can check any request, and no two in a row look alike.
 */
#ifndef RTRS_API_TEST_PATTERN_H
#define RTRS_API_TEST_PATTERN_H

#include <linux/types.h>

/* Where in the seed's sequence the user message and the data start. */
#define PATTERN_USR	0
#define PATTERN_DATA	0x12345

static inline u8 pattern_byte(u8 seed, size_t pos)
{
	return seed + pos + 7 * (pos >> 8) + 13 * (pos >> 16);
}

static inline void pattern_fill(u8 *buf, size_t len, u8 seed, size_t pos)
{
	while (len--)
		*buf++ = pattern_byte(seed, pos++);
}

static inline bool pattern_matches(const u8 *buf, size_t len, u8 seed, size_t pos)
{
	while (len--)
		if (*buf++ != pattern_byte(seed, pos++))
			return false;
	return true;
}

#endif

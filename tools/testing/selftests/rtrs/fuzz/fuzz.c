// SPDX-License-Identifier: GPL-2.0
/*
 * libFuzzer's way in. An input ends where its allocation does, so ASan sees any
 * read past it. At the end, a line for each subject tells how often it accepted
 * and refused: one that never does both has not been tested.
 */
#include "fuzz.h"

static unsigned long outcomes[UCHAR_MAX + 1][2];

void broken(const char *function, const char *property)
{
	fprintf(stderr, "%s: this does not hold: %s\n", function, property);
	abort();
}

/* Takes a parameter of the decoder from the front of an input. A short input gives 0. */
u32 take(const void **data, size_t *len, size_t size)
{
	u32 value = 0;

	size = min(size, *len);
	memcpy(&value, *data, size);
	*data += size;
	*len -= size;
	return value;
}

/* Whether a text is printable ASCII without a space. */
bool is_word(const char *text)
{
	while (*text > ' ' && *text <= '~')
		text++;
	return !*text;
}

static void __attribute__((__destructor__)) report(void)
{
	for (const struct subject *each = subjects; each->try; each++)
		printf("%c accepted %lu refused %lu\n", each->letter,
		       outcomes[(u8)each->letter][true], outcomes[(u8)each->letter][false]);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t len)
{
	for (const struct subject *each = subjects; len && each->try; each++)
		if (each->letter == data[0])
			outcomes[data[0]][each->try(data + 1, len - 1)]++;
	return 0;
}

/* SPDX-License-Identifier: GPL-2.0 */
/* Text from an administrator or a peer. */
#ifndef RNBD_TEXT_H
#define RNBD_TEXT_H

#include <linux/slab.h>
#include <linux/string_helpers.h>

#define RNBD_WORD_SIZE 32

/* What makes one word of printable ASCII of any name. */
#define RNBD_ESCAPES		(ESCAPE_HEX | ESCAPE_NAP | ESCAPE_APPEND)
#define RNBD_ALSO_ESCAPED	" \\\""

/* Returns a copy of @name that is one word of printable ASCII, or NULL. */
static inline char *rnbd_escape(const char *name)
{
	size_t size = string_escape_str(name, NULL, 0, RNBD_ESCAPES, RNBD_ALSO_ESCAPED) + 1;
	char *label = kzalloc(size, GFP_KERNEL);

	if (label)
		string_escape_str(name, label, size, RNBD_ESCAPES, RNBD_ALSO_ESCAPED);
	return label;
}

/* Returns what was written to a file, trimmed and in lower case. It is empty if too long. */
static inline char *rnbd_word(char word[RNBD_WORD_SIZE], const char *text)
{
	if (strscpy(word, skip_spaces(text), RNBD_WORD_SIZE) < 0)
		*word = '\0';
	string_lower(word, word);
	return strim(word);
}

static inline bool rnbd_text_is(const char *text, const char *wanted)
{
	char word[RNBD_WORD_SIZE];

	return !strcmp(rnbd_word(word, text), wanted);
}

#endif /* RNBD_TEXT_H */

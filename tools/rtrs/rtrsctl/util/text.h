/* SPDX-License-Identifier: GPL-2.0 */
/* Names, quantities and times, as text. */
#ifndef RTRSCTL_UTIL_TEXT_H
#define RTRSCTL_UTIL_TEXT_H

#include <time.h>

#include "util.h"

/* Room for the label of any file name, and for any quantity or time. */
#define LABEL_SIZE	1024
#define WORD_SIZE	32

/* The longest name that text_is_name() takes. */
#define MAX_NAME	63

#define BYTE_ORDER_MARK	"\xef\xbb\xbf"

enum unit {
	UNIT_NONE,
	UNIT_BYTES,
	UNIT_NS,
};

const char *text_label(char label[LABEL_SIZE], const char *name);
char *text_trim(char *text);
bool text_is_name(const char *text, const char *punctuation);
bool text_ends_in(const char *text, const char *ending);
char *text_for_shell(const char *text);
char *text_join(char * const *words, const char *separator);
const char *text_from_quantity(char word[WORD_SIZE], long long value, enum unit unit);
bool text_to_quantity(const char *text, enum unit unit, long long *value);
const char *text_from_time(char word[WORD_SIZE], time_t time);
const char *text_to_time(const char *text, time_t *time);

#endif /* RTRSCTL_UTIL_TEXT_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* What every file needs: errors, memory and numbers. */
#ifndef RTRSCTL_UTIL_UTIL_H
#define RTRSCTL_UTIL_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define BIT(number)		(1U << (number))
#define __printf(text, first) \
	[[gnu::format(printf, text, first)]]

#define NS_PER_US	1000LL
#define NS_PER_MS	1000000LL
#define NS_PER_SEC	1000000000LL

/* A number that this kernel, or this side, does not give. */
#define UNKNOWN		(-1LL)

/* The state of what is configured, but not there. */
#define MISSING		"missing"

/* A time that has no end. */
#define FOREVER		(-2LL)

/* The exit statuses, which most functions return too, having printed the cause. */
enum status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_NOT_FOUND,
	STATUS_FAULTS,
	STATUS_NO_VERDICT,
};

/* The status of the latest fail(), for a command that could go on after it. */
extern enum status last_failure;

/* The line of a file that fail() blames, unless either is unset. */
extern struct place {
	const char *file;
	unsigned int line;
} blamed;

/* Where fail() prints, if not to standard error. */
extern FILE *complaints;

__printf(2, 3) int fail(enum status status, const char *format, ...);

/* The same for what is no failure. */
__printf(1, 2) void note(const char *format, ...);

/* These end the program if there is no memory. */
void *must(void *allocated);
__printf(1, 2) char *format(const char *format, ...);
void *grow(void *array, size_t count, size_t size);

/* Goes through a structure that has an array @of, and its @count. */
#define for_each_of(item, list) for (item = (list)->of; item != (list)->of + (list)->count; item++)

/* Adds a zeroed element to an array that has @count, and gives its address. */
#define APPEND(array, count) \
	((array) = grow(array, count, sizeof(*(array))), &(array)[(count)++])

/* Fills a character array, cutting the text short if it must. */
#define SET_TEXT(array, text) set_text(array, sizeof(array), text)
void set_text(char *to, size_t size, const char *text);

static inline bool streq(const char *a, const char *b)
{
	return !strcmp(a, b);
}

/* Returns what follows @prefix, whose letter case does not matter, or NULL. */
static inline const char *after(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static inline long long scaled(long long number, long long unit)
{
	return number == UNKNOWN ? UNKNOWN : number * unit;
}

static inline void add_known(long long *sum, long long number)
{
	if (number != UNKNOWN)
		*sum = number + (*sum == UNKNOWN ? 0 : *sum);
}

long long now_ns(void);
void sleep_ns(long long ns);

#endif /* RTRSCTL_UTIL_UTIL_H */

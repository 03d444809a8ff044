// SPDX-License-Identifier: GPL-2.0
/* Errors, memory and time. */
#include <ctype.h>
#include <stdarg.h>
#include <time.h>

#include "util.h"

enum status last_failure;
struct place blamed;
FILE *complaints;

__printf(1, 0) static void complain(const char *format, va_list args)
{
	char message[4096], *c;
	int used = 0;

	if (blamed.file && blamed.line)
		used = sprintf(message, "%.1024s:%u: ", blamed.file, blamed.line);
	vsnprintf(message + used, sizeof(message) - used, format, args);

	for (c = message; *c; c++)
		if (!isascii(*c) || !isprint(*c))
			*c = '?';
	fprintf(complaints ?: stderr, "rtrsctl: %s\n", message);
}

/* Prints one line, which may quote anything, and returns @status. */
int fail(enum status status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args);
	va_end(args);
	last_failure = status;
	return status;
}

void note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args);
	va_end(args);
}

void *must(void *allocated)
{
	if (!allocated)
		exit(fail(STATUS_FAILED, "out of memory"));
	return allocated;
}

char *format(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return must(length < 0 ? NULL : text);
}

/* The array doubles whenever @count reaches a power of two. */
void *grow(void *array, size_t count, size_t size)
{
	if (!(count & (count - 1)))
		array = must(reallocarray(array, count ? 2 * count : 1, size));
	memset((char *)array + count * size, 0, size);
	return array;
}

void set_text(char *to, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);

	memmove(to, text, length);
	to[length] = '\0';
}

long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

void sleep_ns(long long ns)
{
	nanosleep(&(struct timespec){ ns / NS_PER_SEC, ns % NS_PER_SEC }, NULL);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Telling why the kernel refused something.
 *
 * An errno says little, but RTRS logs one line with the cause of each refusal.
 * That line is only quoted, and nothing depends on its being there.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <syslog.h>
#include <unistd.h>

#include "file.h"
#include "klog.h"

#define RECORD_SIZE 8192

static int kmsg = -1;

/* Call this before asking for what may be refused. */
void klog_mark(void)
{
	if (kmsg < 0 && !sysroot)
		kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	lseek(kmsg, 0, SEEK_END);
}

/* Returns a record's text, unless it is another driver's or only for debugging. */
static const char *klog_text(char *record)
{
	char *text = strchr(record, ';'), *c;

	if (!text || LOG_PRI(atoi(record)) > LOG_NOTICE)
		return NULL;
	*strchrnul(++text, '\n') = '\0';

	/* The device escapes the backslashes of a label once more. */
	for (c = text; (c = strstr(c, "\\x5c")); c++)
		memmove(c + 1, c + strlen("\\x5c"), strlen(c + strlen("\\x5c")) + 1);
	return after(text, "rtrs: ");
}

static void klog_quote(const char *subject)
{
	char record[RECORD_SIZE], latest[RECORD_SIZE] = "";
	const char *text;
	ssize_t length;

	while ((length = read(kmsg, record, sizeof(record) - 1)) > 0) {
		record[length] = '\0';
		text = klog_text(record);
		if (text && strstr(text, subject))
			SET_TEXT(latest, text);
	}
	if (*latest)
		fail(STATUS_FAILED, "the kernel says: %s", latest);
}

/* Prints what could not be done, the errno, and the latest line that names @subject. */
int klog_fail(int err, const char *subject, const char *format, ...)
{
	char action[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(action, sizeof(action), format, args);
	va_end(args);

	fail(STATUS_FAILED, "cannot %s: %s", action, strerror(err));
	klog_quote(subject);
	return STATUS_FAILED;
}

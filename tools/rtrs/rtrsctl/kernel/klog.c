// SPDX-License-Identifier: GPL-2.0
/*
 * RTRS's and RNBD's lines in the kernel's log.
 *
 * An errno says little, but RTRS logs one line with the cause of each refusal
 * and drop. The log may be closed to this user, or have lost the line, so
 * neither is an error.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <syslog.h>
#include <unistd.h>

#include "klog.h"
#include "util/file.h"

/* The device fails a read that has no room for a whole record. */
#define RECORD_SIZE	8192
#define PREFIX		";rtrs: "
#define RNBD_PREFIX	";rnbd: "
#define BACKSLASH	"\\x5c"

static FILE *kmsg;
static char latest[RECORD_SIZE];

static void klog_open(int whence)
{
	static char buffer[RECORD_SIZE];
	char path[PATH_MAX];
	int fd;

	if (kmsg)
		fclose(kmsg);
	kmsg = NULL;
	*latest = '\0';
	fd = open(file_path(path, "/dev", "kmsg"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return;
	lseek(fd, 0, whence);
	kmsg = must(fdopen(fd, "r"));
	setvbuf(kmsg, buffer, _IOFBF, sizeof(buffer));
}

/* Goes to where dmesg begins. */
void klog_rewind(void)
{
	klog_open(SEEK_DATA);
}

/* Goes to the end. Call this before asking for what may be refused. */
void klog_mark(void)
{
	klog_open(SEEK_END);
}

/*
 * Returns a record's text, unless it is another driver's or only for debugging.
 * What a process has written to the log has a facility, and so a higher number.
 */
static char *klog_text(char *record, time_t *when)
{
	char *text = strchr(record, ';'), *c;
	unsigned int priority;
	struct timespec now;
	long long us;

	if (!text || !(after(text, PREFIX) || after(text, RNBD_PREFIX)) ||
	    sscanf(record, "%u,%*u,%lld,", &priority, &us) != 2 || priority > LOG_NOTICE)
		return NULL;
	/* Like the log's clock, this one is never adjusted. */
	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	*when = time(NULL) - (now.tv_sec * NS_PER_SEC + now.tv_nsec - us * NS_PER_US) / NS_PER_SEC;
	*strchrnul(text, '\n') = '\0';

	/* The device escapes the backslashes of a label once more. */
	for (c = text; (c = strstr(c, BACKSLASH)); c++)
		memmove(c + 1, c + strlen(BACKSLASH), strlen(c + strlen(BACKSLASH)) + 1);
	return text + strlen(PREFIX);
}

/* Returns the next line, which is printable and lasts until the next call; or NULL. */
char *klog_next(time_t *when)
{
	static char record[RECORD_SIZE];
	char *text = NULL;

	while (kmsg && !text) {
		if (fgets(record, sizeof(record), kmsg))
			text = klog_text(record, when);
		else if (ferror(kmsg) && errno == EPIPE)
			clearerr(kmsg);	/* newer records have overwritten that one */
		else
			break;
	}
	return text;
}

/* Returns the latest line since the mark that names @subject, or NULL. It may be asked again. */
const char *klog_latest(const char *subject)
{
	const char *text;
	time_t when;

	while ((text = klog_next(&when)))
		if (strstr(text, subject))
			SET_TEXT(latest, text);
	return *latest ? latest : NULL;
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
	if (klog_latest(subject))
		fail(STATUS_FAILED, "the kernel says: %s", latest);
	return STATUS_FAILED;
}

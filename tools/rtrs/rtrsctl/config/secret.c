// SPDX-License-Identifier: GPL-2.0
/* Reading the secret of a key. No message quotes it, and the caller wipes it. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "secret.h"
#include "util/text.h"

#define MIN_DIGITS	64
#define MAX_DIGITS	128

static bool is_secret(const char *text)
{
	size_t digits = strspn(text, "0123456789abcdefABCDEF");

	return !text[digits] && digits >= MIN_DIGITS && digits <= MAX_DIGITS && !(digits % 2);
}

static int read_from(char secret[SECRET_TEXT_SIZE], int fd, const char *what)
{
	size_t length = 0;
	ssize_t got;

	while ((got = read(fd, secret + length, SECRET_TEXT_SIZE - 1 - length)) > 0)
		length += got;
	secret[length] = '\0';
	if (got < 0)
		return fail(STATUS_FAILED, "cannot read %s: %m", what);
	if (length < SECRET_TEXT_SIZE - 1 && strlen(secret) == length) {
		set_text(secret, SECRET_TEXT_SIZE,
			 text_trim((char *)after(secret, BYTE_ORDER_MARK) ?: secret));
		if (is_secret(secret))
			return STATUS_OK;
	}
	return fail(STATUS_FAILED, "%s is not %d to %d hex digits, in pairs", what, MIN_DIGITS,
		    MAX_DIGITS);
}

/* With no @path, or "-", it reads standard input. @path may be a secret typed by mistake. */
int secret_read(char secret[SECRET_TEXT_SIZE], const char *path)
{
	int fd = !path || streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	int status;

	if (fd < 0)
		return fail(STATUS_FAILED, "cannot open the secret's file: %m");
	status = read_from(secret, fd, "the secret");
	close(fd);
	return status;
}

static int check_private(int fd, const char *path)
{
	struct stat file;

	if (fstat(fd, &file) || !S_ISREG(file.st_mode))
		return fail(STATUS_FAILED, "%s is not a regular file", path);
	if (file.st_uid && file.st_uid != geteuid())
		return fail(STATUS_FAILED, "%s belongs to user %u; run \"chown root\" on it", path,
			    file.st_uid);
	if (file.st_mode & 0077)
		return fail(STATUS_FAILED,
			    "%s is open to others (mode %o); run \"chmod 600\" on it",
			    path, file.st_mode & ACCESSPERMS);
	return STATUS_OK;
}

/* Reads a file that nobody but root, or the caller, has access to. */
int secret_read_private(char secret[SECRET_TEXT_SIZE], const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), status;

	if (fd < 0)
		return fail(STATUS_FAILED, "cannot open %s: %m", path);
	status = check_private(fd, path) ?: read_from(secret, fd, path);
	close(fd);
	return status;
}

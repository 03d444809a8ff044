// SPDX-License-Identifier: GPL-2.0
/* Making and reading the secret of a key. No message quotes it, and the caller wipes it. */
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "field.h"
#include "secret.h"

#define MIN_DIGITS	64
#define MAX_DIGITS	128

static bool is_secret(const char *text)
{
	size_t digits = strspn(text, "0123456789abcdefABCDEF");

	return !text[digits] && digits >= MIN_DIGITS && digits <= MAX_DIGITS && !(digits % 2);
}

int secret_make(char secret[SECRET_TEXT_SIZE])
{
	unsigned char bytes[MIN_DIGITS / 2];
	size_t i;

	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return fail(STATUS_FAILED, "cannot get random bytes: %m");
	for (i = 0; i < sizeof(bytes); i++)
		sprintf(secret + 2 * i, "%02x", bytes[i]);
	explicit_bzero(bytes, sizeof(bytes));
	return STATUS_OK;
}

/* What is too long, or has a NUL, reads as empty. */
static int read_text(char text[SECRET_TEXT_SIZE], int fd, const char *what)
{
	size_t length = 0;
	ssize_t got;

	while ((got = read(fd, text + length, SECRET_TEXT_SIZE - 1 - length)) > 0)
		length += got;
	text[length] = '\0';
	if (got < 0)
		return fail(STATUS_FAILED, "cannot read %s: %m", what);
	if (length == SECRET_TEXT_SIZE - 1 || strlen(text) < length)
		*text = '\0';
	set_text(text, SECRET_TEXT_SIZE, text_trim((char *)after(text, BYTE_ORDER_MARK) ?: text));
	return STATUS_OK;
}

static int check_secret(const char *text, const char *what)
{
	if (is_secret(text))
		return STATUS_OK;
	return fail(STATUS_FAILED, "%s is not %d to %d hex digits, in pairs", what, MIN_DIGITS,
		    MAX_DIGITS);
}

/* With no @path, or "-", it reads standard input. @path may be a secret typed by mistake. */
static int read_input(char text[SECRET_TEXT_SIZE], const char *path)
{
	int fd = !path || streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	int status;

	if (fd < 0)
		return fail(STATUS_FAILED, "cannot open the secret's file: %m");
	status = read_text(text, fd, "the secret");
	close(fd);
	return status;
}

int secret_read(char secret[SECRET_TEXT_SIZE], const char *path)
{
	return read_input(secret, path) ?: check_secret(secret, "the secret");
}

static int ask(char text[SECRET_TEXT_SIZE])
{
	char *typed = getpass("Paste what \"rtrsctl key print\" prints on the server: ");

	if (!typed)
		return fail(STATUS_FAILED, "cannot read the key: %m");
	set_text(text, SECRET_TEXT_SIZE, text_trim(typed));
	explicit_bzero(typed, strlen(typed));
	return STATUS_OK;
}

/* Reads a key's name and its secret, as "key print" writes them. A terminal shows neither. */
int secret_read_key(struct key *key, const char *path)
{
	char *secret = key->secret, *name;

	if (streq(path, "-") && isatty(STDIN_FILENO) ? ask(secret) : read_input(secret, path))
		return STATUS_FAILED;
	name = strsep(&secret, " \t");
	if (!secret || !is_key_name(name))
		return fail(STATUS_FAILED,
			    "%s; expected the line that \"rtrsctl key print\" prints on the server",
			    *name ? "that is not a key's name and its secret" : "no key came");
	SET_TEXT(key->name, name);
	SET_TEXT(key->secret, text_trim(secret));
	return check_secret(key->secret, "the secret");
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
	status = check_private(fd, path) ?: read_text(secret, fd, path) ?:
		 check_secret(secret, path);
	close(fd);
	return status;
}

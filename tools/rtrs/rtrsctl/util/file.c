// SPDX-License-Identifier: GPL-2.0
/*
 * Reading and writing the kernel's files, and replacing our own.
 *
 * Sessions, paths and devices come and go at any moment, and mainline's modules
 * lack many files. So a file that is absent, or goes while it is being read, is
 * no error: its value is just not known.
 */
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file.h"

const char *sysroot;

/* For whatever reaches the kernel other than through its files. */
int refuse_sysroot(void)
{
	return sysroot ? fail(STATUS_USAGE, "this works only on the running system") : STATUS_OK;
}

const char *file_path(char path[PATH_MAX], const char *dir, const char *file)
{
	if (snprintf(path, PATH_MAX, "%s%s/%s", sysroot ?: "", dir, file) >= PATH_MAX)
		exit(fail(STATUS_USAGE, "%s/%s: %s", dir, file, strerror(ENAMETOOLONG)));
	return path;
}

static void complain_unless_gone(const char *path)
{
	if (errno != ENOENT && errno != ENODEV && errno != ENOTDIR)
		fail(STATUS_FAILED, "cannot read %s: %m", path);
}

static mode_t file_mode(const char *dir, const char *file)
{
	char path[PATH_MAX];
	struct stat status;

	return stat(file_path(path, dir, file), &status) ? 0 : status.st_mode;
}

bool file_exists(const char *dir, const char *file)
{
	return file_mode(dir, file);
}

/* Whether the administrator could write it. */
bool file_is_setting(const char *dir, const char *file)
{
	mode_t mode = file_mode(dir, file);

	return S_ISREG(mode) && (mode & 0200);
}

/* Returns the entries of a directory, in the order of strverscmp(). */
struct names file_list(const char *dir, const char *subdir)
{
	struct dirent **entries = NULL;
	struct names names = {};
	char path[PATH_MAX];
	int i, count;

	count = scandir(file_path(path, dir, subdir), &entries, NULL, versionsort);
	if (count < 0)
		complain_unless_gone(path);
	for (i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.')
			*APPEND(names.of, names.count) = must(strdup(entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return names;
}

/* Leaves only lines of printable ASCII, and no newline at the end. */
static void tame(char *text, size_t length)
{
	while (length && text[length - 1] == '\n')
		length--;
	text[length] = '\0';
	while (length--) {
		unsigned char c = text[length];

		if (c == '\t' || c == '\r')
			text[length] = ' ';
		else if (c != '\n' && (!isascii(c) || !isprint(c)))
			text[length] = '?';
	}
}

static char *read_to_end(int fd)
{
	char *text = NULL;
	size_t length = 0;
	ssize_t got;

	do {
		text = must(realloc(text, length + BUFSIZ));
		got = read(fd, text + length, BUFSIZ);
		if (got < 0) {
			free(text);
			return NULL;
		}
		length += got;
	} while (got);
	tame(text, length);
	return text;
}

/* Returns a file's text, which is safe to print and which the caller frees; or NULL. */
char *file_read(const char *dir, const char *file)
{
	char path[PATH_MAX], *text;
	int fd;

	fd = open(file_path(path, dir, file), O_RDONLY | O_CLOEXEC);
	text = fd < 0 ? NULL : read_to_end(fd);
	if (!text)
		complain_unless_gone(path);
	if (fd >= 0)
		close(fd);
	return text;
}

/* Reads the first line. Without the file, that is empty and the result false. */
bool file_read_into(const char *dir, const char *file, char *text, size_t size)
{
	char *all = file_read(dir, file), *rest = all;
	bool found = all;

	set_text(text, size, strsep(&rest, "\n") ?: "");
	free(all);
	return found;
}

/* Reads up to @count numbers, and returns how many there were. The others become UNKNOWN. */
size_t file_numbers(const char *dir, const char *file, long long *numbers, size_t count)
{
	char line[256], *next = line, *end;
	size_t i, found = 0;

	FILE_READ(dir, file, line);
	for (i = 0; i < count; i++, next = end) {
		numbers[i] = strtoll(next, &end, 10);
		if (end == next)
			numbers[i] = UNKNOWN;
		else
			found++;
	}
	return found;
}

long long file_number(const char *dir, const char *file)
{
	long long number;

	file_numbers(dir, file, &number, 1);
	return number;
}

/* Makes the one write() that sysfs wants. Returns 0 or an errno, and prints nothing. */
int file_write(const char *dir, const char *file, const char *text)
{
	char path[PATH_MAX];
	ssize_t written;
	int fd, err;

	fd = open(file_path(path, dir, file), O_WRONLY | O_TRUNC | O_CLOEXEC);
	if (fd < 0)
		return errno;
	written = write(fd, text, strlen(text));
	err = written < 0 ? errno : 0;
	close(fd);
	return err ?: (size_t)written < strlen(text) ? E2BIG : 0;
}

/* Gives @fd the owner and mode of @model, and closes it. */
static bool fill(int fd, const char *text, const struct stat *model, int (*finish)(int fd))
{
	bool filled = !fchown(fd, model->st_uid, model->st_gid) &&
		      !fchmod(fd, model->st_mode & ACCESSPERMS) && dprintf(fd, "%s", text) >= 0 &&
		      !(finish && finish(fd));

	return !close(fd) && filled;
}

static int swap_in(const char *path, const char *text, const struct stat *model,
		   int (*finish)(int fd))
{
	char *draft = format("%s.XXXXXX", path);
	int status = STATUS_OK, fd = -1;
	struct stat old;

	if (!stat(path, &old) && !S_ISREG(old.st_mode)) {
		status = fail(STATUS_FAILED, "cannot replace %s: it is not a regular file", path);
	} else {
		fd = mkstemp(draft);
		if (fd < 0 || !fill(fd, text, model, finish) || rename(draft, path))
			status = fail(STATUS_FAILED, "cannot write %s: %m", path);
	}
	if (status && fd >= 0)
		unlink(draft);
	free(draft);
	return status;
}

/* A reader sees the old text or the new, and never a part. */
int file_replace(const char *path, const char *text)
{
	return swap_in(path, text, &(struct stat){ .st_uid = -1, .st_gid = -1, .st_mode = 0644 },
		       NULL);
}

/* Makes the entries of the directory that has @path outlast a power cut. */
void file_sync_parent(const char *path)
{
	int fd = open(dirname(strdupa(path)), O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	fsync(fd);
	close(fd);
}

/*
 * The same as file_replace(), also across a power cut. A link is followed, and a file keeps
 * its owner and mode. @mode is for a new one.
 */
int file_save(const char *path, const char *text, mode_t mode)
{
	struct stat model = { .st_uid = -1, .st_gid = -1, .st_mode = mode };
	char target[PATH_MAX];

	if (realpath(path, target) && !stat(target, &model))
		path = target;
	if (swap_in(path, text, &model, fsync))
		return STATUS_FAILED;
	file_sync_parent(path);
	return STATUS_OK;
}

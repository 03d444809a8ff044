/* SPDX-License-Identifier: GPL-2.0 */
/* Reading and writing the kernel's files, and replacing our own. */
#ifndef RTRSCTL_UTIL_FILE_H
#define RTRSCTL_UTIL_FILE_H

#include <limits.h>
#include <sys/types.h>

#include "names.h"

/* The directory that stands for "/", or NULL. */
extern const char *sysroot;

int refuse_sysroot(void);
const char *file_path(char path[PATH_MAX], const char *dir, const char *file);
bool file_exists(const char *dir, const char *file);
bool file_is_setting(const char *dir, const char *file);
struct names file_list(const char *dir, const char *subdir);

char *file_read(const char *dir, const char *file);
bool file_read_into(const char *dir, const char *file, char *text, size_t size);
size_t file_numbers(const char *dir, const char *file, long long *numbers, size_t count);
long long file_number(const char *dir, const char *file);

#define FILE_READ(dir, file, array) file_read_into(dir, file, array, sizeof(array))

int file_write(const char *dir, const char *file, const char *text);
int file_replace(const char *path, const char *text);
int file_save(const char *path, const char *text, mode_t mode);
void file_sync_parent(const char *path);

#endif /* RTRSCTL_UTIL_FILE_H */

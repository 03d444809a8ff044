/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Files, as the workers of both sides see them.
 *
 * What identifies a device, and whether an array is redundant, each driver shows in sysfs
 * and in no other way. Where sysfs is not mounted, both are simply not known.
 */
#ifndef RNBD_FILE_H
#define RNBD_FILE_H

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/string.h>

/* For a kernel thread. The file is only open until rnbd_file_close(). */
static inline struct file *rnbd_file_open(const char *path, int flags)
{
	struct file *file = NULL;

	scoped_with_init_fs()
		file = filp_open(path, flags | O_LARGEFILE, 0600);
	return file;
}

/* A kernel thread's fput() would keep the file, and so its device or mount, busy for a tick. */
static inline void rnbd_file_close(struct file *file)
{
	__fput_sync(file);
}

/* Returns the number of bytes read, or an errno. */
static inline ssize_t rnbd_file_read(const char *path, void *buf, size_t size)
{
	struct file *file = rnbd_file_open(path, O_RDONLY);
	loff_t pos = 0;
	ssize_t len;

	if (IS_ERR(file))
		return PTR_ERR(file);
	len = kernel_read(file, buf, size, &pos);
	rnbd_file_close(file);
	return len;
}

/* Returns the text in @buf without the space around it. It is empty if there is no such file. */
static inline char *rnbd_file_text(const char *path, char *buf, size_t size)
{
	ssize_t len = rnbd_file_read(path, buf, size - 1);

	buf[len > 0 ? len : 0] = '\0';
	return strim(buf);
}

#endif /* RNBD_FILE_H */

// SPDX-License-Identifier: GPL-2.0
/* The files of the RNBD peer. One thread at a time writes to those of a role. */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "rnbd_peer.h"

#define LOG_SIZE SZ_1M

static struct peer_file *const files[] = {
	&peer_connect, &peer_requests, &peer_listen, &peer_answers
};

static DEFINE_MUTEX(log_lock);
static struct dentry *directory;

/* A record is the number, the length and the bytes. One that does not fit is lost. */
void peer_log(struct peer_file *file, int number, const void *bytes, u32 len)
{
	u32 head[] = { number, len };

	mutex_lock(&log_lock);
	if (!file->log)
		file->log = kvmalloc(LOG_SIZE, GFP_KERNEL);
	if (file->log && sizeof(head) + len <= LOG_SIZE - file->len) {
		memcpy(file->log + file->len, head, sizeof(head));
		memcpy(file->log + file->len + sizeof(head), bytes, len);
		file->len += sizeof(head) + len;
	}
	mutex_unlock(&log_lock);
}

static ssize_t peer_read(struct file *filp, char __user *to, size_t len, loff_t *pos)
{
	struct peer_file *file = filp->private_data;
	ssize_t done;

	mutex_lock(&log_lock);
	done = simple_read_from_buffer(to, len, pos, file->log, file->len);
	if (!done)
		file->len = 0;
	mutex_unlock(&log_lock);
	return done;
}

static ssize_t peer_write(struct file *filp, const char __user *from, size_t len, loff_t *pos)
{
	struct peer_file *file = filp->private_data;
	void *buf = memdup_user_nul(from, len);
	int err;

	if (IS_ERR(buf))
		return PTR_ERR(buf);
	err = file->write(buf, len);
	kfree(buf);
	return err ? err : (ssize_t)len;
}

static const struct file_operations peer_fops = {
	.owner = THIS_MODULE, .open = simple_open, .read = peer_read, .write = peer_write,
};

static int __init peer_init(void)
{
	int i;

	directory = debugfs_create_dir("rnbd-peer", NULL);
	for (i = 0; i < ARRAY_SIZE(files); i++)
		debugfs_create_file(files[i]->name, 0600, directory, files[i], &peer_fops);
	return 0;
}

static void __exit peer_exit(void)
{
	int i;

	debugfs_remove(directory);
	peer_client_exit();
	peer_server_exit();
	for (i = 0; i < ARRAY_SIZE(files); i++)
		kvfree(files[i]->log);
}

module_init(peer_init);
module_exit(peer_exit);

MODULE_DESCRIPTION("A test peer for RNBD, which sends and answers with any bytes");
MODULE_LICENSE("GPL");

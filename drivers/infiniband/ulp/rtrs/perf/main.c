// SPDX-License-Identifier: GPL-2.0
/*
 * rtrs-perf: tests a fabric through RTRS, and is an example of its API.
 *
 * This file is the device through which "rtrsctl perf" works. A server or a
 * session lasts as long as the open file that made it, so none is left behind,
 * and no job can be running when it is closed.
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "perf.h"

struct rtrs_perf_file {
	struct mutex mutex; /* guards the other two, each of which is set at most once */
	struct rtrs_srv_ctx *server;
	struct rtrs_clt_sess *sess;
};

static int rtrs_perf_ioctl_listen(struct rtrs_perf_file *perf, u16 __user *arg)
{
	struct rtrs_srv_ctx *server;
	u16 port;

	if (get_user(port, arg))
		return -EFAULT;

	mutex_lock(&perf->mutex);
	server = perf->server ? ERR_PTR(-EBUSY) : rtrs_perf_listen(port);
	if (!IS_ERR(server))
		perf->server = server;
	mutex_unlock(&perf->mutex);
	return PTR_ERR_OR_ZERO(server);
}

static int rtrs_perf_ioctl_connect(struct rtrs_perf_file *perf, void __user *arg)
{
	struct rtrs_perf_connect *to = memdup_user(arg, sizeof(*to));
	struct rtrs_clt_sess *sess;
	int err;

	if (IS_ERR(to))
		return PTR_ERR(to);

	mutex_lock(&perf->mutex);
	sess = perf->sess ? ERR_PTR(-EBUSY) : rtrs_perf_connect(to);
	if (!IS_ERR(sess))
		perf->sess = sess;
	mutex_unlock(&perf->mutex);

	err = PTR_ERR_OR_ZERO(sess);
	if (!err && copy_to_user(arg, to, sizeof(*to)))
		err = -EFAULT;
	kfree(to);
	return err;
}

static int rtrs_perf_ioctl_run(struct rtrs_perf_file *perf, struct rtrs_perf_run __user *arg)
{
	struct rtrs_perf_result *result;
	struct rtrs_clt_sess *sess;
	struct rtrs_perf_job job;
	int err;

	mutex_lock(&perf->mutex);
	sess = perf->sess;
	mutex_unlock(&perf->mutex);
	if (!sess)
		return -ENOTCONN;
	if (copy_from_user(&job, &arg->job, sizeof(job)))
		return -EFAULT;
	result = kzalloc_obj(*result);
	if (!result)
		return -ENOMEM;

	err = rtrs_perf_run(sess, &job, result);
	if (!err && copy_to_user(&arg->result, result, sizeof(*result)))
		err = -EFAULT;
	kfree(result);
	return err;
}

static long rtrs_perf_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	switch (cmd) {
	case RTRS_PERF_LISTEN:
		return rtrs_perf_ioctl_listen(file->private_data, (void __user *)arg);
	case RTRS_PERF_CONNECT:
		return rtrs_perf_ioctl_connect(file->private_data, (void __user *)arg);
	case RTRS_PERF_RUN:
		return rtrs_perf_ioctl_run(file->private_data, (void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static int rtrs_perf_file_open(struct inode *inode, struct file *file)
{
	struct rtrs_perf_file *perf;

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	perf = kzalloc_obj(*perf);
	if (!perf)
		return -ENOMEM;
	mutex_init(&perf->mutex);
	file->private_data = perf;
	return nonseekable_open(inode, file);
}

static int rtrs_perf_file_release(struct inode *inode, struct file *file)
{
	struct rtrs_perf_file *perf = file->private_data;

	if (perf->sess)
		rtrs_clt_close(perf->sess);
	if (perf->server)
		rtrs_srv_close(perf->server);
	mutex_destroy(&perf->mutex);
	kfree(perf);
	return 0;
}

static const struct file_operations rtrs_perf_fops = {
	.owner		= THIS_MODULE,
	.open		= rtrs_perf_file_open,
	.release	= rtrs_perf_file_release,
	.unlocked_ioctl	= rtrs_perf_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

static struct miscdevice rtrs_perf_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "rtrs-perf",
	.fops	= &rtrs_perf_fops,
};
module_misc_device(rtrs_perf_device);

MODULE_DESCRIPTION("RTRS latency, throughput and integrity tester");
MODULE_LICENSE("GPL");

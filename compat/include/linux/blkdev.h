/* SPDX-License-Identifier: GPL-2.0 */
/* The newest kernel's block devices, for older ones. */
#include_next <linux/blkdev.h>

#if !defined(RTRS_COMPAT_BLKDEV_H) && !defined(RTRS_PROBING)
#define RTRS_COMPAT_BLKDEV_H

#ifndef HAVE_BDEV_ROT
#define bdev_rot(bdev) (!bdev_nonrot(bdev))
#endif

/* The driver's operations keep their names, and get a wrapper with the old signature. */
#ifndef HAVE_BLK_MODE
#define blk_mode_t	fmode_t
#define BLK_OPEN_READ	FMODE_READ
#define BLK_OPEN_WRITE	FMODE_WRITE

#define rnbd_disk_open(...) compat_open(__VA_ARGS__);					\
	static int (rnbd_disk_open)(struct block_device *bdev, fmode_t mode)		\
	{ return compat_open(bdev->bd_disk, mode); }					\
	static int compat_open(__VA_ARGS__)
#define rnbd_disk_release(...) compat_release(__VA_ARGS__);				\
	static void (rnbd_disk_release)(struct gendisk *disk, fmode_t mode)		\
	{ compat_release(disk); }							\
	static void compat_release(__VA_ARGS__)
#endif

#ifndef HAVE_GETGEO_DISK
#define rnbd_disk_getgeo(...) compat_getgeo(__VA_ARGS__);				\
	static int (rnbd_disk_getgeo)(struct block_device *bdev, struct hd_geometry *geo) \
	{ return compat_getgeo(bdev->bd_disk, geo); }					\
	static int compat_getgeo(__VA_ARGS__)
#endif

/* A real file stands in for the device's, and closes the device with its last reference. */
#ifndef HAVE_BDEV_FILE
#include <linux/anon_inodes.h>
#include <linux/file.h>

struct compat_bdev {
	struct block_device *bdev;
	void *handle;
	blk_mode_t mode;
};

static inline int compat_bdev_get(struct compat_bdev *open, dev_t devt, void *holder)
{
#if defined(HAVE_BDEV_HANDLE)
	struct bdev_handle *handle = bdev_open_by_dev(devt, open->mode, holder, NULL);

	open->handle = handle;
	open->bdev = IS_ERR(handle) ? ERR_CAST(handle) : handle->bdev;
#elif defined(HAVE_BLK_MODE)
	open->handle = holder;
	open->bdev = blkdev_get_by_dev(devt, open->mode, holder, NULL);
#else
	open->mode |= holder ? FMODE_EXCL : 0;
	open->bdev = blkdev_get_by_dev(devt, open->mode, holder);
#endif
	return PTR_ERR_OR_ZERO(open->bdev);
}

static inline void compat_bdev_put(struct compat_bdev *open)
{
#if defined(HAVE_BDEV_HANDLE)
	bdev_release(open->handle);
#elif defined(HAVE_BLK_MODE)
	blkdev_put(open->bdev, open->handle);
#else
	blkdev_put(open->bdev, open->mode);
#endif
}

static inline int compat_bdev_release(struct inode *inode, struct file *file)
{
	compat_bdev_put(file->private_data);
	kfree(file->private_data);
	return 0;
}

static inline struct file *bdev_file_open_by_dev(dev_t devt, blk_mode_t mode, void *holder,
						 const void *ops)
{
	static const struct file_operations fops = { .release = compat_bdev_release };
	struct compat_bdev *open = kzalloc_obj(*open);
	struct file *file;
	int err;

	if (!open)
		return ERR_PTR(-ENOMEM);
	open->mode = mode;
	err = compat_bdev_get(open, devt, holder);
	file = err ? ERR_PTR(err) : anon_inode_getfile("bdev", &fops, open, O_RDONLY);
	if (IS_ERR(file) && !err)
		compat_bdev_put(open);
	if (IS_ERR(file))
		kfree(open);
	return file;
}

#define file_bdev(file)	(((struct compat_bdev *)(file)->private_data)->bdev)
#define bdev_fput	fput
#endif

#endif /* RTRS_COMPAT_BLKDEV_H */

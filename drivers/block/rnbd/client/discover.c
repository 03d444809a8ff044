// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/rtrs-discover: write which server to ask, and then read its answer as text.
 * The name keeps it out of /dev/rnbd*, which scripts and filters take for the disks.
 *
 * It is a device because each opener needs an answer of its own, which sysfs cannot give.
 */
#include <linux/seq_file.h>
#include <net/ipv6.h>

#include "../text.h"
#include "client.h"

#define RNBD_MAPPED_BITS 96

static void rnbd_print_address(struct seq_file *out, const char *kind, const void *bytes, u8 port)
{
	struct in6_addr addr;

	memcpy(&addr, bytes, sizeof(addr));
	if (ipv6_addr_v4mapped(&addr))
		seq_printf(out, "%s %u ip:%pI4", kind, port, &addr.s6_addr32[3]);
	else
		seq_printf(out, "%s %u ip:%pI6c", kind, port, &addr);
}

/* The reader needs these to choose its paths, and only the kernel can tell them. */
static int rnbd_print_own_addresses(struct seq_file *out)
{
	struct rtrs_host_addr *ours __free(kfree) = kzalloc_objs(*ours, U8_MAX);
	int i, count = ours ? rtrs_get_host_addrs(ours, U8_MAX) : -ENOMEM;

	for (i = 0; i < count; i++) {
		rnbd_print_address(out, "client", &ours[i].addr, ours[i].port);
		seq_printf(out, "/%d\n", ours[i].prefix_len -
			   (ipv6_addr_v4mapped(&ours[i].addr) ? RNBD_MAPPED_BITS : 0));
	}
	return min(count, 0);
}

static void rnbd_print_exports(struct seq_file *out, const struct rnbd_wire_listing *listing)
{
	static const char * const accesses[] = RNBD_ACCESS_NAMES;
	unsigned int i;

	for (i = 0; i < listing->nr_exports; i++) {
		seq_printf(out, "export %s ", accesses[listing->exports[i].access]);
		seq_escape_str(out, listing->exports[i].name, RNBD_ESCAPES, RNBD_ALSO_ESCAPED);
		seq_putc(out, '\n');
	}
}

static int rnbd_discover_show(struct seq_file *out, void *unused)
{
	/* Pairs with rnbd_discover_write(). */
	struct rnbd_disk *disk = smp_load_acquire(&out->private);
	const struct rnbd_wire_listing *first;
	struct rnbd_listing *listing;
	unsigned int i;

	if (!disk)
		return -ENODATA;
	first = &list_first_entry(&disk->listings, struct rnbd_listing, node)->wire;
	for (i = 0; i < first->nr_addresses; i++) {
		rnbd_print_address(out, "server", first->addresses[i].bytes,
				   first->addresses[i].port);
		seq_putc(out, '\n');
	}
	if (first->flags & RNBD_SEARCHES)
		seq_puts(out, "searches\n");
	list_for_each_entry(listing, &disk->listings, node)
		rnbd_print_exports(out, &listing->wire);
	return rnbd_print_own_addresses(out);
}

/* Returns a discovery that has its listings, or an ERR_PTR(). */
static struct rnbd_disk *rnbd_discover(const char __user *user_text, size_t len)
{
	struct rnbd_map *map __free(kfree) = kzalloc_obj(*map);
	char *text;
	int err;

	if (!map)
		return ERR_PTR(-ENOMEM);
	text = len < PAGE_SIZE ? memdup_user_nul(user_text, len) : ERR_PTR(-E2BIG);
	if (IS_ERR(text))
		return ERR_CAST(text);
	err = rnbd_discovery_parse(map, text);
	kfree(text);
	return err ? ERR_PTR(err) : rnbd_disk_map(map);
}

/* An open file keeps its first answer, so no reader can lose the one that it is printing. */
static ssize_t rnbd_discover_write(struct file *file, const char __user *text, size_t len,
				   loff_t *pos)
{
	struct seq_file *out = file->private_data;
	struct rnbd_disk *disk;

	if (READ_ONCE(out->private))
		return -EALREADY;
	disk = rnbd_discover(text, len);
	if (IS_ERR(disk))
		return PTR_ERR(disk);
	if (!cmpxchg(&out->private, NULL, disk))
		return len;
	rnbd_disk_put(disk);
	return -EALREADY;
}

static int rnbd_discover_open(struct inode *inode, struct file *file)
{
	/* The misc core has put its device there. */
	file->private_data = NULL;
	return single_open(file, rnbd_discover_show, NULL);
}

static int rnbd_discover_release(struct inode *inode, struct file *file)
{
	struct seq_file *out = file->private_data;

	if (out->private)
		rnbd_disk_put(out->private);
	return single_release(inode, file);
}

static const struct file_operations rnbd_discover_ops = {
	.owner		= THIS_MODULE,
	.open		= rnbd_discover_open,
	.read		= seq_read,
	.write		= rnbd_discover_write,
	.llseek		= seq_lseek,
	.release	= rnbd_discover_release,
};

struct miscdevice rnbd_discover_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "rtrs-discover",
	.fops	= &rnbd_discover_ops,
	.mode	= 0600,
};

// SPDX-License-Identifier: GPL-2.0
/* /sys/class/rnbd-client, and the files of each disk. */
#include "../text.h"
#include "client.h"

static struct class rnbd_clt_class = {
	.name = "rnbd-client",
};

static struct device *rnbd_clt_ctl;
static struct kobject *rnbd_links_dir;

static struct rnbd_disk *to_disk(struct kobject *dir)
{
	return container_of(dir, struct rnbd_disk, dir);
}

static ssize_t state_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	struct rnbd_disk *disk = to_disk(dir);

	return sysfs_emit(page, "%s\n", READ_ONCE(disk->unmapping) ? "unmapped" :
			  READ_ONCE(disk->state) == RNBD_FAILED ? "closed" : "open");
}

static struct kobj_attribute rnbd_state_attr = __ATTR_RO(state);

static ssize_t detailed_state_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n", rnbd_state_names[READ_ONCE(to_disk(dir)->state)]);
}

static struct kobj_attribute rnbd_detailed_state_attr = __ATTR_RO(detailed_state);

static ssize_t cause_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n", rnbd_clt_reasons[READ_ONCE(to_disk(dir)->cause)].name);
}

static struct kobj_attribute rnbd_cause_attr = __ATTR_RO(cause);

static ssize_t proves_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%d\n", READ_ONCE(to_disk(dir)->extended));
}

static struct kobj_attribute rnbd_proves_attr = __ATTR_RO(proves);

static ssize_t stats_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	static const char * const names[RNBD_NR_COUNTS] = {
		"holds", "reopens", "failures", "resent", "failed_fast", "bounced"
	};
	int count, at = 0;

	for (count = 0; count < RNBD_NR_COUNTS; count++)
		at += sysfs_emit_at(page, at, "%s %lu\n", names[count],
				    READ_ONCE(to_disk(dir)->counts[count]));
	return at;
}

static struct kobj_attribute rnbd_stats_attr = __ATTR_RO(stats);

static ssize_t session_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n", to_disk(dir)->sess->name);
}

static struct kobj_attribute rnbd_session_attr = __ATTR_RO(session);

static ssize_t mapping_path_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n", to_disk(dir)->open.name);
}

static struct kobj_attribute rnbd_mapping_path_attr = __ATTR_RO(mapping_path);

static ssize_t access_mode_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	static const char * const modes[] = RNBD_MODE_NAMES;

	return sysfs_emit(page, "%s\n", modes[to_disk(dir)->open.mode]);
}

static struct kobj_attribute rnbd_access_mode_attr = __ATTR_RO(access_mode);

static ssize_t nr_poll_queues_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", to_disk(dir)->nr_poll_queues);
}

static struct kobj_attribute rnbd_nr_poll_queues_attr = __ATTR_RO(nr_poll_queues);

static ssize_t hold_timeout_ms_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%d\n", rnbd_hold_ms(to_disk(dir)));
}

static ssize_t hold_timeout_ms_store(struct kobject *dir, struct kobj_attribute *attr,
				     const char *text, size_t len)
{
	int ms, err = rnbd_hold_parse(text, &ms);

	if (err)
		return err;
	WRITE_ONCE(to_disk(dir)->hold_ms, ms);
	rnbd_judge_soon(to_disk(dir)->sess);
	return len;
}

static struct kobj_attribute rnbd_hold_timeout_ms_attr = __ATTR_RW(hold_timeout_ms);

static ssize_t unmap_device_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "Usage: echo <normal|force> > unmap_device\n");
}

/* The removal waits for the users of this very file, so we stop being one. */
static int rnbd_unmap_from_file(struct rnbd_disk *disk, struct attribute *attr, bool force)
{
	struct kernfs_node *file = sysfs_break_active_protection(&disk->dir, attr);
	int err;

	if (!file)
		return -EALREADY;
	err = rnbd_disk_unmap(disk, force) ?: rnbd_disk_await_removal(disk);
	sysfs_unbreak_active_protection(file);
	return err;
}

static ssize_t unmap_device_store(struct kobject *dir, struct kobj_attribute *attr,
				  const char *text, size_t len)
{
	bool force = rnbd_text_is(text, "force");
	int err;

	if (!force && !rnbd_text_is(text, "normal"))
		return -EINVAL;
	if (!try_module_get(THIS_MODULE))
		return -ENODEV;
	err = rnbd_unmap_from_file(to_disk(dir), &attr->attr, force);
	module_put(THIS_MODULE);
	return err ?: len;
}

static struct kobj_attribute rnbd_unmap_device_attr = __ATTR_RW(unmap_device);

static ssize_t rnbd_wish_store(struct kobject *dir, const char *text, size_t len,
			       enum rnbd_wish wish)
{
	struct rnbd_disk *disk = to_disk(dir);

	if (!rnbd_text_is(text, "1"))
		return -EINVAL;
	if (READ_ONCE(disk->unmapping))
		return -ENODEV;
	return READ_ONCE(disk->state) != RNBD_FAILED ? -EALREADY : rnbd_disk_ask(disk, wish) ?: len;
}

static ssize_t remap_device_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "Usage: echo <1> > remap_device\n");
}

static ssize_t remap_device_store(struct kobject *dir, struct kobj_attribute *attr,
				  const char *text, size_t len)
{
	return rnbd_wish_store(dir, text, len, RNBD_WISH_REMAP);
}

static struct kobj_attribute rnbd_remap_device_attr = __ATTR_RW(remap_device);

static ssize_t accept_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "Usage: echo 1 > accept\n");
}

static ssize_t accept_store(struct kobject *dir, struct kobj_attribute *attr, const char *text,
			    size_t len)
{
	return rnbd_wish_store(dir, text, len, RNBD_WISH_ACCEPT);
}

static struct kobj_attribute rnbd_accept_attr = __ATTR_RW(accept);

static ssize_t resize_show(struct kobject *dir, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "Usage: echo <new size in sectors> > resize\n");
}

static ssize_t resize_store(struct kobject *dir, struct kobj_attribute *attr, const char *text,
			    size_t len)
{
	struct rnbd_disk *disk = to_disk(dir);
	char word[RNBD_WORD_SIZE];
	struct rnbd_proof device;
	u64 sectors;
	int err;

	err = kstrtou64(rnbd_word(word, text), 0, &sectors);
	if (!err)
		err = READ_ONCE(disk->state) == RNBD_OPENED ? rnbd_disk_ask(disk, RNBD_WISH_SIZE) :
							      -ENOENT;
	if (err)
		return err;
	scoped_guard(spinlock_irq, &disk->lock)
		device = disk->device.proof;
	if (sectors > device.sectors ||
	    !IS_ALIGNED(sectors, device.logical_block_size >> SECTOR_SHIFT)) {
		pr_err("rnbd: client %s: rnbd%u: resize: refused: expected whole blocks, up to %llu sectors\n",
		       disk->sess->label, disk->index, device.sectors);
		return -EINVAL;
	}
	set_capacity_and_notify(disk->gd, sectors);
	return len;
}

static struct kobj_attribute rnbd_resize_attr = __ATTR_RW(resize);

static struct attribute *rnbd_dir_attrs[] = {
	&rnbd_state_attr.attr,
	&rnbd_detailed_state_attr.attr,
	&rnbd_cause_attr.attr,
	&rnbd_proves_attr.attr,
	&rnbd_stats_attr.attr,
	&rnbd_session_attr.attr,
	&rnbd_mapping_path_attr.attr,
	&rnbd_access_mode_attr.attr,
	&rnbd_nr_poll_queues_attr.attr,
	&rnbd_hold_timeout_ms_attr.attr,
	&rnbd_unmap_device_attr.attr,
	&rnbd_remap_device_attr.attr,
	&rnbd_accept_attr.attr,
	&rnbd_resize_attr.attr,
	NULL
};
ATTRIBUTE_GROUPS(rnbd_dir);

/* A file's user has a reference to the directory, and so to the gendisk, which has the disk. */
static void rnbd_dir_release(struct kobject *dir)
{
	put_device(disk_to_dev(to_disk(dir)->gd));
}

static const struct kobj_type rnbd_dir_type = {
	.release	= rnbd_dir_release,
	.sysfs_ops	= &kobj_sysfs_ops,
	.default_groups	= rnbd_dir_groups,
};

/* Where NVMe has it, and LVM looks for it. */
static ssize_t wwid_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct rnbd_disk *disk = dev_to_disk(dev)->private_data;

	guard(spinlock_irq)(&disk->lock);
	if (!(disk->device.features & RNBD_HAS_LASTING_UUID))
		return sysfs_emit(page, "\n");
	return sysfs_emit(page, "uuid.%pUb\n", &disk->device.proof.uuid);
}
static DEVICE_ATTR_RO(wwid);

static struct attribute *rnbd_identity_attrs[] = {
	&dev_attr_wwid.attr,
	NULL
};

static const struct attribute_group rnbd_identity_group = {
	.attrs = rnbd_identity_attrs,
};

const struct attribute_group *rnbd_disk_groups[] = { &rnbd_identity_group, NULL };

/* Takes over @name, which may be NULL. */
static int rnbd_try_link(struct rnbd_disk *disk, char *name)
{
	int err = !name ? -ENOMEM : strlen(name) > NAME_MAX ? -EEXIST : 0;

	if (!err) {
		strreplace(name, '/', '!');
		err = sysfs_create_link_nowarn(rnbd_links_dir, &disk_to_dev(disk->gd)->kobj, name);
	}
	if (err)
		kfree(name);
	else
		disk->link = name;
	return err;
}

/* If the usual name is taken or too long, it is cut, and gets what no session's name can have. */
static int rnbd_disk_link(struct rnbd_disk *disk)
{
	const char *device = disk->open.name, *session = disk->sess->name;
	int err = rnbd_try_link(disk, kasprintf(GFP_KERNEL, "%s@%s", device, session));

	if (err != -EEXIST)
		return err;
	return rnbd_try_link(disk, kasprintf(GFP_KERNEL, "%.160s@%.80s.%u", device, session,
					     disk->index));
}

/* Makes the directory rnbd and the link. Whatever the result, the disk must be unpublished. */
int rnbd_disk_publish(struct rnbd_disk *disk)
{
	struct device *dev = get_device(disk_to_dev(disk->gd));

	return kobject_init_and_add(&disk->dir, &rnbd_dir_type, &dev->kobj, "rnbd") ?:
	       rnbd_disk_link(disk);
}

/* Waits for those who are using its files. */
void rnbd_disk_unpublish(struct rnbd_disk *disk)
{
	if (disk->link)
		sysfs_remove_link(rnbd_links_dir, disk->link);
	kfree(disk->link);
	kobject_del(&disk->dir);
	kobject_put(&disk->dir);
}

static ssize_t map_device_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page,
			  "Usage: echo \"[dest_port=server port number] sessname=<name of the rtrs session> path=<[srcaddr@]dstaddr> [path=<[srcaddr@]dstaddr>] device_path=<full path on remote side> [access_mode=<ro|rw|migration>] [nr_poll_queues=<number of queues>]\" > map_device\n\naddr ::= [ ip:<ipv4> | ip:<ipv6> | gid:<gid> ]\n");
}

static ssize_t map_device_store(struct device *dev, struct device_attribute *attr, const char *text,
				size_t len)
{
	struct rnbd_map *map __free(kfree) = kzalloc_obj(*map);
	struct rnbd_disk *disk;
	int err;

	if (!map)
		return -ENOMEM;
	err = rnbd_map_parse(map, text);
	if (err)
		return err;
	if (!try_module_get(THIS_MODULE))
		return -ENODEV;
	disk = rnbd_disk_map(map);
	if (!IS_ERR(disk))
		rnbd_disk_put(disk);
	module_put(THIS_MODULE);
	return PTR_ERR_OR_ZERO(disk) ?: len;
}
static DEVICE_ATTR_RW(map_device);

/* The file comes last, since a map needs the directory. */
int __init rnbd_clt_sysfs_init(void)
{
	int err = class_register(&rnbd_clt_class);

	if (err)
		return err;
	rnbd_clt_ctl = device_create(&rnbd_clt_class, NULL, 0, NULL, "ctl");
	err = PTR_ERR_OR_ZERO(rnbd_clt_ctl);
	if (err)
		goto out_class;
	rnbd_links_dir = kobject_create_and_add("devices", &rnbd_clt_ctl->kobj);
	err = rnbd_links_dir ? device_create_file(rnbd_clt_ctl, &dev_attr_map_device) : -ENOMEM;
	if (!err)
		return 0;

	kobject_put(rnbd_links_dir);
	device_unregister(rnbd_clt_ctl);
out_class:
	class_unregister(&rnbd_clt_class);
	return err;
}

void rnbd_clt_sysfs_exit(void)
{
	device_remove_file(rnbd_clt_ctl, &dev_attr_map_device);
	kobject_put(rnbd_links_dir);
	device_unregister(rnbd_clt_ctl);
	class_unregister(&rnbd_clt_class);
}

// SPDX-License-Identifier: GPL-2.0
/* The directories of exports and their grants, under /sys/kernel/config/rnbd. */
#include <linux/ctype.h>
#include <linux/hashtable.h>

#include "../text.h"
#include "server.h"

/* How long a pause waits for the device to be flushed and let go. */
#define RNBD_PAUSE_PATIENCE (10 * HZ)

static const char * const rnbd_access_names[] = RNBD_ACCESS_NAMES;

static struct rnbd_export *to_export(struct config_item *item)
{
	return container_of(to_config_group(item), struct rnbd_export, group);
}

static struct rnbd_export *rnbd_export_of_grants(struct config_item *grants)
{
	return container_of(to_config_group(grants), struct rnbd_export, grants_dir);
}

static struct rnbd_grant *to_grant(struct config_item *item)
{
	return container_of(item, struct rnbd_grant, item);
}

static int rnbd_refuse_text(struct config_item *item, const char *file, int err, const char *why)
{
	pr_err("rnbd: server: %*pEhp: %s: %s\n", (int)strlen(config_item_name(item)),
	       config_item_name(item), file, why);
	return err;
}

/* Returns a copy without the space around it, or NULL. */
static char *rnbd_trimmed(const char *page)
{
	char *text = kstrdup(skip_spaces(page), GFP_KERNEL);

	return text ? strim(text) : NULL;
}

static const char *rnbd_client_check(char *client)
{
	const char *c;

	if (strlen(client) >= RNBD_CLIENT_SIZE)
		return "it is longer than 63 characters";
	if (strchr(client, ':') || !strcasecmp(client, "any")) {
		string_lower(client, client);
		return rtrs_source_check(client);
	}
	for (c = client; *c; c++)
		if (!isascii(*c) || (!isalnum(*c) && !strchr("_-.@", *c)))
			return "expected an identity, any, or ip: or gid: and an address";
	return *client && !client[strspn(client, "0123456789.")] && strchr(client, '.') ?
	       "an address needs ip: before it" : NULL;
}

static ssize_t rnbd_grant_client_show(struct config_item *item, char *page)
{
	guard(mutex)(&rnbd_srv_mutex);
	return sysfs_emit(page, "%s\n", to_grant(item)->client);
}

static ssize_t rnbd_grant_client_store(struct config_item *item, const char *page, size_t len)
{
	char *client __free(kfree) = rnbd_trimmed(page);
	const char *wrong;

	if (!client)
		return -ENOMEM;
	wrong = rnbd_client_check(client);
	if (wrong)
		return rnbd_refuse_text(item, "client", -EINVAL, wrong);

	guard(mutex)(&rnbd_srv_mutex);
	strscpy(to_grant(item)->client, client, RNBD_CLIENT_SIZE);
	rnbd_export_review(rnbd_export_of_grants(item->ci_parent));
	return len;
}
CONFIGFS_ATTR(rnbd_grant_, client);

static ssize_t rnbd_grant_access_show(struct config_item *item, char *page)
{
	return sysfs_emit(page, "%s\n", rnbd_access_names[READ_ONCE(to_grant(item)->access)]);
}

static ssize_t rnbd_grant_access_store(struct config_item *item, const char *page, size_t len)
{
	char word[RNBD_WORD_SIZE];
	int access = sysfs_match_string(rnbd_access_names, rnbd_word(word, page));

	if (access < 0)
		return rnbd_refuse_text(item, "access", -EINVAL,
					"expected none, read, write or shared");
	guard(mutex)(&rnbd_srv_mutex);
	WRITE_ONCE(to_grant(item)->access, access);
	rnbd_export_review(rnbd_export_of_grants(item->ci_parent));
	return len;
}
CONFIGFS_ATTR(rnbd_grant_, access);

static struct configfs_attribute *rnbd_grant_attrs[] = {
	&rnbd_grant_attr_client,
	&rnbd_grant_attr_access,
	NULL
};

static void rnbd_grant_release(struct config_item *item)
{
	kfree(to_grant(item));
}

static struct configfs_item_operations rnbd_grant_ops = {
	.release = rnbd_grant_release,
};

static const struct config_item_type rnbd_grant_type = {
	.ct_owner	= THIS_MODULE,
	.ct_item_ops	= &rnbd_grant_ops,
	.ct_attrs	= rnbd_grant_attrs,
};

static struct config_item *rnbd_grant_make(struct config_group *grants, const char *name)
{
	struct rnbd_grant *grant = kzalloc_obj(*grant);

	if (!grant)
		return ERR_PTR(-ENOMEM);
	config_item_init_type_name(&grant->item, name, &rnbd_grant_type);
	guard(mutex)(&rnbd_srv_mutex);
	list_add_tail(&grant->node, &rnbd_export_of_grants(&grants->cg_item)->grants);
	return &grant->item;
}

static void rnbd_grant_drop(struct config_group *grants, struct config_item *item)
{
	scoped_guard(mutex, &rnbd_srv_mutex) {
		list_del(&to_grant(item)->node);
		rnbd_export_review(rnbd_export_of_grants(&grants->cg_item));
	}
	config_item_put(item);
}

static struct configfs_group_operations rnbd_grants_ops = {
	.make_item	= rnbd_grant_make,
	.drop_item	= rnbd_grant_drop,
};

static const struct config_item_type rnbd_grants_type = {
	.ct_owner	= THIS_MODULE,
	.ct_group_ops	= &rnbd_grants_ops,
};

/* The caller holds the mutex. */
static int rnbd_check_disabled(struct config_item *item, const char *file)
{
	if (!hash_hashed(&to_export(item)->by_name))
		return 0;
	return rnbd_refuse_text(item, file, -EBUSY, "write 0 to enable first");
}

static ssize_t rnbd_export_device_show(struct config_item *item, char *page)
{
	guard(mutex)(&rnbd_srv_mutex);
	return sysfs_emit(page, "%s\n", to_export(item)->device ?: "");
}

static ssize_t rnbd_export_device_store(struct config_item *item, const char *page, size_t len)
{
	char *path __free(kfree) = rnbd_trimmed(page);

	if (!path)
		return -ENOMEM;
	if (*path != '/' || strlen(path) >= PATH_MAX - 1 || strchr(path, '\n'))
		return rnbd_refuse_text(item, "device", -EINVAL, "expected a path from /");

	guard(mutex)(&rnbd_srv_mutex);
	if (rnbd_check_disabled(item, "device"))
		return -EBUSY;
	swap(to_export(item)->device, path);
	to_export(item)->uuid = uuid_null;
	return len;
}
CONFIGFS_ATTR(rnbd_export_, device);

static ssize_t rnbd_export_id_show(struct config_item *item, char *page)
{
	guard(mutex)(&rnbd_srv_mutex);
	return sysfs_emit(page, "%s\n", to_export(item)->id);
}

static ssize_t rnbd_export_id_store(struct config_item *item, const char *page, size_t len)
{
	char *id __free(kfree) = rnbd_trimmed(page);

	if (!id)
		return -ENOMEM;
	if (strlen(id) >= RNBD_ID_SIZE || strchr(id, '\n'))
		return rnbd_refuse_text(item, "id", -EINVAL, "expected up to 127 characters");

	guard(mutex)(&rnbd_srv_mutex);
	if (rnbd_check_disabled(item, "id"))
		return -EBUSY;
	strscpy(to_export(item)->id, id, RNBD_ID_SIZE);
	return len;
}
CONFIGFS_ATTR(rnbd_export_, id);

static int rnbd_parse_switch(struct config_item *item, const char *file, const char *page, bool *on)
{
	static const char * const words[] = { "0", "1", "n", "y", "no", "yes", "off", "on" };
	char word[RNBD_WORD_SIZE];
	int place = sysfs_match_string(words, rnbd_word(word, page));

	*on = place % 2;
	return place < 0 ? rnbd_refuse_text(item, file, -EINVAL, "expected 0 or 1") : 0;
}

static ssize_t rnbd_export_write_through_show(struct config_item *item, char *page)
{
	guard(mutex)(&rnbd_srv_mutex);
	return sysfs_emit(page, "%d\n", to_export(item)->write_through);
}

static ssize_t rnbd_export_write_through_store(struct config_item *item, const char *page,
					       size_t len)
{
	bool on;
	int err;

	guard(mutex)(&rnbd_srv_mutex);
	err = rnbd_parse_switch(item, "write_through", page, &on) ?:
	      rnbd_check_disabled(item, "write_through");
	if (!err)
		to_export(item)->write_through = on;
	return err ?: len;
}
CONFIGFS_ATTR(rnbd_export_, write_through);

static ssize_t rnbd_export_enable_show(struct config_item *item, char *page)
{
	guard(mutex)(&rnbd_srv_mutex);
	return sysfs_emit(page, "%d\n", hash_hashed(&to_export(item)->by_name));
}

static ssize_t rnbd_export_enable_store(struct config_item *item, const char *page, size_t len)
{
	struct rnbd_export *export = to_export(item);
	bool on;

	if (rnbd_parse_switch(item, "enable", page, &on))
		return -EINVAL;
	scoped_guard(mutex, &rnbd_srv_mutex) {
		if (on && !export->device)
			return rnbd_refuse_text(item, "enable", -EINVAL, "it has no device");
		if (on)
			rnbd_export_enable(export);
		else
			rnbd_export_disable(export, RNBD_PAUSED);
	}
	if (!on && !wait_event_killable_timeout(rnbd_srv_wait, !READ_ONCE(export->users),
						RNBD_PAUSE_PATIENCE))
		rnbd_refuse_text(item, "enable", 0, "paused, but the device has not yet finished");
	return len;
}
CONFIGFS_ATTR(rnbd_export_, enable);

static ssize_t rnbd_export_uuid_show(struct config_item *item, char *page)
{
	struct rnbd_export *export = to_export(item);

	flush_work(&export->probe);
	guard(mutex)(&rnbd_srv_mutex);
	return uuid_is_null(&export->uuid) ? sysfs_emit(page, "\n") :
					     sysfs_emit(page, "%pUb\n", &export->uuid);
}
CONFIGFS_ATTR_RO(rnbd_export_, uuid);

static ssize_t rnbd_export_stats_show(struct config_item *item, char *page)
{
	struct rnbd_export *export = to_export(item);
	struct rnbd_handle *handle;
	unsigned int clients = 0;
	struct rnbd_stats sum;

	guard(mutex)(&rnbd_srv_mutex);
	sum = export->stats;
	list_for_each_entry(handle, &export->handles, in_export) {
		rnbd_handle_add_stats(handle, &sum);
		clients += !handle->closed;
	}
	return rnbd_stats_show(&sum, page,
			       sysfs_emit(page, "opens %llu\nclients %u\n", export->opens,
					  clients));
}
CONFIGFS_ATTR_RO(rnbd_export_, stats);

static ssize_t rnbd_export_refusals_show(struct config_item *item, char *page)
{
	return rnbd_refusals_show(&to_export(item)->refusals, page);
}
CONFIGFS_ATTR_RO(rnbd_export_, refusals);

static struct configfs_attribute *rnbd_export_attrs[] = {
	&rnbd_export_attr_device,
	&rnbd_export_attr_id,
	&rnbd_export_attr_write_through,
	&rnbd_export_attr_enable,
	&rnbd_export_attr_uuid,
	&rnbd_export_attr_stats,
	&rnbd_export_attr_refusals,
	NULL
};

static void rnbd_export_release(struct config_item *item)
{
	kfree(to_export(item)->device);
	kfree(to_export(item));
}

static struct configfs_item_operations rnbd_export_ops = {
	.release = rnbd_export_release,
};

static const struct config_item_type rnbd_export_type = {
	.ct_owner	= THIS_MODULE,
	.ct_item_ops	= &rnbd_export_ops,
	.ct_attrs	= rnbd_export_attrs,
};

static struct config_group *rnbd_export_make(struct config_group *exports, const char *name)
{
	struct rnbd_export *export;

	if (strlen(name) >= RNBD_NAME_SIZE)
		return ERR_PTR(-ENAMETOOLONG);
	export = kzalloc_obj(*export);
	if (!export)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&export->grants);
	INIT_LIST_HEAD(&export->handles);
	INIT_WORK(&export->probe, rnbd_export_probe);
	config_group_init_type_name(&export->group, name, &rnbd_export_type);
	config_group_init_type_name(&export->grants_dir, "grants", &rnbd_grants_type);
	configfs_add_default_group(&export->grants_dir, &export->group);
	return &export->group;
}

static void rnbd_export_drop(struct config_group *exports, struct config_item *item)
{
	scoped_guard(mutex, &rnbd_srv_mutex)
		rnbd_export_disable(to_export(item), RNBD_REVOKED);
	config_item_put(item);
}

static struct configfs_group_operations rnbd_exports_ops = {
	.make_group	= rnbd_export_make,
	.drop_item	= rnbd_export_drop,
};

static const struct config_item_type rnbd_exports_type = {
	.ct_owner	= THIS_MODULE,
	.ct_group_ops	= &rnbd_exports_ops,
};

static const struct config_item_type rnbd_root_type = {
	.ct_owner = THIS_MODULE,
};

static struct config_group rnbd_exports_dir;
static struct configfs_subsystem rnbd_subsystem;

int __init rnbd_configfs_init(void)
{
	mutex_init(&rnbd_subsystem.su_mutex);
	config_group_init_type_name(&rnbd_subsystem.su_group, "rnbd", &rnbd_root_type);
	config_group_init_type_name(&rnbd_exports_dir, "exports", &rnbd_exports_type);
	configfs_add_default_group(&rnbd_exports_dir, &rnbd_subsystem.su_group);
	return configfs_register_subsystem(&rnbd_subsystem);
}

void rnbd_configfs_exit(void)
{
	configfs_unregister_subsystem(&rnbd_subsystem);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * What exports and their grants allow.
 *
 * A client that returns and finds nothing waits, since the server may not have its exports
 * yet. It is told that its access has been withdrawn only if it names the device's identity,
 * which shows that it has had the export before.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>

#include "server.h"

#define RNBD_EXPORT_TABLE_BITS	10
#define RNBD_MAX_UNEXPORTED	1024

/* A session's further paths take a moment to come up, and one may have the granted address. */
#define RNBD_PATHS_PATIENCE	(5 * HZ)

static DEFINE_HASHTABLE(rnbd_exports, RNBD_EXPORT_TABLE_BITS);

/* The latest exports that were removed while enabled. */
static struct rnbd_unexported {
	uuid_t uuid;
	u32 name_hash;
} rnbd_unexported[RNBD_MAX_UNEXPORTED];
static unsigned int rnbd_nr_unexported;

static u32 rnbd_name_hash(const char *name)
{
	return jhash(name, strlen(name), 0);
}

/* Returns the enabled export of that name, or NULL. */
struct rnbd_export *rnbd_export_find(const char *name)
{
	struct rnbd_export *export;

	lockdep_assert_held(&rnbd_srv_mutex);
	hash_for_each_possible(rnbd_exports, export, by_name, rnbd_name_hash(name))
		if (!strcmp(config_item_name(&export->group.cg_item), name))
			return export;
	return NULL;
}

/* No identity has a colon. */
static bool rnbd_grant_is_for_source(const struct rnbd_grant *grant)
{
	return strchr(grant->client, ':') || !strcmp(grant->client, "any");
}

/* The session is not ending, or the caller has one of its requests. */
enum rnbd_access rnbd_export_access(struct rnbd_export *export, struct rnbd_srv_sess *sess)
{
	enum rnbd_access access = RNBD_ACCESS_NONE;
	struct rnbd_grant *grant;
	struct rtrs_srv_peer peer;

	lockdep_assert_held(&rnbd_srv_mutex);
	rtrs_srv_get_peer(sess->rtrs, &peer);
	list_for_each_entry(grant, &export->grants, node) {
		if (grant->access <= access || !*grant->client)
			continue;
		if (rnbd_grant_is_for_source(grant) ?
		    rtrs_srv_comes_from(sess->rtrs, grant->client) :
		    !strcmp(grant->client, peer.identity))
			access = grant->access;
	}
	return access;
}

/* Adds the exports that @sess may open. Nothing in a listing depends on any other. */
void rnbd_exports_list(struct rnbd_srv_sess *sess, const char *after,
		       struct rnbd_wire_listing *listing)
{
	struct rnbd_export *export;
	enum rnbd_access access;
	const char *name;
	int bucket;

	lockdep_assert_held(&rnbd_srv_mutex);
	hash_for_each(rnbd_exports, bucket, export, by_name) {
		name = config_item_name(&export->group.cg_item);
		if (!rnbd_listing_wants(listing, after, name))
			continue;
		access = rnbd_export_access(export, sess);
		if (access)
			rnbd_listing_add(listing, name, access);
	}
}

static bool rnbd_writes_with_others(struct rnbd_handle *handle)
{
	struct rnbd_handle *other;

	list_for_each_entry(other, &handle->volume->handles, in_volume)
		if (other != handle && !other->closed && rnbd_handle_writes(other))
			return true;
	return false;
}

static enum rnbd_access rnbd_access_needed(struct rnbd_handle *handle)
{
	if (!rnbd_handle_writes(handle))
		return RNBD_ACCESS_READ;
	return rnbd_writes_with_others(handle) ? RNBD_ACCESS_SHARED : RNBD_ACCESS_WRITE;
}

/* Its grants have changed. Afterwards no request begins that they no longer allow. */
void rnbd_export_review(struct rnbd_export *export)
{
	struct rnbd_handle *handle;

	list_for_each_entry(handle, &export->handles, in_export) {
		if (handle->closed)
			continue;
		handle->access = rnbd_export_access(export, handle->sess);
		if (handle->access < rnbd_access_needed(handle))
			rnbd_handle_close(handle, RNBD_REVOKED);
	}
}

static uuid_t *rnbd_find_unexported(const char *name, const uuid_t *uuid)
{
	u32 hash = rnbd_name_hash(name);
	unsigned int i;

	for (i = 0; i < min(rnbd_nr_unexported, RNBD_MAX_UNEXPORTED + 0U); i++)
		if (rnbd_unexported[i].name_hash == hash &&
		    uuid_equal(&rnbd_unexported[i].uuid, uuid))
			return &rnbd_unexported[i].uuid;
	return NULL;
}

/* Returns whether a path that has yet to come up could give the session more. */
bool rnbd_export_may_yet_grant(struct rnbd_export *export, struct rnbd_srv_sess *sess)
{
	struct rnbd_grant *grant;

	if (time_is_before_jiffies64(sess->since + RNBD_PATHS_PATIENCE))
		return false;
	list_for_each_entry(grant, &export->grants, node)
		if (strchr(grant->client, ':'))
			return true;
	return false;
}

/* For an open that has found nothing. */
bool rnbd_export_was_withdrawn(struct rnbd_srv_sess *sess, const struct rnbd_open *open)
{
	struct rnbd_export *export = rnbd_export_find(open->name);

	if (!(open->flags & RNBD_RESUME) || uuid_is_null(&open->proof.uuid))
		return false;
	if (!export || !uuid_equal(&export->uuid, &open->proof.uuid))
		return rnbd_find_unexported(open->name, &open->proof.uuid);
	return !rnbd_export_may_yet_grant(export, sess);
}

static int rnbd_identify_path(const char *path, const char *id, struct rnbd_identity *identity)
{
	struct file *peek = rnbd_device_peek(path);
	int err;

	if (IS_ERR(peek))
		return PTR_ERR(peek);
	err = rnbd_identify(file_bdev(peek), id, identity);
	rnbd_device_close(peek);
	return err;
}

/* Notes the identity of an export's device, if that is there. The work has a reference. */
void rnbd_export_probe(struct work_struct *work)
{
	struct rnbd_export *export = container_of(work, struct rnbd_export, probe);
	const char *name = config_item_name(&export->group.cg_item);
	struct rnbd_identity identity;
	char id[RNBD_ID_SIZE], *path;
	uuid_t *gone;

	scoped_guard(mutex, &rnbd_srv_mutex) {
		path = kstrdup(export->device, GFP_KERNEL);
		strscpy(id, export->id, sizeof(id));
	}
	if (path && !rnbd_identify_path(path, id, &identity)) {
		guard(mutex)(&rnbd_srv_mutex);
		export->uuid = identity.uuid;
		while (hash_hashed(&export->by_name) && !uuid_is_null(&identity.uuid) &&
		       (gone = rnbd_find_unexported(name, &identity.uuid)))
			*gone = uuid_null;
	}
	kfree(path);
	config_group_put(&export->group);
}

void rnbd_export_enable(struct rnbd_export *export)
{
	if (hash_hashed(&export->by_name))
		return;
	export->generation++;
	hash_add(rnbd_exports, &export->by_name,
		 rnbd_name_hash(config_item_name(&export->group.cg_item)));
	config_group_get(&export->group);
	if (!queue_work(rnbd_srv_wq, &export->probe))
		config_group_put(&export->group);
}

/* @why is %RNBD_PAUSED or %RNBD_REVOKED. */
void rnbd_export_disable(struct rnbd_export *export, enum rnbd_reason why)
{
	const char *name = config_item_name(&export->group.cg_item);
	struct rnbd_handle *handle;

	if (!hash_hashed(&export->by_name))
		return;
	hash_del(&export->by_name);
	list_for_each_entry(handle, &export->handles, in_export)
		rnbd_handle_close(handle, why);
	if (why == RNBD_REVOKED)
		rnbd_unexported[rnbd_nr_unexported++ % RNBD_MAX_UNEXPORTED] =
			(struct rnbd_unexported){ export->uuid, rnbd_name_hash(name) };
}

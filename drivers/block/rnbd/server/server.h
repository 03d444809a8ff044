/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The objects of RNBD's server.
 *
 * An export is a name for a device, with grants. A handle is one device as one session has it
 * open. A volume is a device under its identity, with what is known of its writers.
 */
#ifndef RNBD_SERVER_H
#define RNBD_SERVER_H

#include <linux/blkdev.h>
#include <linux/configfs.h>
#include <linux/percpu-refcount.h>
#include <linux/xarray.h>
#include <rdma/rtrs.h>

#include "../wire.h"

#define RNBD_CLIENT_SIZE	64	/* an identity, or an address with its prefix length */
#define RNBD_ID_SIZE		128	/* a configured identity of a device */

enum rnbd_stat {
	RNBD_STAT_READS,
	RNBD_STAT_READ_BYTES,
	RNBD_STAT_WRITES,
	RNBD_STAT_WRITE_BYTES,
	RNBD_STAT_FLUSHES,
	RNBD_STAT_DISCARDS,
	RNBD_STAT_ERRORS,
	RNBD_NR_STATS
};

struct rnbd_stats {
	u64 of[RNBD_NR_STATS];
};

struct rnbd_refusals {
	atomic_long_t of[RNBD_NR_SERVER_REASONS];
};

/**
 * struct rnbd_srv_sess - a session
 * @rtrs: valid until @ending is set, and for whoever has one of its requests
 * @handles: by id. I/O reads it under RCU.
 * @priorities: its client's greeting has promised them in each I/O
 * @ending: it gets no further handle
 * @has_news: its client should ask about its disks
 * @next_id: ids go round, so that a stale one reaches no other device
 * @nr_handles: in @handles
 * @since: the jiffies when it began
 * @refs: one for RTRS, and one for each handle
 * @name: as its client gave it
 * @peer: as it was at the beginning
 * @label: its directory's name, safe to print
 */
struct rnbd_srv_sess {
	struct rtrs_srv_sess *rtrs;
	struct xarray handles;
	bool priorities;
	bool ending;
	bool has_news;
	u32 next_id;
	u32 nr_handles;
	u64 since;
	struct kref refs;
	char name[RNBD_NAME_SIZE];
	struct rtrs_srv_peer peer;
	char *label;
};

/**
 * struct rnbd_grant - what one kind of client may do with an export
 * @item: its directory
 * @node: in its export's list
 * @client: an identity; a source, as RTRS reads them; or empty
 * @access: what it gives
 */
struct rnbd_grant {
	struct config_item item;
	struct list_head node;
	char client[RNBD_CLIENT_SIZE];
	enum rnbd_access access;
};

/**
 * struct rnbd_export - a name for a device
 * @group: its directory and its reference count
 * @grants_dir: the directory "grants"
 * @by_name: in the table of those that are enabled
 * @grants: a list
 * @handles: those that are not yet released
 * @users: those, and the ones that are being opened
 * @device: a path, or NULL
 * @id: the configured identity, or empty
 * @write_through: each write is made durable
 * @generation: counts how often it has been enabled
 * @uuid: of the device, as last seen
 * @probe: finds that out
 * @opens: so far
 * @stats: of the handles that have been released
 * @refusals: by reason
 */
struct rnbd_export {
	struct config_group group;
	struct config_group grants_dir;
	struct hlist_node by_name;
	struct list_head grants;
	struct list_head handles;
	unsigned int users;
	char *device;
	char id[RNBD_ID_SIZE];
	bool write_through;
	u32 generation;
	uuid_t uuid;
	struct work_struct probe;
	u64 opens;
	struct rnbd_stats stats;
	struct rnbd_refusals refusals;
};

/**
 * struct rnbd_identity - what tells a device from others
 * @uuid: the best that is known
 * @instance: good only for this boot, and until the device is removed or its medium changes
 */
struct rnbd_identity {
	uuid_t uuid;
	uuid_t instance;
};

/**
 * struct rnbd_record - what must be remembered of a device's writers
 * @token: that they have; 0 if nothing is known
 * @cache_id: changes when the device may have lost its cache
 * @instance: of the device, when @written was counted
 * @alias: the other identity under which it was last written, or null
 * @written: its count of written sectors, when its last writer had gone
 * @run: names the load of this module that has made the record
 * @absent: a hash of the session that had it last, if that did not close it; or 0
 * @clean: it has no writer, and has been flushed
 * @shared: the token is that of writers who expect others
 */
struct rnbd_record {
	u64 token;
	u64 cache_id;
	uuid_t instance;
	uuid_t alias;
	u64 written;
	u64 run;
	u32 absent;
	bool clean;
	bool shared;
};

/**
 * struct rnbd_volume - a device, under its identity; the holder of its claim
 * @by_uuid: in the table
 * @uuid: its identity
 * @users: its handles, and those that are being opened
 * @handles: those that are not yet released
 * @waiters: opens that sleep until its writers have changed
 * @mutex: serialises the coming and going of its handles, and guards the rest. It is
 *	outside rnbd_srv_mutex, under which the two ids in @record also change.
 * @writers: handles that may write, until each has been flushed
 * @record: as it is now
 * @loaded: @record has been read from the ledger
 * @in_ledger: that has a record, though perhaps an old one
 * @saved: that has @record, so it need not stay in memory
 */
struct rnbd_volume {
	struct hlist_node by_uuid;
	uuid_t uuid;
	unsigned int users;
	struct list_head handles;
	atomic_t waiters;
	struct mutex mutex;	/* see above */
	unsigned int writers;
	struct rnbd_record record;
	bool loaded;
	bool in_ledger;
	bool saved;
};

/**
 * struct rnbd_queue - a handle's I/O on one CPU
 * @ios: that are not yet submitted
 * @work: submits them, and may sleep for as long as the device likes
 * @batcher: its task, while it has several to submit
 * @stats: what has come here
 */
struct rnbd_queue {
	struct llist_head ios;
	struct work_struct work;
	struct task_struct *batcher;
	struct rnbd_stats stats;
};

/**
 * struct rnbd_handle - a device that a session has open
 * @inflight: its I/O. It is killed when the handle is closed.
 * @queues: for each CPU, until it is released
 * @bdev: the device, likewise
 * @mode: as the client asked
 * @extended: it was opened by an attach, so its client understands more
 * @write_through: its client sends no flush
 * @file: through which @bdev is open
 * @sess: whose it is
 * @volume: what it has open, until it is released
 * @export: through which; NULL if it was found under dev_search_path
 * @access: what its grant gives
 * @identity: of the device
 * @diskseq: of the device
 * @told: the description that its client has, or has had news of
 * @closed: why it was closed, or %RNBD_NONE
 * @abandoned: it may have I/O that its client no longer waits for
 * @released: its I/O has ended, and it has let go of the device
 * @node: in the list of open ones
 * @in_volume: in that one's list
 * @in_export: likewise
 * @release: runs when its I/O has ended
 * @dir: the directory of its device in sysfs, while it has its own there
 * @kobj: that directory, and its reference count
 * @rcu: for freeing it
 * @name: as the client gave it
 * @label: the same, safe to print
 */
struct rnbd_handle {
	struct percpu_ref inflight;
	struct rnbd_queue __percpu *queues;
	struct block_device *bdev;
	enum rnbd_mode mode;
	bool extended;
	bool write_through;
	struct file *file;
	struct rnbd_srv_sess *sess;
	struct rnbd_volume *volume;
	struct rnbd_export *export;
	enum rnbd_access access;
	struct rnbd_identity identity;
	u64 diskseq;
	struct rnbd_description told;
	enum rnbd_reason closed;
	bool abandoned;
	bool released;
	struct list_head node;
	struct list_head in_volume;
	struct list_head in_export;
	struct work_struct release;
	struct rnbd_device_dir *dir;
	struct kobject kobj;
	struct rcu_head rcu;
	char name[RNBD_NAME_SIZE];
	char *label;
};

/* What RTRS keeps for us with each request. */
struct rnbd_srv_req {
	struct rtrs_srv_op *op;
	union {
		struct {
			struct llist_node node;
			struct rnbd_handle *handle;
			struct rnbd_queue *queue;
			struct bio_vec bvecs[RTRS_MAX_BLOCKS];
			struct bio bio;
		};
		struct {
			struct work_struct work;
			struct rnbd_srv_sess *sess;
			struct rnbd_message msg;
			void *reply;
		};
	};
};

/* Guards exports, grants, sessions, and the state of handles. Nothing waits for I/O under it. */
extern struct mutex rnbd_srv_mutex;
/* Woken when a handle has been opened or released, or a session is ending. */
extern wait_queue_head_t rnbd_srv_wait;
/* For I/O; for commands; and for the rest, such as the releases that commands wait for. */
extern struct workqueue_struct *rnbd_srv_io_wq, *rnbd_srv_command_wq, *rnbd_srv_wq;
/* Tells this load of the module from others. */
extern u64 rnbd_run_id;
extern char *rnbd_search_path, *rnbd_state_dir;

static inline bool rnbd_handle_writes(const struct rnbd_handle *handle)
{
	return handle->mode != RNBD_MODE_RO;
}

static inline void rnbd_srv_sess_release(struct kref *refs)
{
	struct rnbd_srv_sess *sess = container_of(refs, struct rnbd_srv_sess, refs);

	kfree(sess->label);
	kfree(sess);
}

/* configfs.c */
int rnbd_configfs_init(void);
void rnbd_configfs_exit(void);

/* export.c; all but the first need the mutex */
void rnbd_export_probe(struct work_struct *work);
void rnbd_export_enable(struct rnbd_export *export);
void rnbd_export_disable(struct rnbd_export *export, enum rnbd_reason why);
void rnbd_export_review(struct rnbd_export *export);
struct rnbd_export *rnbd_export_find(const char *name);
enum rnbd_access rnbd_export_access(struct rnbd_export *export, struct rnbd_srv_sess *sess);
void rnbd_exports_list(struct rnbd_srv_sess *sess, const char *after,
		       struct rnbd_wire_listing *listing);
bool rnbd_export_may_yet_grant(struct rnbd_export *export, struct rnbd_srv_sess *sess);
bool rnbd_export_was_withdrawn(struct rnbd_srv_sess *sess, const struct rnbd_open *open);

/* handle.c */
struct rnbd_handle *rnbd_handle_alloc(struct rnbd_srv_sess *sess, const struct rnbd_open *open);
enum rnbd_reason rnbd_handle_start(struct rnbd_handle *handle);
void rnbd_handle_undo(struct rnbd_handle *handle);
void rnbd_handle_describe(struct rnbd_handle *handle, struct rnbd_description *device);
void rnbd_handle_close(struct rnbd_handle *handle, enum rnbd_reason why);
void rnbd_handle_forget(struct rnbd_handle *handle);
void rnbd_handle_add_stats(struct rnbd_handle *handle, struct rnbd_stats *sum);
void rnbd_handles_check_now(void);
void rnbd_handles_exit(void);

/* identity.c */
struct file *rnbd_device_peek(const char *path);
void rnbd_device_close(struct file *file);
int rnbd_identify(struct block_device *bdev, const char *id, struct rnbd_identity *identity);

/* io.c */
void rnbd_queue_run(struct work_struct *work);
int rnbd_srv_io(struct rnbd_srv_sess *sess, struct rtrs_srv_op *op, const struct rnbd_message *msg,
		void *data);

/* ledger.c */
int rnbd_ledger_read(const uuid_t *uuid, struct rnbd_record *record);
int rnbd_ledger_write(const uuid_t *uuid, const struct rnbd_record *record);

/* open.c */
enum rnbd_reason rnbd_srv_open(struct rnbd_srv_sess *sess, const struct rnbd_open *open,
			       struct rnbd_description *device);

/* overlap.c */
enum rnbd_reason rnbd_void_overlaps(struct rnbd_handle *handle, bool returns);

/* session.c */
extern const struct rtrs_srv_ops rnbd_srv_ops;
extern const struct rtrs_srv_options rnbd_srv_options;

/* sysfs.c */
extern const struct attribute_group *rnbd_handle_groups[];
void rnbd_srv_refuse(struct rnbd_srv_sess *sess, struct rnbd_export *export, const char *label,
		     enum rnbd_reason reason, bool repeats);
ssize_t rnbd_refusals_show(const struct rnbd_refusals *refusals, char *page);
int rnbd_stats_show(const struct rnbd_stats *stats, char *page, int at);
int rnbd_handle_publish(struct rnbd_handle *handle);
void rnbd_handle_unpublish(struct rnbd_handle *handle);
int rnbd_srv_sysfs_init(void);
void rnbd_srv_sysfs_exit(void);

/* volume.c */
struct rnbd_volume *rnbd_volume_get(struct rnbd_handle *handle, struct block_device *bdev);
void rnbd_volume_put(struct rnbd_volume *volume);
enum rnbd_reason rnbd_volume_enter(const uuid_t *uuid, struct rnbd_volume **entered);
void rnbd_volume_leave(struct rnbd_volume *volume);
void rnbd_volume_renew(u64 *id);
enum rnbd_reason rnbd_volume_save(struct rnbd_volume *volume);
bool rnbd_volume_awaits_other(struct rnbd_handle *handle);
enum rnbd_reason rnbd_volume_judge(struct rnbd_handle *handle, const struct rnbd_open *open);
enum rnbd_reason rnbd_volume_has_room(struct rnbd_handle *handle, const struct rnbd_open *open);
enum rnbd_reason rnbd_volume_add_writer(struct rnbd_handle *handle, const struct rnbd_open *open);
void rnbd_volume_restore(struct rnbd_volume *volume, const struct rnbd_record *record);
void rnbd_volume_remove_writer(struct rnbd_handle *handle);
void rnbd_volumes_exit(void);

#endif /* RNBD_SERVER_H */

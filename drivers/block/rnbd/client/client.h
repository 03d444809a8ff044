/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The objects of RNBD's client: sessions, and their disks.
 *
 * Locks nest in this order: rnbd_clt_mutex, a session's mutex, a disk's lock.
 */
#ifndef RNBD_CLIENT_H
#define RNBD_CLIENT_H

#include <linux/blk-mq.h>
#include <linux/miscdevice.h>
#include <rdma/rtrs.h>

#include "../wire.h"

#define RNBD_MAX_PATHS		6	/* in one map; add_path takes more */
#define RNBD_MINORS		64
#define RNBD_INLINE_SEGMENTS	2

#define RNBD_MAX_LEGS		8	/* partitions of one disk that are in md arrays */
#define RNBD_SURVEY_INTERVAL	(HZ / 20)

#define RNBD_HOLD_FOR_EVER	(-1)
#define RNBD_HOLD_DEFAULT	INT_MIN

/**
 * struct rnbd_map - what was written to map_device
 * @session: its name
 * @open: the device's name, and the mode; without a name it is a discovery
 * @paths: for a new session
 * @addresses: of those
 * @nr_paths: how many
 * @port: the last that was given
 * @nr_poll_queues: as a number
 * @hold_ms: or %RNBD_HOLD_DEFAULT
 */
struct rnbd_map {
	char session[RNBD_NAME_SIZE];
	struct rnbd_open open;
	struct rtrs_addr paths[RNBD_MAX_PATHS];
	struct sockaddr_storage addresses[RNBD_MAX_PATHS][2];
	unsigned int nr_paths;
	u16 port;
	unsigned int nr_poll_queues;
	int hold_ms;
};

/**
 * struct rnbd_sess - a session
 * @rtrs: the transport's; it is there while the session has a disk
 * @epoch: counts link events, so it is even while the session is up
 * @depth: its permits
 * @node: in the list of sessions
 * @usable: it has been opened, and is not being closed; under rnbd_clt_mutex
 * @polled: it has a disk with poll queues, and so no other
 * @mutex: guards the fields up to @judged. Nothing sleeps under it.
 * @disks: changed under rnbd_clt_mutex too
 * @nr_spares: the permits that its disks keep for themselves
 * @silent_ms: for which the server has answered on no path
 * @closed: the judge has found that its server has closed
 * @judged: the jiffies of the last judgment
 * @judge: watches the disks that are in trouble
 * @has_news: the server wants its disks asked about
 * @admin_permit: kept for commands, or NULL
 * @admin_busy: bit 0 is set while a command has that
 * @greeted: the epoch in which the server has been, or an odd number; under @mutex
 * @extended: that server has the extended messages; likewise
 * @name: as it was given
 * @label: the same, safe to print
 */
struct rnbd_sess {
	struct rtrs_clt_sess *rtrs;
	u32 epoch;
	u32 depth;
	struct list_head node;
	bool usable;
	bool polled;
	struct mutex mutex;	/* see above */
	struct list_head disks;
	unsigned int nr_spares;
	unsigned int silent_ms;
	bool closed;
	unsigned long judged;
	struct delayed_work judge;
	atomic_t has_news;
	struct rtrs_permit *admin_permit;
	unsigned long admin_busy;
	u32 greeted;
	bool extended;
	char name[RNBD_NAME_SIZE];
	char *label;
};

/**
 * enum rnbd_state - what a disk does with I/O
 * @RNBD_NEW: it has none yet
 * @RNBD_OPENED: sends it
 * @RNBD_HOLDING: keeps it, until the server has proved that the disk may go on
 * @RNBD_FAILED: fails it
 */
enum rnbd_state {
	RNBD_NEW,
	RNBD_OPENED,
	RNBD_HOLDING,
	RNBD_FAILED,
};

/* What an administrator can ask of a disk's server. */
enum rnbd_wish {
	RNBD_NO_WISH,
	RNBD_WISH_REMAP,
	RNBD_WISH_ACCEPT,
	RNBD_WISH_SIZE,
};

enum rnbd_count {
	RNBD_HOLDS,
	RNBD_REOPENS,
	RNBD_FAILURES,
	RNBD_RESENT,
	RNBD_FAILED_FAST,
	RNBD_BOUNCES,
	RNBD_NR_COUNTS
};

/**
 * struct rnbd_leg - a disk's place in an md array
 * @array: such as "md0", or empty
 * @member: its name for the disk, or for what is on top of that
 * @redundancy: how many legs the array can lose
 */
struct rnbd_leg {
	char array[DISK_NAME_LEN];
	char member[DISK_NAME_LEN];
	unsigned int redundancy;
};

/**
 * struct rnbd_reserve - pages that a disk keeps while it is swapped to
 * @wanted: it is
 * @opened: the jiffies when the disk was last opened for writing, perhaps by swapon
 * @lock: guards the next two
 * @blocks: of pages, each with its order as its private data
 * @pages: in all
 * @tend: fills it, or empties it
 */
struct rnbd_reserve {
	bool wanted;
	unsigned long opened;
	spinlock_t lock;	/* see above */
	struct list_head blocks;
	unsigned long pages;
	struct delayed_work tend;
};

/**
 * struct rnbd_disk - a server's device, as a disk here
 * @sess: its session, until it has been removed
 * @state: changed by state.c alone
 * @device: as the server last described it
 * @marked: a write has been acknowledged since the last flush was sent
 * @spare: a permit of its own, so that it goes on while others have all the rest; or NULL
 * @spare_busy: bit 0 is set while a request has that
 * @lock: guards the state, and the fields up to @counts
 * @held: requests that wait for the server, or for its buffers
 * @cause: why it holds or has failed
 * @since: the jiffies of the last change of state
 * @handle_epoch: of the session, when the server opened it; odd if the server has not
 * @extended: that server has given a proof
 * @flushes_sent: so far
 * @written_at: @flushes_sent, when the last write was acknowledged, plus one
 * @flushed_at: the number of the latest flush that has succeeded
 * @troubled: it is not open, or its server is silent or has closed
 * @impatient: its trouble has lasted too long for a mirror
 * @expendable: it is used only by arrays that can do without it
 * @stalls_mirror: one could, but it has other users too
 * @legs: where it is in arrays
 * @surveyed: the jiffies when those three were last asked for
 * @verdict_until: the jiffies until which requests may fail because it is @expendable
 * @returning_until: the jiffies until which other legs of its arrays may follow it back
 * @unmapping: it is on its way out
 * @unmap_since: the jiffies when that began, or when its I/O was last given up
 * @may_retry: since the server closed it, the session has reconnected
 * @stale: the server has had news
 * @counts: for the file stats
 * @hold_ms: its own setting, or %RNBD_HOLD_DEFAULT
 * @gd: the block layer's, until it has been removed
 * @tags: of its own, so that no other disk has to be frozen for it
 * @index: the N of rnbdN
 * @nr_poll_queues: as asked for
 * @has_cache: @gd sends flushes
 * @open: the request that opens it
 * @reply: room for the answers to its commands
 * @listings: what a discovery has been told
 * @mend: sends all those, but the first and the last
 * @retry_ms: the last pause between its attempts
 * @ask_mutex: is held by whoever has a wish
 * @wish: for @mend, which clears it
 * @wish_result: 0 or an errno
 * @settle: flushes it when it is idle
 * @settle_ios: its count of writes, when that last looked
 * @announce: sends its uevents
 * @announced: the failures that have had theirs
 * @offline: the last of them said so
 * @survey: looks for its arrays
 * @reserve: memory for its reconnects, if it is swapped to
 * @life: sets it up, and removes it
 * @added: @gd has been added
 * @result: of setting it up; positive until that has ended
 * @removed: 1 when @gd has gone, and 2 when the server has been told
 * @node: in its session's list
 * @refs: for this structure alone
 * @dir: its directory rnbd
 * @link: its name in the directory devices, or NULL
 * @label: the device's name, safe to print
 */
struct rnbd_disk {
	struct rnbd_sess *sess;
	enum rnbd_state state;
	struct rnbd_description device;
	bool marked;
	struct rtrs_permit *spare;
	unsigned long spare_busy;

	spinlock_t lock;	/* see above */
	struct list_head held;
	enum rnbd_reason cause;
	u64 since;
	u32 handle_epoch;
	bool extended;
	u64 flushes_sent;
	u64 written_at;
	u64 flushed_at;
	bool troubled;
	bool impatient;
	bool expendable;
	bool stalls_mirror;
	struct rnbd_leg legs[RNBD_MAX_LEGS];
	unsigned long surveyed;
	unsigned long verdict_until;
	u64 returning_until;
	bool unmapping;
	unsigned long unmap_since;
	bool may_retry;
	bool stale;
	unsigned long counts[RNBD_NR_COUNTS];

	int hold_ms;
	struct gendisk *gd;
	struct blk_mq_tag_set tags;
	u32 index;
	unsigned int nr_poll_queues;
	bool has_cache;
	struct rnbd_open open;
	void *reply;
	struct list_head listings;
	struct delayed_work mend;
	unsigned int retry_ms;
	struct mutex ask_mutex;	/* see above */
	enum rnbd_wish wish;
	int wish_result;
	struct delayed_work settle;
	unsigned long settle_ios;
	struct work_struct announce;
	unsigned long announced;
	bool offline;
	struct work_struct survey;
	struct rnbd_reserve reserve;
	struct work_struct life;
	bool added;
	int result;
	int removed;
	struct list_head node;
	struct kref refs;
	struct kobject dir;
	char *link;
	char *label;
};

/**
 * struct rnbd_req - what goes with each of the block layer's requests
 * @permit: while it is with RTRS, or else NULL
 * @node: in its disk's list, while it is held
 * @sent: the jiffies when it was first queued
 * @flush: its number, if it is one
 * @id: that it was sent with
 * @part: the bytes that were sent, if those were not all; or else 0
 * @in_parts: the server has refused it as too large
 * @rides: how often it has been with a session that was lost
 * @status: its outcome
 * @table: its data
 * @segments: the first entries of that
 */
struct rnbd_req {
	struct rtrs_permit *permit;
	struct list_head node;
	unsigned long sent;
	u64 flush;
	u32 id;
	u32 part;
	bool in_parts;
	u8 rides;
	blk_status_t status;
	struct sg_table table;
	struct scatterlist segments[RNBD_INLINE_SEGMENTS];
};

struct rnbd_listing {
	struct list_head node;
	struct rnbd_wire_listing wire;
};

/* Of a disk's requests that are with RTRS. */
struct rnbd_flight {
	unsigned int count;
	unsigned long oldest;
	bool fail_fast;
};

/* Guards the sessions, and which disks each has. */
extern struct mutex rnbd_clt_mutex;
/* Woken when a session or a disk has come or gone, and when a wish has been seen to. */
extern wait_queue_head_t rnbd_clt_wait;
/* Every disk, by its index. One is only freed after it has left. */
extern struct xarray rnbd_disks;
/* All but the last go on under memory pressure. The first two never wait for a server. */
extern struct workqueue_struct *rnbd_judge_wq, *rnbd_survey_wq, *rnbd_mend_wq, *rnbd_clt_wq;
extern int rnbd_major, rnbd_hold_timeout_ms;
extern bool rnbd_rebooting;

static inline bool rnbd_epoch_is_up(u32 epoch)
{
	return !(epoch & 1);
}

/* A discovery is a disk without a name. It is never opened, and goes when it has its answer. */
static inline bool rnbd_is_discovery(const struct rnbd_disk *disk)
{
	return !*disk->open.name;
}

static inline int rnbd_hold_ms(const struct rnbd_disk *disk)
{
	int own = READ_ONCE(disk->hold_ms);

	return own == RNBD_HOLD_DEFAULT ? READ_ONCE(rnbd_hold_timeout_ms) : own;
}

/* The caller holds the lock. */
static inline bool rnbd_is_unflushed(const struct rnbd_disk *disk)
{
	return disk->written_at > disk->flushed_at;
}

/* md may have lost another leg since an older survey. The caller holds the disk's lock. */
static inline bool rnbd_mirror_goes_on(const struct rnbd_disk *disk)
{
	return disk->expendable && time_is_after_jiffies(disk->verdict_until);
}

/* Readahead has these flags too, but is better held than logged as an error. */
static inline bool rnbd_fails_fast(const struct request *rq)
{
	return rq->cmd_flags & (REQ_FAILFAST_DEV | REQ_FAILFAST_TRANSPORT) &&
	       !(rq->cmd_flags & REQ_RAHEAD);
}

static inline void rnbd_judge_soon(struct rnbd_sess *sess)
{
	mod_delayed_work(rnbd_judge_wq, &sess->judge, 0);
}

/* call.c */
enum rnbd_reason rnbd_call_open(struct rnbd_disk *disk, u32 epoch, struct rnbd_description *device);
enum rnbd_reason rnbd_call_query(struct rnbd_disk *disk, struct rnbd_description *device);
enum rnbd_reason rnbd_call_list(struct rnbd_disk *disk, u32 epoch, const char *after);
void rnbd_call_close(struct rnbd_disk *disk);
enum rnbd_reason rnbd_greet(struct rnbd_disk *disk, u32 epoch, bool *extended);

/* discover.c */
extern struct miscdevice rnbd_discover_device;

/* disk.c */
struct rnbd_disk *rnbd_disk_map(const struct rnbd_map *map);
int rnbd_disk_unmap(struct rnbd_disk *disk, bool force);
int rnbd_disk_await_removal(struct rnbd_disk *disk);
void rnbd_disk_put(struct rnbd_disk *disk);

/* io.c */
extern const struct blk_mq_ops rnbd_mq_ops;
struct rnbd_flight rnbd_flight_of(struct rnbd_disk *disk);
void rnbd_settle_later(struct rnbd_disk *disk);
void rnbd_flush_if_needed(struct rnbd_disk *disk);
void rnbd_settle(struct work_struct *work);

/* judge.c */
void rnbd_judge(struct rnbd_sess *sess);
void rnbd_judge_work(struct work_struct *work);

/* limits.c */
enum rnbd_reason rnbd_limits_set(struct rnbd_disk *disk, const struct rnbd_description *device);

/* list.c */
int rnbd_list(struct rnbd_disk *disk);
void rnbd_listings_free(struct rnbd_disk *disk);

/* map.c */
int rnbd_hold_parse(const char *text, int *ms);
int rnbd_map_parse(struct rnbd_map *map, const char *text);
int rnbd_discovery_parse(struct rnbd_map *map, const char *text);

/* mirror.c */
void rnbd_survey(struct work_struct *work);

/* reopen.c */
enum rnbd_reason rnbd_first_open(struct rnbd_disk *disk);
void rnbd_mend(struct work_struct *work);
int rnbd_disk_ask(struct rnbd_disk *disk, enum rnbd_wish wish);

/* reserve.c */
void rnbd_reserve_init(struct rnbd_reserve *reserve);
void rnbd_reserve_opened(struct rnbd_reserve *reserve);
void rnbd_reserve_want(struct rnbd_reserve *reserve, bool wanted);
bool rnbd_reserve_feed(struct rnbd_reserve *reserve);
void rnbd_reserve_exit(struct rnbd_reserve *reserve);

/* session.c */
int rnbd_sess_join(struct rnbd_disk *disk, const struct rnbd_map *map);
void rnbd_sess_leave(struct rnbd_disk *disk);
void rnbd_sessions_judge(void);
void rnbd_sessions_await_end(void);

/* state.c; the first five functions need the disk's lock */
extern const char * const rnbd_state_names[];
void rnbd_mend_soon(struct rnbd_disk *disk);
void rnbd_disk_returned(struct rnbd_disk *disk);
void rnbd_disk_go_on(struct rnbd_disk *disk);
void rnbd_disk_fail(struct rnbd_disk *disk, enum rnbd_reason cause);
void rnbd_disk_lose(struct rnbd_disk *disk, enum rnbd_reason cause);
void rnbd_disk_unlock(struct rnbd_disk *disk, unsigned long flags, unsigned int most);
void rnbd_announce(struct work_struct *work);

/* sysfs.c */
extern const struct attribute_group *rnbd_disk_groups[];
int rnbd_disk_publish(struct rnbd_disk *disk);
void rnbd_disk_unpublish(struct rnbd_disk *disk);
int rnbd_clt_sysfs_init(void);
void rnbd_clt_sysfs_exit(void);

#endif /* RNBD_CLIENT_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* A session: one client's relationship with one server, seen from either end. */
#ifndef RTRS_CORE_SESSION_H
#define RTRS_CORE_SESSION_H

#include <linux/device.h>
#include <linux/uuid.h>

#include "diag/debug.h"
#include "limits.h"
#include "link.h"
#include "protocol.h"
#include "state.h"

#define RTRS_SESSION_LOST	"the session lost its last path meanwhile"
#define RTRS_LAST_PATH_LOST	rtrs_because(RTRS_REASON_SESSION_LOST, RTRS_SESSION_LOST)

struct rtrs_drop;
struct rtrs_conn;
struct rtrs_path;
struct rtrs_sess;

/**
 * struct rtrs_side - what the client or the server adds to the core
 * @name: "client" or "server"
 * @peer: the other of those
 * @first_state: of its sessions
 * @owner: its module
 * @class: holds its sessions
 * @sess_groups: a session's files
 * @settings: those of them that are a &struct rtrs_setting
 * @path_group: a path's own files
 * @stats_group: a path's own files in stats/
 * @state_changed: a path has left state @old. Called under the session's lock.
 * @expired: a session has waited to resume for as long as it may. Called under its lock.
 * @link_event: something has happened to the path's link. Any context.
 * @notice: the peer has sent one. Called under the lock of a connection, and
 *	also while the path drains.
 * @pinged: optional; the heartbeat is waiting for an answer
 * @map_again: optional; a connection may get the DMA mappings that it has lacked
 * @conn_lost: a connection has ended that its path can do without. Called under the
 *	session's lock.
 * @stopping: optional; a path's teardown begins
 * @drained: the path's queue pairs are idle and will stay so. Take back its
 *	requests, and free what is on its device.
 * @down: the path has no connections any more. The core does not touch it after
 *	this.
 * @oldest: returns the age of the session's oldest request, in jiffies
 */
struct rtrs_side {
	const char *name;
	const char *peer;
	enum rtrs_sess_state first_state;
	struct module *owner;
	struct class *class;
	const struct attribute_group **sess_groups;
	const struct attribute_group *settings;
	const struct attribute_group *path_group;
	const struct attribute_group *stats_group;
	void (*state_changed)(struct rtrs_path *path, enum rtrs_state old);
	void (*expired)(struct rtrs_sess *sess, const struct rtrs_drop *why);
	void (*link_event)(struct rtrs_path *path, enum rtrs_link_event event);
	void (*notice)(struct rtrs_path *path, const struct rtrs_notice *notice);
	void (*pinged)(struct rtrs_path *path);
	void (*map_again)(struct rtrs_conn *conn);
	void (*conn_lost)(struct rtrs_conn *conn, const struct rtrs_drop *why);
	void (*stopping)(struct rtrs_path *path);
	void (*drained)(struct rtrs_path *path);
	void (*down)(struct rtrs_path *path);
	unsigned long (*oldest)(struct rtrs_sess *sess);
};

/**
 * struct rtrs_sess - the first member of either side's session
 * @side: which side this is
 * @paths: oldest first. Changed under @lock, read under it or under RCU.
 * @nr_up: how many of them are up
 * @nr_paths: how many there are
 * @protocol: that of every path which is up
 * @state: changed by rtrs_sess_handle() alone
 * @expiry: the timer of a wait to resume
 * @resume_since: the jiffies when that wait began
 * @resume_timeout_ms: how long that wait lasts; the client chooses it
 * @heartbeat_timeout_ms: the silence that costs any path its life
 * @has_news: a server's user has had some, so every notice says so
 * @own_settings: a bit for each setting that does not follow its parameter; under @lock
 * @follower: in the list of sessions that parameters reach, while it is published
 * @id: tells it from other sessions of the same name, in traces
 * @lock: guards the list, its own state and those of its paths.
 *	It nests inside a connection's lock; I/O does not take it.
 * @mutex: serialises changes to its sysfs directories
 * @uuid: names it on the wire
 * @name: as its user gave it
 * @label: @name, safe to print
 * @who: names it in the log and the trace, where no path is concerned
 * @hostname: the peer's, or empty if it gave none; under @lock
 * @uevents: those not yet sent
 * @uevent_work: sends them
 * @dev: its directory and its reference count
 * @paths_dir: the directory "paths"; NULL unless the session is published
 */
struct rtrs_sess {
	const struct rtrs_side *side;
	struct list_head paths;
	unsigned int nr_up;
	unsigned int nr_paths;
	u8 protocol;
	enum rtrs_sess_state state;
	struct delayed_work expiry;
	unsigned long resume_since;
	int resume_timeout_ms;
	int heartbeat_timeout_ms;
	bool has_news;
	u32 own_settings;
	struct list_head follower;
	u32 id;
	spinlock_t lock;	/* see above */
	struct mutex mutex;	/* see above */
	uuid_t uuid;
	char name[RTRS_NAME_SIZE];
	char *label;
	struct rtrs_ident who;
	char hostname[RTRS_HOSTNAME_SIZE];
	struct llist_head uevents;
	struct work_struct uevent_work;
	struct device dev;
	struct kobject *paths_dir;
};

void rtrs_sess_init(struct rtrs_sess *sess, const struct rtrs_side *side);
int rtrs_sess_set_name(struct rtrs_sess *sess, const char *name);
bool rtrs_sess_set_hostname(struct rtrs_sess *sess, const char *hostname);
int rtrs_sess_publish(struct rtrs_sess *sess);
void rtrs_sess_unpublish(struct rtrs_sess *sess);
bool rtrs_sess_handle(struct rtrs_sess *sess, enum rtrs_sess_event event,
		      const struct rtrs_drop *why);
bool rtrs_sess_has_path_in(struct rtrs_sess *sess, unsigned int states);

/* A timer may be late by an eighth, so a deadline is approached in steps that fall short. */
static inline unsigned long rtrs_timer_step(unsigned long left)
{
	return left - left / 8;
}

static inline struct rtrs_sess *rtrs_dev_sess(struct device *dev)
{
	return container_of(dev, struct rtrs_sess, dev);
}

/* Returns whether its state is one of a set. */
static inline bool rtrs_sess_in(const struct rtrs_sess *sess, unsigned int states)
{
	/* Pairs with rtrs_sess_handle(): whoever sees it alive sees what its epoch began with. */
	return BIT(smp_load_acquire(&sess->state)) & states;
}

#define rtrs_sess_is(sess, state)	rtrs_sess_in(sess, BIT(RTRS_SESS_##state))
#define rtrs_sess_is_alive(sess)	rtrs_sess_in(sess, RTRS_ALIVE)
#define rtrs_sess_has(sess, trait)	rtrs_protocol_has((sess)->protocol, trait)

/* Returns whether it would wait, if it lost its last path. */
static inline bool rtrs_sess_can_resume(const struct rtrs_sess *sess)
{
	return rtrs_sess_has(sess, RTRS_RESUMES) && READ_ONCE(sess->resume_timeout_ms);
}

/* The last put frees the side's whole structure. */
static inline void rtrs_sess_put(struct rtrs_sess *sess)
{
	put_device(&sess->dev);
}

#endif /* RTRS_CORE_SESSION_H */

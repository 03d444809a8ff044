// SPDX-License-Identifier: GPL-2.0
/*
 * Sessions. The first map opens one, and the last unmap closes it.
 *
 * A stuck disk keeps the permits that it has. So a disk's queue is only half as deep as the
 * session's, each disk keeps one permit for itself, and the session keeps one for commands.
 */
#include "../text.h"
#include "client.h"

#define RNBD_RECONNECT_DELAY_SEC	30
#define RNBD_RECONNECT_FOR_EVER		(-1)

static LIST_HEAD(rnbd_sessions);

/* Counts the changes that a map may be waiting for; under rnbd_clt_mutex. */
static unsigned int rnbd_changes;

static void rnbd_changed(void)
{
	WRITE_ONCE(rnbd_changes, rnbd_changes + 1);
	wake_up_all(&rnbd_clt_wait);
}

static void rnbd_sess_hint(void *priv, enum rtrs_clt_hint why)
{
	struct rnbd_sess *sess = priv;

	if (why == RTRS_CLT_HINT_NEWS)
		atomic_set(&sess->has_news, 1);
	rnbd_judge_soon(sess);
}

/* The server has forgotten the disks, or may be asked for them again. */
static void rnbd_sess_link_event(void *priv, enum rtrs_clt_link_ev event)
{
	struct rnbd_sess *sess = priv;
	struct rnbd_disk *disk;
	unsigned long flags;

	guard(mutex)(&sess->mutex);
	WRITE_ONCE(sess->epoch, sess->epoch + 1);
	list_for_each_entry(disk, &sess->disks, node) {
		spin_lock_irqsave(&disk->lock, flags);
		if (event == RTRS_CLT_LINK_EV_DISCONNECTED) {
			rnbd_disk_lose(disk, RNBD_OUTAGE);
		} else {
			disk->may_retry = true;
			rnbd_mend_soon(disk);
		}
		rnbd_disk_unlock(disk, flags, 0);
	}
	rnbd_judge(sess);
}

static struct rnbd_sess *rnbd_sess_alloc(const char *name)
{
	struct rnbd_sess *sess = kzalloc_obj(*sess);

	if (!sess)
		return NULL;
	sess->label = rnbd_escape(name);
	if (!sess->label) {
		kfree(sess);
		return NULL;
	}
	strscpy(sess->name, name, sizeof(sess->name));
	sess->greeted = 1;
	mutex_init(&sess->mutex);
	INIT_LIST_HEAD(&sess->disks);
	INIT_DELAYED_WORK(&sess->judge, rnbd_judge_work);
	return sess;
}

/* It has no disk, and is not usable. Its name stays taken until RTRS has freed it too. */
static void rnbd_sess_close(struct rnbd_sess *sess)
{
	if (sess->admin_permit)
		rtrs_clt_put_permit(sess->rtrs, sess->admin_permit);
	if (sess->rtrs)
		rtrs_clt_close(sess->rtrs);
	scoped_guard(mutex, &rnbd_clt_mutex) {
		list_del(&sess->node);
		rnbd_changed();
	}
	cancel_delayed_work_sync(&sess->judge);
	mutex_destroy(&sess->mutex);
	kfree(sess->label);
	kfree(sess);
}

static int rnbd_sess_connect(struct rnbd_sess *sess, const struct rnbd_map *map)
{
	struct rtrs_clt_ops ops = { sess, rnbd_sess_link_event };
	struct rtrs_clt_sess *rtrs;
	struct rtrs_attrs attrs;

	rtrs = rtrs_clt_open(&ops, sess->name, map->paths, map->nr_paths, map->port, 0,
			     RNBD_RECONNECT_DELAY_SEC, RNBD_RECONNECT_FOR_EVER,
			     map->nr_poll_queues);
	if (IS_ERR(rtrs))
		return PTR_ERR(rtrs);
	sess->rtrs = rtrs;
	if (rtrs_clt_query(rtrs, &attrs))
		return -ECONNABORTED;

	sess->depth = attrs.queue_depth;
	sess->polled = map->nr_poll_queues;
	if (sess->depth >= 4)
		sess->admin_permit = rtrs_clt_get_permit(rtrs, RTRS_ADMIN_CON, RTRS_PERMIT_NOWAIT);
	rtrs_clt_observe(rtrs, rnbd_sess_hint);
	return 0;
}

/* One permit is left for the disks that have no spare, beside those of a stuck disk. */
static void rnbd_sess_add(struct rnbd_sess *sess, struct rnbd_disk *disk)
{
	guard(mutex)(&sess->mutex);
	if (sess->nr_spares + 2 < sess->depth / 2)
		disk->spare = rtrs_clt_get_permit(sess->rtrs, RTRS_IO_CON, RTRS_PERMIT_NOWAIT);
	sess->nr_spares += !!disk->spare;
	disk->sess = sess;
	list_add_tail(&disk->node, &sess->disks);
}

static int rnbd_sess_refuse(const char *label, int err, const char *why)
{
	pr_err("rnbd: client %s: map_device: refused: %s\n", label, why);
	return err;
}

/* Returns -EAGAIN if the session, or a disk of that name, is coming or going. */
static int rnbd_sess_share(struct rnbd_sess *sess, struct rnbd_disk *disk)
{
	struct rnbd_disk *other;
	bool staying = false;

	if (!sess->usable)
		return -EAGAIN;
	list_for_each_entry(other, &sess->disks, node) {
		bool going = READ_ONCE(other->unmapping);

		if (!rnbd_is_discovery(disk) && !strcmp(other->open.name, disk->open.name))
			return going ? -EAGAIN :
			       rnbd_sess_refuse(sess->label, -EEXIST, "it has that disk already");
		staying |= !going;
	}
	if (!staying)
		return -EAGAIN;
	if ((sess->polled && !rnbd_is_discovery(disk)) || disk->nr_poll_queues)
		return rnbd_sess_refuse(sess->label, -EINVAL,
					"a disk with poll queues needs a session of its own");
	rnbd_sess_add(sess, disk);
	return 0;
}

/* As rnbd_sess_share(), or else it makes a session that the caller must connect. */
static int rnbd_sess_try_join(struct rnbd_disk *disk, const struct rnbd_map *map,
			      struct rnbd_sess **made)
{
	struct rnbd_sess *sess;

	guard(mutex)(&rnbd_clt_mutex);
	list_for_each_entry(sess, &rnbd_sessions, node)
		if (!strcmp(sess->name, map->session))
			return rnbd_sess_share(sess, disk);
	if (!map->nr_paths)
		return rnbd_sess_refuse("-", -ENXIO, "a new session needs a path=");
	*made = rnbd_sess_alloc(map->session);
	if (!*made)
		return -ENOMEM;
	list_add_tail(&(*made)->node, &rnbd_sessions);
	return 0;
}

/* Puts a new disk in its session, which is opened if need be. Sleeps, interruptibly. */
int rnbd_sess_join(struct rnbd_disk *disk, const struct rnbd_map *map)
{
	struct rnbd_sess *made = NULL;
	unsigned int seen;
	int err;

	do {
		seen = READ_ONCE(rnbd_changes);
		err = rnbd_sess_try_join(disk, map, &made);
	} while (err == -EAGAIN &&
		 !(err = wait_event_interruptible(rnbd_clt_wait, READ_ONCE(rnbd_changes) != seen)));
	if (!made)
		return err;

	err = rnbd_sess_connect(made, map);
	if (err) {
		rnbd_sess_close(made);
		return err;
	}
	guard(mutex)(&rnbd_clt_mutex);
	rnbd_sess_add(made, disk);
	made->usable = true;
	rnbd_changed();
	return 0;
}

/* The disk has no request and no command any more. */
void rnbd_sess_leave(struct rnbd_disk *disk)
{
	struct rnbd_sess *sess = disk->sess;
	bool last;

	if (disk->spare)
		rtrs_clt_put_permit(sess->rtrs, disk->spare);
	scoped_guard(mutex, &rnbd_clt_mutex) {
		guard(mutex)(&sess->mutex);
		sess->nr_spares -= !!disk->spare;
		list_del(&disk->node);
		last = list_empty(&sess->disks);
		sess->usable = !last;
		rnbd_judge_soon(sess);
		rnbd_changed();
	}
	if (last)
		rnbd_sess_close(sess);
}

/* Something has changed that concerns every disk. */
void rnbd_sessions_judge(void)
{
	struct rnbd_sess *sess;

	guard(mutex)(&rnbd_clt_mutex);
	list_for_each_entry(sess, &rnbd_sessions, node)
		rnbd_judge_soon(sess);
}

void rnbd_sessions_await_end(void)
{
	wait_event_idle(rnbd_clt_wait, list_empty_careful(&rnbd_sessions));
}

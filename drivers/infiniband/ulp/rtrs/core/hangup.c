// SPDX-License-Identifier: GPL-2.0
/*
 * Telling a peer of a disconnect, after the connection is gone.
 *
 * A teardown does not wait for the peer, and when a link has failed its one
 * disconnect request is lost. The peer would then keep the path until its
 * heartbeat timed out: a client would send into it, and mainline's server would
 * refuse the path's reconnect. So the bare CM identity stays here until the peer
 * has answered, and the CM repeats the request meanwhile.
 *
 * While our own link is down the request is not sent at all. It would only use
 * up the CM's retries, and soft-RoCE does not survive sending it. Nor does that
 * survive a message from an address that has gone, and destroying the identity would
 * send one. Such an identity stays here for as long as its device.
 */
#include <linux/slab.h>
#include <rdma/rdma_cm.h>

#include "link.h"

/* Beyond this many, peers get one request and are left to their timeouts. */
#define RTRS_MAX_HANGUPS	8192
/* The CM gives up sooner, and says so, unless it had no memory for the request. */
#define RTRS_HANGUP_TIMEOUT	(90 * HZ)
#define RTRS_HANGUP_INTERVAL	(5 * HZ)

/**
 * struct rtrs_hangup - an identity without a queue pair
 * @arrival: in the list of new ones
 * @node: in the work's own list
 * @id: the identity
 * @deadline: in jiffies, once @told
 * @told: the CM has been asked to disconnect
 * @over: the peer has answered, or the CM has given up
 * @removed: the device is going
 */
struct rtrs_hangup {
	struct llist_node arrival;
	struct list_head node;
	struct rdma_cm_id *id;
	unsigned long deadline;
	bool told;
	bool over;
	bool removed;
};

static void rtrs_hangups_run(struct work_struct *work);

static DECLARE_DELAYED_WORK(rtrs_hangups_work, rtrs_hangups_run);
static LLIST_HEAD(rtrs_new_hangups);
static LIST_HEAD(rtrs_hangups);
static atomic_t rtrs_nr_hangups;
static bool rtrs_hangups_ending;

/* Any context. */
void rtrs_hangups_kick(void)
{
	if (atomic_read(&rtrs_nr_hangups))
		mod_delayed_work(system_dfl_wq, &rtrs_hangups_work, 0);
}

static int rtrs_hangup_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rtrs_hangup *hangup = id->context;

	/* A peer that went before it had heard of the connection answers with a reject. */
	if (event->event == RDMA_CM_EVENT_DISCONNECTED || event->event == RDMA_CM_EVENT_REJECTED)
		WRITE_ONCE(hangup->over, true);
	else if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		WRITE_ONCE(hangup->removed, true);
	else
		return 0;
	rtrs_hangups_kick();
	return 0;
}

/* Takes over an identity, if it can. The caller holds its handler's lock. */
bool rtrs_hangup_adopt(struct rdma_cm_id *id)
{
	struct rtrs_hangup *hangup = kzalloc_obj(*hangup, GFP_NOWAIT | __GFP_NOWARN);

	if (!hangup || !atomic_add_unless(&rtrs_nr_hangups, 1, RTRS_MAX_HANGUPS)) {
		kfree(hangup);
		return false;
	}
	hangup->id = id;
	id->context = hangup;
	id->event_handler = rtrs_hangup_handler;
	llist_add(&hangup->arrival, &rtrs_new_hangups);
	rtrs_hangups_kick();
	return true;
}

static void rtrs_hangup_free(struct rtrs_hangup *hangup)
{
	rdma_destroy_id(hangup->id);
	list_del(&hangup->node);
	kfree(hangup);
	atomic_dec(&rtrs_nr_hangups);
}

/* Returns whether it is done with. */
static bool rtrs_hangup_advance(struct rtrs_hangup *hangup)
{
	if (READ_ONCE(hangup->removed) || READ_ONCE(rtrs_hangups_ending))
		return true;
	if (!hangup->told && rtrs_link_is_mute(hangup->id))
		return false;
	if (READ_ONCE(hangup->over) || (hangup->told && time_after(jiffies, hangup->deadline)))
		return true;

	if (!hangup->told && !rtrs_link_is_down(hangup->id)) {
		hangup->told = true;
		hangup->deadline = jiffies + RTRS_HANGUP_TIMEOUT;
		rdma_disconnect(hangup->id);
	}
	return false;
}

static void rtrs_hangups_run(struct work_struct *work)
{
	struct rtrs_hangup *hangup, *next;

	llist_for_each_entry(hangup, llist_del_all(&rtrs_new_hangups), arrival)
		list_add_tail(&hangup->node, &rtrs_hangups);

	list_for_each_entry_safe(hangup, next, &rtrs_hangups, node)
		if (rtrs_hangup_advance(hangup))
			rtrs_hangup_free(hangup);
	if (!list_empty(&rtrs_hangups))
		queue_delayed_work(system_dfl_wq, &rtrs_hangups_work, RTRS_HANGUP_INTERVAL);
}

/* No path is left, and no link event can come. */
void rtrs_hangups_exit(void)
{
	WRITE_ONCE(rtrs_hangups_ending, true);
	rtrs_hangups_kick();
	flush_delayed_work(&rtrs_hangups_work);
	cancel_delayed_work_sync(&rtrs_hangups_work);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Uevents for the changes of a path's state.
 *
 * States change under a spinlock, so each change is noted there and sent later,
 * in order. The session's device sends it, since udev knows only devices, and a
 * server's path has lost its directory by then.
 */
#include <linux/slab.h>

#include "path.h"

struct rtrs_uevent {
	struct llist_node node;
	char path[sizeof("RTRS_PATH=") + RTRS_PATH_NAME_SIZE];
	char state[48];
	char detail[48];
	char reason[48];
};

void rtrs_uevents_send(struct work_struct *work)
{
	struct rtrs_sess *sess = container_of(work, struct rtrs_sess, uevent_work);
	struct llist_node *oldest = llist_reverse_order(llist_del_all(&sess->uevents));
	struct rtrs_uevent *event, *next;

	llist_for_each_entry_safe(event, next, oldest, node) {
		char *env[5] = { event->path, event->state, event->detail };

		if (*event->reason)
			env[3] = event->reason;
		kobject_uevent_env(&sess->dev.kobj, KOBJ_CHANGE, env);
		kfree(event);
	}
}

/* Reports the present state of a published path. The caller holds the session's lock. */
void rtrs_path_uevent(struct rtrs_path *path, const char *state)
{
	struct rtrs_uevent *event = kzalloc_obj(*event, GFP_ATOMIC | __GFP_NOWARN);
	bool up = path->state == RTRS_PATH_UP;

	if (!event)
		return;

	rtrs_path_name(path, event->path + strscpy(event->path, "RTRS_PATH=", sizeof(event->path)));
	snprintf(event->state, sizeof(event->state), "RTRS_STATE=%sconnected", up ? "" : "dis");
	snprintf(event->detail, sizeof(event->detail), "RTRS_DETAILED_STATE=%s", state);
	if (!up)
		snprintf(event->reason, sizeof(event->reason), "RTRS_REASON=%s",
			 rtrs_reason_name(path->drop.reason));

	llist_add(&event->node, &path->sess->uevents);
	queue_work(system_dfl_wq, &path->sess->uevent_work);
}

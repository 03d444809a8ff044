// SPDX-License-Identifier: GPL-2.0
/* How a path joins its session, and what it must agree on with the others. */
#include "session.h"

int rtrs_clt_sess_link(struct rtrs_clt_sess *sess, struct rtrs_clt_path *path)
{
	int err = 0;

	spin_lock_irq(&sess->core.lock);
	if (sess->closing) {
		err = -ECONNABORTED;
	} else if (sess->core.nr_paths >= RTRS_MAX_PATHS) {
		/* What a server answers to one too many. */
		err = rtrs_reason_errno(RTRS_REASON_TOO_MANY_PATHS);
	} else {
		path->order = ++sess->last_order;
		rtrs_path_link(&path->core);
	}
	spin_unlock_irq(&sess->core.lock);

	if (err)
		pr_err("rtrs: %s: no path can be added: %s\n", sess->core.label,
		       err == -ECONNABORTED ? "the session is closing" : "it has 128 already");
	return err;
}

/* Returns whether an epoch is under way or may begin. @path then belongs to it. */
bool rtrs_clt_sess_ready_for(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	bool ready;

	spin_lock_irq(&sess->core.lock);
	ready = rtrs_sess_is_alive(&sess->core) || (!sess->nr_live && sess->link != RTRS_LINK_UP);
	path->epoch = sess->epoch;
	spin_unlock_irq(&sess->core.lock);
	return ready;
}

static void rtrs_clt_lower(u32 *limit, u32 value)
{
	WRITE_ONCE(*limit, min(*limit, value));
}

/* Takes in the terms on which the server accepted @path. On failure the path is dropped. */
int rtrs_clt_sess_adopt_terms(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	struct rtrs_clt_limits *limits = &sess->limits;
	int err = 0;

	mutex_lock(&sess->core.mutex);
	if (!sess->permits.depth && rtrs_permits_init(&sess->permits, path->terms.queue_depth)) {
		err = rtrs_path_lacks(&path->core, -ENOMEM, "the permits");
	} else if (sess->permits.depth != path->terms.queue_depth) {
		/* The user has sized its queues by the old depth, so retrying will not help. */
		rtrs_path_close(&path->core, RTRS_REASON_PARAMETER_MISMATCH,
				"the server's queue depth is not the session's");
		err = -ECONNRESET;
	} else {
		rtrs_clt_lower(&limits->max_io_size, path->terms.max_io_size);
		rtrs_clt_lower(&limits->max_hdr_size, path->terms.max_hdr_size);
		rtrs_clt_lower(&limits->chunk_size, rtrs_clt_chunk_size(path));
		/* Data that begins inside a page takes one more. */
		rtrs_clt_lower(&limits->max_segments,
			       path->core.port->dev->ib->attrs.max_fast_reg_page_list_len - 1);
	}
	mutex_unlock(&sess->core.mutex);
	return err;
}

static enum rtrs_reason rtrs_clt_sess_join_locked(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);

	if (path->epoch != sess->epoch)
		return RTRS_REASON_SUPERSEDED;

	if (!rtrs_sess_is_alive(&sess->core)) {
		sess->core.protocol = path->terms.protocol;
		sess->instance = path->instance;
	}
	if (path->terms.protocol != sess->core.protocol)
		return RTRS_REASON_PROTOCOL_MISMATCH;
	/* Another instance has other slots, and would run a resent request again. */
	if (path->instance != sess->instance)
		return RTRS_REASON_SESSION_LOST;

	return rtrs_path_set_state(&path->core, RTRS_PATH_UP) ? RTRS_REASON_NONE :
								RTRS_REASON_CLOSED;
}

/* Brings @path up, if it has reached what the others have. On failure the path is dropped. */
int rtrs_clt_sess_join(struct rtrs_clt_path *path)
{
	enum rtrs_reason reason;

	spin_lock_irq(&path->core.sess->lock);
	reason = rtrs_clt_sess_join_locked(path);
	spin_unlock_irq(&path->core.sess->lock);
	if (reason == RTRS_REASON_NONE)
		return 0;

	rtrs_path_fail(&path->core, reason, -ECONNABORTED, "%s",
		       reason == RTRS_REASON_SUPERSEDED ?
		       "the session lost its last path meanwhile" :
		       "it has reached another session than the other paths had");
	if (reason == RTRS_REASON_SESSION_LOST)
		rtrs_clt_resume_refused(path);
	return -ECONNABORTED;
}

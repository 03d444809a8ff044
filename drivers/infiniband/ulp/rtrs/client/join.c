// SPDX-License-Identifier: GPL-2.0
/* How a path joins its session, and what it must agree on with the others. */
#include "session.h"

/* Gives the session a new path, and begins its first attempt. */
int rtrs_clt_sess_enlist(struct rtrs_clt_sess *sess, struct rtrs_clt_path *path)
{
	int err = 0;

	spin_lock_irq(&sess->core.lock);
	if (rtrs_sess_is(&sess->core, CLOSED)) {
		err = -ECONNABORTED;
	} else if (sess->core.nr_paths >= RTRS_MAX_PATHS) {
		/* What a server answers to one too many. */
		err = rtrs_reason_errno(RTRS_REASON_TOO_MANY_PATHS);
	} else {
		path->order = ++sess->last_order;
		rtrs_path_enlist(&path->core);
		rtrs_path_begin(&path->core);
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
	ready = sess->core.nr_up || rtrs_sess_next(sess->core.state, RTRS_ON_PATH_UP);
	path->epoch = sess->epoch;
	path->sess_uuid = sess->core.uuid;
	spin_unlock_irq(&sess->core.lock);
	return ready;
}

/* The first path of an epoch sets its terms, which may differ from the last epoch's. */
static int rtrs_clt_sess_adopt_terms(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	struct rtrs_clt_limits *limits = &sess->limits;
	u32 chunk_size = rtrs_clt_chunk_size(path);

	if ((!sess->permits.depth && rtrs_permits_init(&sess->permits, path->terms.queue_depth)) ||
	    rtrs_clt_slots_resize(sess, path->terms.queue_depth))
		return rtrs_path_lacks(&path->core, -ENOMEM, "the permits");

	if (chunk_size < min_t(u32, sess->promised_chunk_size, RTRS_CM_MAX_CHUNK))
		pr_warn("rtrs: client %s: the server now takes only %u bytes in a request; lower max_sectors_kb of its disks, or map them again\n",
			sess->core.label, path->terms.max_io_size);
	WRITE_ONCE(sess->promised_chunk_size, max(sess->promised_chunk_size, chunk_size));
	WRITE_ONCE(limits->max_io_size, path->terms.max_io_size);
	WRITE_ONCE(limits->max_hdr_size, min_t(u32, path->terms.max_hdr_size, RTRS_MAX_HDR_SIZE));
	WRITE_ONCE(limits->chunk_size, chunk_size);
	return 0;
}

/* A further path must be able to take any request of the others. */
static bool rtrs_clt_terms_suffice(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);

	return path->nr_mrs >= rtrs_clt_sess_depth(sess) &&
	       path->terms.max_hdr_size >= sess->limits.max_hdr_size &&
	       rtrs_clt_chunk_size(path) >= sess->limits.chunk_size;
}

static bool rtrs_clt_begins_epoch(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	bool begins;

	spin_lock_irq(&sess->core.lock);
	begins = path->epoch == sess->epoch && !rtrs_sess_is_alive(&sess->core);
	spin_unlock_irq(&sess->core.lock);
	return begins;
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
	if (!rtrs_clt_terms_suffice(path))
		return RTRS_REASON_PARAMETER_MISMATCH;

	/* Data that begins inside a page takes one more. */
	WRITE_ONCE(sess->limits.max_segments,
		   min(sess->limits.max_segments,
		       path->core.port->dev->ib->attrs.max_fast_reg_page_list_len - 1));
	sess->limits.narrow |= !rtrs_wide_suits(path->core.port->dev->ib);
	WRITE_ONCE(sess->limits.large, path->terms.large && !sess->limits.narrow &&
		   rtrs_protocol_has(path->terms.protocol, RTRS_LARGE_REQUESTS));
	return rtrs_path_set_state(&path->core, RTRS_PATH_UP) ? RTRS_REASON_NONE :
								RTRS_REASON_CLOSED;
}

static const char *rtrs_clt_join_detail(enum rtrs_reason reason)
{
	if (reason == RTRS_REASON_SUPERSEDED)
		return RTRS_SESSION_LOST;
	if (reason == RTRS_REASON_PARAMETER_MISMATCH)
		return "the server offers less depth or size than on the other paths";
	return "it has reached another session than the other paths had";
}

/* Brings @path up, if it has reached what the others have. On failure the path is dropped. */
int rtrs_clt_sess_join(struct rtrs_clt_path *path)
{
	enum rtrs_reason reason = RTRS_REASON_NO_RESOURCES;
	struct rtrs_sess *sess = path->core.sess;

	/* No other path comes up meanwhile, so the terms change only while there is no request. */
	mutex_lock(&sess->mutex);
	if (!rtrs_clt_begins_epoch(path) || !rtrs_clt_sess_adopt_terms(path)) {
		spin_lock_irq(&sess->lock);
		reason = rtrs_clt_sess_join_locked(path);
		spin_unlock_irq(&sess->lock);
	}
	mutex_unlock(&sess->mutex);
	if (reason == RTRS_REASON_NONE)
		return 0;

	rtrs_path_fail(&path->core, reason, -ECONNABORTED, "%s", rtrs_clt_join_detail(reason));
	if (reason == RTRS_REASON_SESSION_LOST)
		rtrs_clt_sess_refused(path, RTRS_REASON_UNKNOWN_SESSION);
	return -ECONNABORTED;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * The judge of a session: all that depends on time.
 *
 * It makes its rounds only while the server is away, or a disk holds or is being unmapped.
 * It waits for neither the server nor memory.
 *
 * RTRS cannot take back a single request, since the server may still reach its pages. So for
 * requests that cannot wait, the judge gives up the whole session. Other disks then ride
 * through. Where they could not, they come first, and the request waits.
 */
#include "client.h"

#define RNBD_ROUND_MS		100U
#define RNBD_FEED_MS		20U

/*
 * For mirrors and fail-fast requests: a server that is silent may just be busy. Noticing the
 * silence and draining the paths come on top, and all of it should take under 2 s. A disk that
 * holds may be about to go on, unless its server has said that it is closing.
 */
#define RNBD_SILENT_PATIENCE_MS	700
#define RNBD_HOLD_PATIENCE	(HZ / 2)

/* How long an unmap waits for I/O, and then for the server to end that and close the disk. */
#define RNBD_UNMAP_PATIENCE	(2 * HZ)

/**
 * struct rnbd_verdict - what a round has found
 * @again: another is needed
 * @feeding: soon, because a reserve is being given out
 * @awaited: a disk holds
 * @give_up: why a disk needs the session given up, or NULL
 * @bystanders: another would lose its I/O by that
 */
struct rnbd_verdict {
	bool again;
	bool feeding;
	bool awaited;
	const char *give_up;
	bool bystanders;
};

/* A goodbye is known before the paths have given their requests back, and the disks hold. */
static bool rnbd_server_is_away(const struct rnbd_sess *sess)
{
	return sess->silent_ms || sess->closed;
}

/* What an open disk holds, the server has bounced. */
static bool rnbd_has_hung(struct rnbd_disk *disk, const struct rnbd_flight *flight)
{
	struct rnbd_req *req;

	list_for_each_entry(req, &disk->held, node)
		if (time_is_before_eq_jiffies(req->sent + RNBD_UNMAP_PATIENCE))
			return true;
	return flight->oldest >= RNBD_UNMAP_PATIENCE;
}

/* Returns whether the unmap has waited for long enough. */
static bool rnbd_judge_unmap(struct rnbd_disk *disk, const struct rnbd_flight *flight)
{
	if (time_is_after_jiffies(disk->unmap_since + RNBD_UNMAP_PATIENCE))
		return false;
	if (disk->state != RNBD_OPENED)
		return true;
	if (rnbd_has_hung(disk, flight)) {
		rnbd_disk_fail(disk, RNBD_UNMAPPED);
		/* Only our server can help, so nothing is gained by waiting for another. */
		if (disk->extended && !disk->sess->silent_ms)
			disk->unmap_since = jiffies;
	}
	return false;
}

/*
 * A survey is repeated while requests wait, and what it has found lapses when none does. But
 * not at once: md retries a failed write sector by sector, with a gap after each.
 */
static void rnbd_judge_trouble(struct rnbd_disk *disk, const struct rnbd_flight *flight)
{
	bool waiting = flight->count || !list_empty(&disk->held), first = !disk->troubled;
	unsigned long interval = *disk->legs->array ? RNBD_SURVEY_INTERVAL : HZ;
	bool stale = jiffies - disk->surveyed >= interval;

	disk->troubled = rnbd_server_is_away(disk->sess) || disk->state > RNBD_OPENED;
	if (disk->impatient && !disk->troubled)
		rnbd_disk_returned(disk);
	disk->impatient = disk->troubled &&
			  (disk->impatient || disk->sess->closed ||
			   disk->sess->silent_ms >= RNBD_SILENT_PATIENCE_MS ||
			   (disk->state == RNBD_HOLDING &&
			    time_is_before_eq_jiffies64(disk->since + RNBD_HOLD_PATIENCE)));
	if (!first && !disk->troubled && READ_ONCE(disk->reserve.wanted))
		rnbd_reserve_want(&disk->reserve, true);
	if (first || !disk->troubled || (stale && !waiting && !rnbd_mirror_goes_on(disk))) {
		disk->expendable = false;
		disk->stalls_mirror = false;
	}
	if (disk->troubled && !disk->unmapping && disk->added && (first || (stale && waiting))) {
		disk->surveyed = jiffies;
		queue_work(rnbd_survey_wq, &disk->survey);
	}
}

static void rnbd_judge_disk(struct rnbd_disk *disk, bool news, struct rnbd_verdict *verdict)
{
	struct rnbd_sess *sess = disk->sess;
	bool rides = sess->silent_ms && READ_ONCE(disk->extended) && rnbd_hold_ms(disk);
	struct rnbd_flight flight = {};
	const char *give_up = NULL;
	unsigned long flags;

	/* Its tags are there from its first open, until it has left the session. */
	if (READ_ONCE(disk->state) != RNBD_NEW &&
	    (rnbd_server_is_away(sess) || READ_ONCE(disk->unmapping)))
		flight = rnbd_flight_of(disk);

	spin_lock_irqsave(&disk->lock, flags);
	if (news) {
		disk->stale = true;
		rnbd_mend_soon(disk);
	}
	rnbd_judge_trouble(disk, &flight);
	if (disk->state == RNBD_HOLDING)
		rnbd_disk_lose(disk, disk->cause);
	if (disk->troubled)
		verdict->feeding |= rnbd_reserve_feed(&disk->reserve);

	if (disk->unmapping && rnbd_judge_unmap(disk, &flight))
		give_up = "an unmap has waited for the server";
	else if (sess->silent_ms >= RNBD_SILENT_PATIENCE_MS && flight.count &&
		 (disk->expendable || flight.fail_fast))
		give_up = "a mirror or a fail-fast request cannot wait for a silent server";

	verdict->give_up = verdict->give_up ?: give_up;
	verdict->bystanders |= !give_up && !rides && !disk->unmapping && !disk->expendable &&
			       disk->state != RNBD_FAILED && !rnbd_is_discovery(disk);
	verdict->awaited |= disk->state == RNBD_HOLDING;
	verdict->again |= sess->silent_ms || disk->state == RNBD_HOLDING || disk->unmapping ||
			  !list_empty(&disk->held) || (sess->closed && disk->state == RNBD_OPENED);
	rnbd_disk_unlock(disk, flags, 1);
}

/* The caller holds the session's mutex. */
void rnbd_judge(struct rnbd_sess *sess)
{
	bool news = atomic_xchg(&sess->has_news, 0);
	struct rnbd_verdict verdict = {};
	struct rtrs_clt_status status;
	struct rnbd_disk *disk;
	unsigned int ms;

	if (list_empty(&sess->disks))
		return;
	/* A round that is late has been kept from running, and the answers from being seen. */
	rtrs_clt_get_status(sess->rtrs, &status);
	ms = min(jiffies_to_msecs(jiffies - sess->judged), 2 * RNBD_ROUND_MS);
	sess->silent_ms = !status.silent ? 0 : sess->silent_ms ? sess->silent_ms + ms : 1;
	sess->closed = status.closed;
	sess->judged = jiffies;

	list_for_each_entry(disk, &sess->disks, node)
		rnbd_judge_disk(disk, news, &verdict);
	rtrs_clt_set_awaited(sess->rtrs, verdict.awaited);
	if (verdict.give_up && !verdict.bystanders)
		rtrs_clt_give_up(sess->rtrs, verdict.give_up);
	ms = verdict.feeding ? RNBD_FEED_MS : RNBD_ROUND_MS;
	if (verdict.again)
		queue_delayed_work(rnbd_judge_wq, &sess->judge, msecs_to_jiffies(ms));
}

void rnbd_judge_work(struct work_struct *work)
{
	struct rnbd_sess *sess = container_of(work, struct rnbd_sess, judge.work);

	guard(mutex)(&sess->mutex);
	rnbd_judge(sess);
}

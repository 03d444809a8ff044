// SPDX-License-Identifier: GPL-2.0
/*
 * The files of a client's path.
 *
 * A write that connects or disconnects returns only when the user of the
 * session has heard the link event, if there is one.
 */
#include "../core/sysfs.h"
#include "../core/text.h"
#include "session.h"
#include "sysfs.h"

static ssize_t state_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%s\n", rtrs_path_is_up(path) ? "connected" : "disconnected");
}
static RTRS_PATH_ATTR(state, 0444, .show = state_show);

static ssize_t detailed_state_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%s\n", rtrs_path_state_name(path));
}

static RTRS_PATH_ATTR(detailed_state, 0444, .show = detailed_state_show);

static ssize_t smoothed_rtt_us_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%u\n", READ_ONCE(path->heartbeat.trip.mean_us));
}

static RTRS_PATH_ATTR(smoothed_rtt_us, 0444, .show = smoothed_rtt_us_show);

static ssize_t hold_down_ms_show(struct rtrs_path *path, char *page)
{
	u32 ms;

	spin_lock_irq(&path->sess->lock);
	ms = rtrs_reconnect_held_ms(to_clt_path(path));
	spin_unlock_irq(&path->sess->lock);
	return sysfs_emit(page, "%u\n", ms);
}

static RTRS_PATH_ATTR(hold_down_ms, 0444, .show = hold_down_ms_show);

static ssize_t drained_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%s\n", rtrs_drain_side(to_clt_path(path)));
}

static RTRS_PATH_ATTR(drained, 0444, .show = drained_show);

static ssize_t priority_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%u\n", READ_ONCE(to_clt_path(path)->priority));
}

static int priority_store(struct rtrs_path *path, const char *text, size_t len)
{
	int value;

	if (rtrs_text_to_int(text, len, &value) || value < 0 || value > U8_MAX) {
		rtrs_path_refuse_text(path, "priority", text, len,
				      "expected a number from 0 to 255");
		return -EINVAL;
	}
	WRITE_ONCE(to_clt_path(path)->priority, value);
	return 0;
}

static RTRS_PATH_ATTR(priority, 0644, .show = priority_show, .store = priority_store);

static ssize_t rtrs_clt_drop_show(struct rtrs_path *path, const struct rtrs_drop *kept, char *page)
{
	struct rtrs_drop drop;

	spin_lock_irq(&path->sess->lock);
	drop = *kept;
	spin_unlock_irq(&path->sess->lock);

	if (drop.reason == RTRS_REASON_NONE)
		return sysfs_emit(page, "none\n");
	return rtrs_drop_print(&drop, page, PAGE_SIZE);
}

static ssize_t last_error_show(struct rtrs_path *path, char *page)
{
	return rtrs_clt_drop_show(path, &path->drop, page);
}

static RTRS_PATH_ATTR(last_error, 0444, .show = last_error_show);

static ssize_t last_outage_show(struct rtrs_path *path, char *page)
{
	return rtrs_clt_drop_show(path, &to_clt_path(path)->outage, page);
}

static RTRS_PATH_ATTR(last_outage, 0444, .show = last_outage_show);

static int reconnect_trigger(struct rtrs_path *path)
{
	int err = rtrs_clt_path_reconnect(to_clt_path(path));

	if (err == -EBUSY)
		rtrs_path_refuse_text(path, "reconnect", "1", 1,
				      "another write is connecting or removing the path");
	rtrs_clt_sess_settle(to_clt_sess(path->sess));
	return err;
}
static RTRS_PATH_ATTR(reconnect, 0644, .trigger = reconnect_trigger);

static int disconnect_trigger(struct rtrs_path *path)
{
	rtrs_clt_path_disconnect(to_clt_path(path), RTRS_REASON_ADMIN_DISCONNECT,
				 "disconnect was written");
	rtrs_clt_sess_path_withdrawn(to_clt_sess(path->sess));
	return 0;
}
static RTRS_PATH_ATTR(disconnect, 0644, .trigger = disconnect_trigger);

static int remove_path_trigger(struct rtrs_path *path)
{
	rtrs_clt_path_remove(to_clt_path(path), RTRS_REASON_ADMIN_REMOVE,
			     "remove_path was written");
	rtrs_clt_sess_path_withdrawn(to_clt_sess(path->sess));
	return 0;
}
static RTRS_PATH_ATTR(remove_path, 0644, .trigger = remove_path_trigger, .removes_path = true);

static struct attribute *rtrs_clt_path_attrs[] = {
	&rtrs_attr_state.attr,
	&rtrs_attr_detailed_state.attr,
	&rtrs_attr_smoothed_rtt_us.attr,
	&rtrs_attr_hold_down_ms.attr,
	&rtrs_attr_drained.attr,
	&rtrs_attr_priority.attr,
	&rtrs_attr_last_error.attr,
	&rtrs_attr_last_outage.attr,
	&rtrs_attr_reconnect.attr,
	&rtrs_attr_disconnect.attr,
	&rtrs_attr_remove_path.attr,
	NULL
};

const struct attribute_group rtrs_clt_path_group = {
	.attrs = rtrs_clt_path_attrs,
};

static ssize_t rdma_show(struct rtrs_path *path, char *page)
{
	struct rtrs_totals sum;

	rtrs_stats_read(&path->stats, &sum);
	return sysfs_emit(page, "%llu %llu %llu %llu %ld %llu\n", sum.requests[READ],
			  sum.bytes[READ], sum.requests[WRITE], sum.bytes[WRITE], sum.inflight,
			  sum.failovers);
}
static RTRS_PATH_ATTR(rdma, 0644, .show = rdma_show, .trigger = rtrs_path_reset_stats);

static ssize_t reconnects_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%d %d\n", atomic_read(&to_clt_path(path)->reconnects),
			  atomic_read(&to_clt_path(path)->failed_reconnects));
}

static int reconnects_reset(struct rtrs_path *path)
{
	atomic_set(&to_clt_path(path)->reconnects, 0);
	atomic_set(&to_clt_path(path)->failed_reconnects, 0);
	return 0;
}
static RTRS_PATH_ATTR(reconnects, 0644, .show = reconnects_show, .trigger = reconnects_reset);

static ssize_t migrations_show(atomic_t __percpu *counts, char *page)
{
	int cpu, n = 0;

	/* On a very large machine the page may end first; the line is still ended. */
	for_each_possible_cpu(cpu)
		n += scnprintf(page + n, PAGE_SIZE - 1 - n, "%d ",
			       atomic_read(per_cpu_ptr(counts, cpu)));
	return n + sysfs_emit_at(page, n, "\n");
}

static ssize_t migrations_from_show(struct rtrs_path *path, char *page)
{
	return migrations_show(&to_clt_path(path)->migrations->from, page);
}

static ssize_t migrations_to_show(struct rtrs_path *path, char *page)
{
	return migrations_show(&to_clt_path(path)->migrations->to, page);
}

static int migrations_reset(struct rtrs_path *path)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct rtrs_migrations *counts = per_cpu_ptr(to_clt_path(path)->migrations, cpu);

		atomic_set(&counts->from, 0);
		atomic_set(&counts->to, 0);
	}
	return 0;
}
static RTRS_PATH_ATTR(cpu_migration_from, 0644, .show = migrations_from_show,
		      .trigger = migrations_reset);
static RTRS_PATH_ATTR(cpu_migration_to, 0644, .show = migrations_to_show,
		      .trigger = migrations_reset);

static ssize_t drops_show(struct rtrs_path *path, char *page)
{
	return rtrs_drop_counts_show(&to_clt_path(path)->drops, page);
}

static int drops_reset(struct rtrs_path *path)
{
	int reason;

	for (reason = 0; reason < RTRS_NR_REASONS; reason++)
		atomic_set(&to_clt_path(path)->drops.of[reason], 0);
	return 0;
}
static RTRS_PATH_ATTR(drops, 0644, .show = drops_show, .trigger = drops_reset);

static ssize_t reset_all_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "echo 1 to reset all statistics\n");
}

static int reset_all_trigger(struct rtrs_path *path)
{
	rtrs_histogram_reset(&path->stats);
	return rtrs_path_reset_stats(path) ?: reconnects_reset(path) ?:
	       migrations_reset(path) ?: drops_reset(path);
}
static RTRS_PATH_ATTR(reset_all, 0644, .show = reset_all_show, .trigger = reset_all_trigger);

static struct attribute *rtrs_clt_stats_attrs[] = {
	&rtrs_attr_rdma.attr,
	&rtrs_attr_reconnects.attr,
	&rtrs_attr_cpu_migration_from.attr,
	&rtrs_attr_cpu_migration_to.attr,
	&rtrs_attr_drops.attr,
	&rtrs_attr_reset_all.attr,
	NULL
};

const struct attribute_group rtrs_clt_stats_group = {
	.attrs = rtrs_clt_stats_attrs,
};

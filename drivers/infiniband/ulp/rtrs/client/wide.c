// SPDX-License-Identifier: GPL-2.0
/*
 * A path's regions for large requests.
 *
 * A tag's own region spans an ordinary request. Making all of them eight times as wide would
 * cost an adapter megabytes for each idle path. So wide ones are made when requests miss them,
 * and freed when they are no longer used. No new request waits for that: it is refused, and
 * its user sends a part of it instead.
 */
#include <linux/sched/mm.h>

#include "../core/quirks.h"
#include "path.h"

#define RTRS_WIDE_IDLE_TIME	(10 * HZ)

struct rtrs_wide_mr {
	struct rtrs_mr mr;
	struct list_head node;
};

/* Where every mapping has to wait for a work item, each large request would be refused. */
bool rtrs_wide_suits(const struct ib_device *ib)
{
	return ib->attrs.max_fast_reg_page_list_len >= RTRS_LARGE_SEGMENTS &&
	       !rtrs_quirk_mapping_sleeps(ib);
}

/* Returns a region, or NULL. The caller holds the lock of an open connection. */
struct rtrs_mr *rtrs_wide_get(struct rtrs_clt_path *path)
{
	struct rtrs_wide *wide = &path->wide;
	struct rtrs_wide_mr *region;

	guard(spinlock)(&wide->lock);
	wide->used = true;
	region = list_first_entry_or_null(&wide->free, struct rtrs_wide_mr, node);
	if (likely(region)) {
		list_del(&region->node);
		return &region->mr;
	}
	if (!wide->missed++)
		mod_delayed_work(rtrs_wq, &wide->tend, 0);
	return NULL;
}

/* Any context. */
void rtrs_wide_put(struct rtrs_clt_path *path, struct rtrs_mr *mr)
{
	guard(spinlock_irqsave)(&path->wide.lock);
	list_add(&container_of(mr, struct rtrs_wide_mr, mr)->node, &path->wide.free);
}

static bool rtrs_wide_add(struct rtrs_clt_path *path)
{
	/* Data that begins inside a page takes one more, or else is staged. */
	u32 pages = min_t(u32, RTRS_LARGE_SEGMENTS + 1,
			  path->core.domain->dev->ib->attrs.max_fast_reg_page_list_len);
	struct rtrs_wide_mr *region = kzalloc_obj(*region);

	if (!region || rtrs_mr_alloc(&path->core, &region->mr, pages)) {
		kfree(region);
		return false;
	}
	path->wide.count++;
	rtrs_wide_put(path, &region->mr);
	return true;
}

static void rtrs_wide_trim(struct rtrs_clt_path *path)
{
	struct rtrs_wide_mr *region, *next;
	LIST_HEAD(unused);

	scoped_guard(spinlock_irq, &path->wide.lock)
		list_splice_init(&path->wide.free, &unused);
	list_for_each_entry_safe(region, next, &unused, node) {
		rtrs_mr_free(&path->core, &region->mr);
		kfree(region);
		path->wide.count--;
	}
}

static void rtrs_wide_tend(struct work_struct *work)
{
	struct rtrs_clt_path *path = container_of(work, struct rtrs_clt_path, wide.tend.work);
	unsigned int noio = memalloc_noio_save();
	struct rtrs_wide *wide = &path->wide;
	bool used = false;
	u32 missed = 0;

	scoped_guard(spinlock_irq, &wide->lock) {
		swap(used, wide->used);
		swap(missed, wide->missed);
	}
	if (!used)
		rtrs_wide_trim(path);
	while (missed-- && wide->count < path->nr_mrs && rtrs_path_is_up(&path->core) &&
	       rtrs_wide_add(path))
		;
	if (wide->count)
		queue_delayed_work(rtrs_wq, &wide->tend, RTRS_WIDE_IDLE_TIME);
	memalloc_noio_restore(noio);
}

void rtrs_wide_init(struct rtrs_wide *wide)
{
	spin_lock_init(&wide->lock);
	INIT_LIST_HEAD(&wide->free);
	INIT_DELAYED_WORK(&wide->tend, rtrs_wide_tend);
}

/* The path has drained, and its requests have been taken back. */
void rtrs_wide_release(struct rtrs_clt_path *path)
{
	cancel_delayed_work_sync(&path->wide.tend);
	rtrs_wide_trim(path);
	path->wide.missed = 0;
}

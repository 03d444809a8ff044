// SPDX-License-Identifier: GPL-2.0
/*
 * Memory for the reconnects of a disk that is swapped to.
 *
 * While such a disk has no path, reclaim can free nothing. A reconnect then needs pages not
 * only in our own threads, but in those of the RDMA core and the network, and for new workers.
 * These have no access to the kernel's emergency reserves, and would wait for our disk.
 *
 * So the disk keeps some pages, and frees them while it is in trouble and memory is short.
 * It does so a little at a time. A program that takes the first portion soon waits for the
 * disk, and leaves the next ones to those who can bring that back.
 *
 * By the first swap request memory is already short. So the disk looks for swapon after each
 * open. Swap on a device or a file above it shows only in the requests.
 */
#include <linux/mm.h>
#include <linux/vmstat.h>

#include "client.h"

/* A connection needs blocks of order 3. These also go straight back to the zone's free lists. */
#define RNBD_RESERVE_ORDER	(PAGE_ALLOC_COSTLY_ORDER + 1)
#define RNBD_PORTION_PAGES	(SZ_1M / PAGE_SIZE)

/* How long swapon may take, and how often to look meanwhile. */
#define RNBD_SWAPON_TIME	(2 * HZ)
#define RNBD_RESERVE_ROUND	(HZ / 50)

static bool rnbd_is_swap(struct gendisk *gd)
{
	struct block_device *part;
	unsigned long number;

	guard(rcu)();
	xa_for_each(&gd->part_tbl, number, part)
		if (IS_SWAPFILE(part->bd_mapping->host))
			return true;
	return false;
}

static unsigned long rnbd_reserve_goal(struct rnbd_reserve *reserve)
{
	if (!READ_ONCE(reserve->wanted))
		return 0;
	return min((16 + nr_cpu_ids) * RNBD_PORTION_PAGES, totalram_pages() / 16);
}

/* Returns whether an ordinary allocation of the kernel's would soon find nothing here. */
static bool rnbd_zone_is_short(struct zone *zone)
{
	return zone_page_state(zone, NR_FREE_PAGES) <
	       zone_page_state(zone, NR_FREE_CMA_PAGES) + min_wmark_pages(zone) +
	       zone->lowmem_reserve[ZONE_NORMAL] + 2 * RNBD_PORTION_PAGES;
}

/* Frees a portion; unless @anyway, only of the blocks whose zone needs them. */
static void rnbd_reserve_free(struct rnbd_reserve *reserve, bool anyway)
{
	unsigned long freed = 0, looks = RNBD_PORTION_PAGES;
	struct page *block;
	unsigned int order;

	guard(spinlock_irqsave)(&reserve->lock);
	while (freed < RNBD_PORTION_PAGES && looks-- && !list_empty(&reserve->blocks)) {
		block = list_first_entry(&reserve->blocks, struct page, lru);
		if (!anyway && !rnbd_zone_is_short(page_zone(block))) {
			list_rotate_left(&reserve->blocks);
			continue;
		}
		order = page_private(block);
		list_del(&block->lru);
		set_page_private(block, 0);
		__free_pages(block, order);
		freed += 1UL << order;
	}
	reserve->pages -= freed;
}

static void rnbd_reserve_empty(struct rnbd_reserve *reserve)
{
	while (READ_ONCE(reserve->pages))
		rnbd_reserve_free(reserve, true);
}

static bool rnbd_reserve_grow(struct rnbd_reserve *reserve, unsigned int order)
{
	struct page *block = alloc_pages(GFP_NOIO | __GFP_NORETRY | __GFP_NOWARN, order);

	if (!block)
		return false;
	set_page_private(block, order);
	guard(spinlock_irq)(&reserve->lock);
	list_add(&block->lru, &reserve->blocks);
	reserve->pages += 1UL << order;
	return true;
}

static void rnbd_reserve_tend(struct work_struct *work)
{
	struct rnbd_disk *disk = container_of(work, struct rnbd_disk, reserve.tend.work);
	struct rnbd_reserve *reserve = &disk->reserve;
	unsigned int order = RNBD_RESERVE_ORDER;

	/* The last close takes the lock too, after swapoff. */
	scoped_guard(spinlock_irq, &disk->lock)
		if (rnbd_is_swap(disk->gd))
			WRITE_ONCE(reserve->wanted, true);
	if (!READ_ONCE(reserve->wanted)) {
		rnbd_reserve_empty(reserve);
		if (jiffies - READ_ONCE(reserve->opened) < RNBD_SWAPON_TIME)
			queue_delayed_work(rnbd_clt_wq, &reserve->tend, RNBD_RESERVE_ROUND);
	}
	while (READ_ONCE(reserve->pages) < rnbd_reserve_goal(reserve)) {
		/* The judge calls again when the trouble is over. */
		if (READ_ONCE(disk->troubled))
			return;
		if (rnbd_reserve_grow(reserve, order))
			continue;
		if (!order) {
			queue_delayed_work(rnbd_clt_wq, &reserve->tend, RNBD_RESERVE_ROUND);
			return;
		}
		order = 0;
	}
}

void rnbd_reserve_opened(struct rnbd_reserve *reserve)
{
	WRITE_ONCE(reserve->opened, jiffies);
	queue_delayed_work(rnbd_clt_wq, &reserve->tend, RNBD_RESERVE_ROUND);
}

/* Any context. */
void rnbd_reserve_want(struct rnbd_reserve *reserve, bool wanted)
{
	WRITE_ONCE(reserve->wanted, wanted);
	queue_delayed_work(rnbd_clt_wq, &reserve->tend, 0);
}

/* The disk is in trouble. Returns whether there is more to give. Any context. */
bool rnbd_reserve_feed(struct rnbd_reserve *reserve)
{
	if (!READ_ONCE(reserve->pages))
		return false;
	rnbd_reserve_free(reserve, false);
	return true;
}

void rnbd_reserve_init(struct rnbd_reserve *reserve)
{
	spin_lock_init(&reserve->lock);
	INIT_LIST_HEAD(&reserve->blocks);
	INIT_DELAYED_WORK(&reserve->tend, rnbd_reserve_tend);
}

void rnbd_reserve_exit(struct rnbd_reserve *reserve)
{
	cancel_delayed_work_sync(&reserve->tend);
	rnbd_reserve_empty(reserve);
}

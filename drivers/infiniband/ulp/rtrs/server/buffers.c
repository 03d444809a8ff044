// SPDX-License-Identifier: GPL-2.0
/*
 * The pool that sessions take their requests' buffers from, unless they have chunks.
 *
 * What the sessions share is a budget; the pages come from the page allocator.
 * A buffer is zeroed when a session takes it, and stays in that session's cache
 * for the CPU while it is used again. So steady I/O allocates nothing, zeroes
 * nothing and shares no cache line, and a backend that leaves a read's buffer
 * unwritten shows a client only what its own session had there.
 *
 * A session may hold no more than what is left for the others. One alone can
 * take half of the budget, two a third each, and there is always some for a
 * newcomer. Beyond that, one buffer's worth is set aside for every path, so that
 * each makes progress whatever the others do.
 *
 * A budget is of no use when memory is so fragmented that no large block is left. For that
 * case a few spare blocks are allocated with the module. They stand in for the buffers that
 * are set aside, so a path borrows one at a time, and only for one request.
 */
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/slab.h>

#include "../core/diag/fault.h"
#include "../core/setting.h"
#include "buffers.h"
#include "main.h"

#define RTRS_BUF_ORDERS		(KMALLOC_SHIFT_MAX - PAGE_SHIFT + 1)
#define RTRS_BUF_IDLE_TIME	HZ

/* What is charged with this weight stops at half of a lone session's share. */
#define RTRS_OPTIONAL_WEIGHT	3

#define RTRS_SPARES		16
#define RTRS_SPARES_MAX_BYTES	SZ_16M

/* The client of a loopback session may be cleaning memory through this very request. */
#define RTRS_BUF_GFP		(GFP_NOIO | __GFP_RETRY_MAYFAIL)

RTRS_PARAMETER(pool_limit_mb, 0, .max = INT_MAX);
MODULE_PARM_DESC(pool_limit_mb, "MiB for the pool of buffers (default 0: a quarter of RAM)");

struct rtrs_cache {
	spinlock_t lock;	/* guards the lists, which have the latest used first */
	struct list_head free[RTRS_BUF_ORDERS];
};

static atomic_long_t rtrs_pool_bytes;
static atomic_long_t rtrs_pool_aside;

static DEFINE_SPINLOCK(rtrs_spares_lock);
static void *rtrs_spares[RTRS_SPARES];
static unsigned int rtrs_nr_spares, rtrs_spare_order;

/* A server that gets fewer spares is still better than none. */
void __init rtrs_pool_init(size_t largest)
{
	unsigned int wanted = min_t(size_t, RTRS_SPARES, RTRS_SPARES_MAX_BYTES / largest);
	gfp_t gfp = GFP_KERNEL | __GFP_COMP | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	void *block;

	rtrs_spare_order = get_order(largest);
	while (rtrs_nr_spares < wanted && (block = (void *)__get_free_pages(gfp, rtrs_spare_order)))
		rtrs_spares[rtrs_nr_spares++] = block;
	if (rtrs_nr_spares < wanted)
		pr_warn("rtrs: memory is fragmented, and the server has only %u spare buffers\n",
			rtrs_nr_spares);
}

void rtrs_pool_exit(void)
{
	while (rtrs_nr_spares)
		free_pages((unsigned long)rtrs_spares[--rtrs_nr_spares], rtrs_spare_order);
}

/* Returns a spare block whose first pages are zeroed, or NULL. */
static void *rtrs_spare_take(unsigned int order)
{
	void *block = NULL;
	unsigned int i;

	spin_lock_irq(&rtrs_spares_lock);
	for (i = 0; !block && order <= rtrs_spare_order && i < rtrs_nr_spares; i++) {
		/* The last session's backend may still have a reference. */
		if (page_count(virt_to_page(rtrs_spares[i])) != 1)
			continue;
		block = rtrs_spares[i];
		rtrs_spares[i] = rtrs_spares[--rtrs_nr_spares];
	}
	spin_unlock_irq(&rtrs_spares_lock);
	return block ? memset(block, 0, PAGE_SIZE << order) : NULL;
}

static void rtrs_spare_return(void *block)
{
	guard(spinlock_irqsave)(&rtrs_spares_lock);
	rtrs_spares[rtrs_nr_spares++] = block;
}

long rtrs_pool_used(void)
{
	return atomic_long_read(&rtrs_pool_bytes);
}

/* Keeps @bytes for rtrs_buf_get_reserved(), or, if negative, gives them back. */
void rtrs_pool_set_aside(long bytes)
{
	atomic_long_add(bytes, &rtrs_pool_aside);
}

static bool rtrs_account_within_share(struct rtrs_account *account, int weight)
{
	s64 limit = (s64)rtrs_parameter(pool_limit_mb) * SZ_1M ?:
		    (s64)totalram_pages() * PAGE_SIZE / 4;

	return (s64)atomic_long_read(&account->held) * weight <=
	       limit - atomic_long_read(&rtrs_pool_aside) - rtrs_pool_used();
}

static void rtrs_account_add(struct rtrs_account *account, long bytes)
{
	atomic_long_add(bytes, &account->held);
	atomic_long_add_return(bytes, &rtrs_pool_bytes);
}

static bool rtrs_account_try(struct rtrs_account *account, long bytes, int weight)
{
	rtrs_account_add(account, bytes);
	if (bytes < 0 || rtrs_account_within_share(account, weight))
		return true;
	rtrs_account_add(account, -bytes);
	return false;
}

/* Returns false if the session's share has no room. */
static bool rtrs_account_charge(struct rtrs_account *account, long bytes)
{
	return rtrs_account_try(account, bytes, 1);
}

/*
 * The same for further receives. They stay while their connection is busy, so
 * they stop at half of a lone session's share. Negative @bytes always succeed.
 */
bool rtrs_account_charge_receives(struct rtrs_account *account, long bytes)
{
	return rtrs_account_try(account, bytes, RTRS_OPTIONAL_WEIGHT);
}

/* For a buffer that no account counts. Any context. */
void rtrs_buf_destroy(struct rtrs_buf *buf)
{
	if (buf->spare && buf->data)
		rtrs_spare_return(buf->data);
	else
		free_pages((unsigned long)buf->data, buf->order);
	kfree(buf);
}

/* The account no longer counts @buf. Any context. */
void rtrs_buf_disown(struct rtrs_account *account, struct rtrs_buf *buf)
{
	rtrs_account_add(account, -(PAGE_SIZE << buf->order));
}

static void rtrs_buf_free(struct rtrs_account *account, struct rtrs_buf *buf)
{
	rtrs_buf_disown(account, buf);
	rtrs_buf_destroy(buf);
}

/* Frees the cached buffers that have been idle for @idle jiffies. Returns whether any were. */
static bool rtrs_account_shrink(struct rtrs_account *account, unsigned long idle)
{
	struct rtrs_buf *buf, *next;
	LIST_HEAD(spare);
	int cpu, order;
	bool any;

	for_each_possible_cpu(cpu) {
		struct rtrs_cache *cache = per_cpu_ptr(account->caches, cpu);

		spin_lock_irq(&cache->lock);
		for (order = 0; order < RTRS_BUF_ORDERS; order++) {
			list_for_each_entry_safe_reverse(buf, next, &cache->free[order], node) {
				if (jiffies - buf->used < idle)
					break;
				list_move(&buf->node, &spare);
			}
		}
		spin_unlock_irq(&cache->lock);
	}

	any = !list_empty(&spare);
	list_for_each_entry_safe(buf, next, &spare, node)
		rtrs_buf_free(account, buf);
	return any;
}

static void rtrs_account_trim(struct work_struct *work)
{
	struct rtrs_account *account = container_of(work, struct rtrs_account, trim.work);

	rtrs_account_shrink(account, RTRS_BUF_IDLE_TIME);
	if (atomic_long_read(&account->held))
		queue_delayed_work(rtrs_srv_io_wq, &account->trim, RTRS_BUF_IDLE_TIME);
}

int rtrs_account_init(struct rtrs_account *account, size_t struct_size)
{
	int cpu, order;

	account->caches = rtrs_fault(NULL, ALLOC) ? NULL : alloc_percpu(struct rtrs_cache);
	if (!account->caches)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct rtrs_cache *cache = per_cpu_ptr(account->caches, cpu);

		spin_lock_init(&cache->lock);
		for (order = 0; order < RTRS_BUF_ORDERS; order++)
			INIT_LIST_HEAD(&cache->free[order]);
	}
	account->struct_size = struct_size;
	INIT_DELAYED_WORK(&account->trim, rtrs_account_trim);
	return 0;
}

/* Every buffer has been put. */
void rtrs_account_exit(struct rtrs_account *account)
{
	cancel_delayed_work_sync(&account->trim);
	rtrs_account_shrink(account, 0);
	WARN_ON_ONCE(atomic_long_read(&account->held));
	free_percpu(account->caches);
}

static unsigned int rtrs_buf_order(size_t size)
{
	return size <= PAGE_SIZE ? 0 : get_order(size);
}

/* Allocates what has been charged. */
static struct rtrs_buf *rtrs_buf_alloc(struct rtrs_account *account, unsigned int order, gfp_t gfp,
				       bool or_spare)
{
	struct rtrs_buf *buf;

	gfp |= __GFP_ZERO | __GFP_NOWARN;
	buf = kmalloc(account->struct_size, gfp);
	/* A backend may take a reference to any of the pages. */
	gfp |= __GFP_COMP;
	if (buf)
		buf->data = rtrs_fault(NULL, ALLOC) ? NULL : (void *)__get_free_pages(gfp, order);
	if (buf && !buf->data && or_spare) {
		buf->data = rtrs_spare_take(order);
		buf->spare = true;
	}
	if (!buf || !buf->data) {
		kfree(buf);
		rtrs_account_add(account, -(PAGE_SIZE << order));
		return NULL;
	}
	buf->order = order;
	buf->cache = raw_cpu_ptr(account->caches);
	queue_delayed_work(rtrs_srv_io_wq, &account->trim, RTRS_BUF_IDLE_TIME);
	return buf;
}

/*
 * Returns a buffer that the session has used lately on this CPU, or else a single
 * page that is at hand, or NULL. Does not sleep.
 */
struct rtrs_buf *rtrs_buf_try_get(struct rtrs_account *account, size_t size)
{
	struct rtrs_cache *cache = raw_cpu_ptr(account->caches);
	unsigned int order = rtrs_buf_order(size);
	struct rtrs_buf *buf;

	spin_lock_irq(&cache->lock);
	buf = list_first_entry_or_null(&cache->free[order], struct rtrs_buf, node);
	if (buf)
		list_del(&buf->node);
	spin_unlock_irq(&cache->lock);

	if (unlikely(!buf) && !order && rtrs_account_charge(account, PAGE_SIZE))
		buf = rtrs_buf_alloc(account, 0, GFP_NOWAIT, false);
	return buf;
}

/* Returns a new buffer from the session's share, or NULL. May sleep, but waits for no buffer. */
struct rtrs_buf *rtrs_buf_get(struct rtrs_account *account, size_t size)
{
	unsigned int order = rtrs_buf_order(size);

	/* The share may be taken up by free buffers of other sizes or CPUs. */
	if (rtrs_account_charge(account, PAGE_SIZE << order) ||
	    (rtrs_account_shrink(account, 0) && rtrs_account_charge(account, PAGE_SIZE << order)))
		return rtrs_buf_alloc(account, order, RTRS_BUF_GFP, false);
	return NULL;
}

/* The same, out of what the caller has set aside. It fails if there is no spare either. */
struct rtrs_buf *rtrs_buf_get_reserved(struct rtrs_account *account, size_t size)
{
	unsigned int order = rtrs_buf_order(size);

	rtrs_account_add(account, PAGE_SIZE << order);
	return rtrs_buf_alloc(account, order, RTRS_BUF_GFP, true);
}

/* The same for one that the caller can do without. Those stop where further receives do. */
struct rtrs_buf *rtrs_buf_get_optional(struct rtrs_account *account, size_t size)
{
	unsigned int order = rtrs_buf_order(size);

	if (!rtrs_account_try(account, PAGE_SIZE << order, RTRS_OPTIONAL_WEIGHT))
		return NULL;
	return rtrs_buf_alloc(account, order, GFP_NOIO | __GFP_NORETRY, false);
}

/* Any context. */
void rtrs_buf_put(struct rtrs_account *account, struct rtrs_buf *buf)
{
	struct rtrs_cache *cache = buf->cache;
	unsigned long flags;

	if (unlikely(!buf->data || buf->spare || !rtrs_account_within_share(account, 1))) {
		rtrs_buf_free(account, buf);
		return;
	}
	spin_lock_irqsave(&cache->lock, flags);
	buf->used = jiffies;
	list_add(&buf->node, &cache->free[buf->order]);
	spin_unlock_irqrestore(&cache->lock, flags);
}

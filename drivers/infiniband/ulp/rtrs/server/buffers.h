/* SPDX-License-Identifier: GPL-2.0 */
/* The pool that sessions take their requests' buffers from. */
#ifndef RTRS_SERVER_BUFFERS_H
#define RTRS_SERVER_BUFFERS_H

#include <linux/workqueue.h>

struct rtrs_cache;

/**
 * struct rtrs_buf - a buffer; the first member of its user's structure
 * @node: in @cache, while it is free
 * @cache: where it goes back to
 * @data: contiguous pages that only this session has had since they were zeroed, or NULL
 * @order: of the pages
 * @spare: they are the start of a spare block
 * @used: the jiffies when it was last put
 */
struct rtrs_buf {
	struct list_head node;
	struct rtrs_cache *cache;
	void *data;
	unsigned int order;
	bool spare;
	unsigned long used;
};

/**
 * struct rtrs_account - a session's share of the pool
 * @caches: its free buffers
 * @struct_size: of the structure around each &struct rtrs_buf
 * @held: bytes, in use or in @caches
 * @trim: gives idle buffers back
 */
struct rtrs_account {
	struct rtrs_cache __percpu *caches;
	size_t struct_size;
	atomic_long_t held;
	struct delayed_work trim;
};

int rtrs_account_init(struct rtrs_account *account, size_t struct_size);
void rtrs_account_exit(struct rtrs_account *account);
bool rtrs_account_charge_receives(struct rtrs_account *account, long bytes);
struct rtrs_buf *rtrs_buf_try_get(struct rtrs_account *account, size_t size);
struct rtrs_buf *rtrs_buf_get(struct rtrs_account *account, size_t size);
struct rtrs_buf *rtrs_buf_get_reserved(struct rtrs_account *account, size_t size);
struct rtrs_buf *rtrs_buf_get_optional(struct rtrs_account *account, size_t size);
void rtrs_buf_disown(struct rtrs_account *account, struct rtrs_buf *buf);
void rtrs_buf_put(struct rtrs_account *account, struct rtrs_buf *buf);
void rtrs_buf_destroy(struct rtrs_buf *buf);
void rtrs_pool_init(size_t largest);
void rtrs_pool_exit(void);
void rtrs_pool_set_aside(long bytes);
long rtrs_pool_used(void);

#endif /* RTRS_SERVER_BUFFERS_H */

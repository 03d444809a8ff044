// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping a request's data for the device, and exposing it in a region.
 *
 * A region takes only a list without gaps. The user's has none, but bounce buffers do not keep
 * an entry's offset in its page, nor take long entries. Such data is staged: it is copied
 * through whole pages of our own. So is a write whose pages the device might keep.
 *
 * A path that may need that has spare pages for one ordinary request, so it goes on with no
 * memory.
 */
#include <linux/gfp.h>

#include "../core/dma.h"
#include "../core/quirks.h"
#include "lifecycle.h"
#include "request.h"

#define RTRS_LARGE_PATIENCE (2 * HZ)

struct rtrs_staging {
	bool spare;
	u32 count;
	struct scatterlist sg[];
};

static enum dma_data_direction rtrs_clt_dma_dir(const struct rtrs_clt_req *req)
{
	return req->dir == WRITE ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
}

static struct scatterlist *rtrs_clt_req_list(const struct rtrs_clt_req *req)
{
	return unlikely(req->staging) ? req->staging->sg : req->sg;
}

static int rtrs_clt_req_entries(const struct rtrs_clt_req *req)
{
	return unlikely(req->staging) ? DIV_ROUND_UP(req->len, PAGE_SIZE) : req->sg_cnt;
}

static void rtrs_staging_copy(struct rtrs_clt_req *req)
{
	struct sg_mapping_iter user;
	u32 offset = 0, done, len;

	sg_miter_start(&user, req->sg, req->sg_cnt,
		       SG_MITER_ATOMIC | (req->dir == WRITE ? SG_MITER_FROM_SG : SG_MITER_TO_SG));
	while (sg_miter_next(&user)) {
		for (done = 0; done < user.length; done += len, offset += len) {
			void *own = sg_virt(&req->staging->sg[offset / PAGE_SIZE]) +
				    offset_in_page(offset);

			len = min_t(u32, user.length - done, PAGE_SIZE - offset_in_page(offset));
			if (req->dir == WRITE)
				memcpy(own, user.addr + done, len);
			else
				memcpy(user.addr + done, own, len);
		}
	}
	sg_miter_stop(&user);
}

static void rtrs_staging_free(struct rtrs_staging *staging)
{
	while (staging && staging->count)
		put_page(sg_page(&staging->sg[--staging->count]));
	kfree(staging);
}

/* The pages are zeroed, since a server may leave a read's unwritten. */
static struct rtrs_staging *rtrs_staging_alloc(u32 len, gfp_t gfp)
{
	u32 count = DIV_ROUND_UP(len, PAGE_SIZE);
	struct rtrs_staging *staging = kzalloc(struct_size(staging, sg, count), gfp);
	struct page *page;

	if (!staging)
		return NULL;
	sg_init_table(staging->sg, count);
	while (staging->count < count && (page = alloc_page(gfp | __GFP_ZERO)))
		sg_set_page(&staging->sg[staging->count++], page, PAGE_SIZE, 0);
	if (staging->count == count)
		return staging;
	rtrs_staging_free(staging);
	return NULL;
}

/* For an attempt that has its terms. On failure the path is dropped. */
int rtrs_staging_reserve(struct rtrs_clt_path *path)
{
	struct ib_device *ib = path->core.port->dev->ib;

	if (!rtrs_quirk_lends_read_pages(ib) && rtrs_dma_longest(ib) == SIZE_MAX)
		return 0;
	path->spare = rtrs_staging_alloc(min_t(u32, rtrs_clt_chunk_size(path),
					       RTRS_MAX_SEGMENTS * PAGE_SIZE), GFP_KERNEL);
	if (!path->spare)
		return rtrs_path_lacks(&path->core, -ENOMEM, "spare pages");
	path->spare->spare = true;
	return 0;
}

/* The path's requests have been taken back. */
void rtrs_staging_release(struct rtrs_clt_path *path)
{
	rtrs_staging_free(path->spare);
	path->spare = NULL;
}

static void rtrs_staging_put(struct rtrs_clt_path *path, struct rtrs_staging *staging)
{
	if (staging->spare)
		xchg(&path->spare, staging);
	else
		rtrs_staging_free(staging);
}

static struct rtrs_staging *rtrs_staging_borrow(struct rtrs_clt_path *path, u32 len)
{
	struct rtrs_staging *staging = xchg(&path->spare, NULL);
	u32 i;

	for (i = 0; staging && i * PAGE_SIZE < len; i++) {
		/* TCP may still have a page. */
		if (i == staging->count || page_count(sg_page(&staging->sg[i])) != 1) {
			rtrs_staging_put(path, staging);
			return NULL;
		}
		clear_page(sg_virt(&staging->sg[i]));
	}
	return staging;
}

/* The emergency reserves are left to the network, which must bring the reply. */
static bool rtrs_staging_make(struct rtrs_clt_path *path, struct rtrs_clt_req *req)
{
	req->staging = rtrs_staging_alloc(req->len, GFP_NOWAIT | __GFP_NOMEMALLOC | __GFP_NOWARN) ?:
		       rtrs_staging_borrow(path, req->len);
	if (req->staging && req->dir == WRITE)
		rtrs_staging_copy(req);
	return req->staging;
}

int rtrs_clt_req_map(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	int nents = rtrs_dma_map(&conn->core, rtrs_clt_req_list(req), rtrs_clt_req_entries(req),
				 rtrs_clt_dma_dir(req));

	req->nents = max(nents, 0);
	return min(nents, 0);
}

static void rtrs_clt_req_undo(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req, bool has_data)
{
	if (req->nents)
		ib_dma_unmap_sg(conn->core.ib, rtrs_clt_req_list(req), rtrs_clt_req_entries(req),
				rtrs_clt_dma_dir(req));
	req->nents = 0;
	if (likely(!req->staging))
		return;
	if (has_data)
		rtrs_staging_copy(req);
	rtrs_staging_put(rtrs_clt_path_of(conn), req->staging);
	req->staging = NULL;
}

void rtrs_clt_req_unmap(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	if (req->mr) {
		rtrs_mr_unmap(conn->core.path, req->mr);
		if (req->large)
			rtrs_wide_put(rtrs_clt_path_of(conn), req->mr);
		req->mr = NULL;
	}
	rtrs_clt_req_undo(conn, req,
			  req->dir == READ && !(req->awaits & RTRS_AWAIT_REPLY) && !req->status);
}

static bool rtrs_clt_req_suits(const struct rtrs_clt_req *req, const struct rtrs_mr *mr)
{
	struct scatterlist *sg;
	u64 end = 0;
	int i;

	for_each_sg(req->sg, sg, req->nents, i) {
		if (i && sg_dma_address(sg) != end &&
		    !IS_ALIGNED(sg_dma_address(sg) | end, RTRS_MR_PAGE_SIZE))
			return false;
		end = sg_dma_address(sg) + sg_dma_len(sg);
	}
	return (sg_dma_address(req->sg) & (RTRS_MR_PAGE_SIZE - 1)) + req->len <=
	       mr->pages * RTRS_MR_PAGE_SIZE;
}

static int rtrs_clt_req_map_whole(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
				  const struct rtrs_mr *mr)
{
	if (likely(req->dir == READ || !rtrs_quirk_lends_read_pages(conn->core.ib))) {
		unsigned long short_since = conn->core.short_since;
		int err = rtrs_clt_req_map(conn, req);

		if (likely(err ? err != -EINVAL : rtrs_clt_req_suits(req, mr)))
			return err;
		rtrs_clt_req_undo(conn, req, false);
		conn->core.short_since = short_since;
	}
	if (!rtrs_staging_make(rtrs_clt_path_of(conn), req))
		return rtrs_dma_wait(&conn->core, "pages to copy a request through");
	return rtrs_clt_req_map(conn, req);
}

/* Staging maps its last page whole, or a bounce buffer would move it. The region ends sooner. */
static int rtrs_clt_req_fill_region(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
				    struct rtrs_mr *mr)
{
	u32 excess = unlikely(req->staging) ? PAGE_ALIGN(req->len) - req->len : 0;
	int err;

	if (excess)
		sg_dma_len(&req->staging->sg[req->nents - 1]) -= excess;
	err = rtrs_mr_map(conn->core.path, mr, rtrs_clt_req_id(req), rtrs_clt_req_list(req),
			  req->nents, rtrs_clt_dma_dir(req));
	if (excess)
		sg_dma_len(&req->staging->sg[req->nents - 1]) += excess;
	return err;
}

static int rtrs_clt_req_expose_in(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
				  struct rtrs_mr *mr)
	__must_hold(&conn->core.lock)
{
	bool sleeps = rtrs_quirk_mapping_sleeps(conn->core.ib);
	int err;

	if (unlikely(sleeps) && !req->conn) {
		mod_delayed_work(rtrs_wq, &conn->core.retry, 0);
		return -EAGAIN;
	}
	err = rtrs_clt_req_map_whole(conn, req, mr);
	if (!err && unlikely(sleeps)) {
		spin_unlock_irq(&conn->core.lock);
		err = rtrs_clt_req_fill_region(conn, req, mr);
		spin_lock_irq(&conn->core.lock);
	} else if (!err) {
		err = rtrs_clt_req_fill_region(conn, req, mr);
	}

	if (err)
		rtrs_clt_req_undo(conn, req, false);
	else
		req->mr = mr;
	return err;
}

static int rtrs_clt_req_expose_wide(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	struct rtrs_mr *mr;
	int err;

	if (!path->terms.large || !rtrs_wide_suits(conn->core.ib))
		return -EMSGSIZE;
	mr = rtrs_wide_get(path);
	if (!mr)
		return rtrs_dma_wait(&conn->core, "a wide region");

	err = rtrs_clt_req_expose_in(conn, req, mr);
	if (err)
		rtrs_wide_put(path, mr);
	return err;
}

/*
 * Nothing is set aside for a large request, so a new one is refused rather than wait. One of
 * which an earlier copy may yet run can fail only with the epoch. That is soon better than
 * holding up the requests behind it, which may be the ones that would free memory.
 */
static int rtrs_clt_req_expose_large(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	unsigned long short_since = conn->core.short_since;
	int err = rtrs_clt_req_expose_wide(conn, req);

	if (likely(!err))
		return 0;
	if (!req->attempt) {
		conn->core.short_since = short_since;
		return -EMSGSIZE;
	}
	if (err != -EAGAIN || time_is_before_jiffies(conn->core.short_since + RTRS_LARGE_PATIENCE))
		rtrs_clt_end_epoch(to_clt_sess(conn->core.path->sess),
				   rtrs_because(RTRS_REASON_SESSION_LOST,
						"a large request cannot be sent again"));
	return -EAGAIN;
}

/*
 * Maps the data, and readies a region for rtrs_clt_req_register(). If that may sleep,
 * it is left to the connection's retry, for which this drops the lock.
 */
int rtrs_clt_req_expose(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	if (req->large)
		return rtrs_clt_req_expose_large(conn, req);
	return rtrs_clt_req_expose_in(conn, req, &rtrs_clt_path_of(conn)->mrs[req->tag]);
}

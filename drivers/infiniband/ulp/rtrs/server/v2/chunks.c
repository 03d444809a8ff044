// SPDX-License-Identifier: GPL-2.0
/*
 * The memory that a v2.0 client writes its requests into.
 *
 * Each path has chunks of its own. A client resends a request without asking, so
 * with one set for the session it could write into a chunk that the backend is
 * still using for the first copy, and a late packet on a dead path could do the
 * same to a newer request.
 *
 * They are made in the handshake, so a connect alone costs no such memory.
 */
#include "../../core/diag/fault.h"
#include "chunks.h"

static u32 rtrs_nr_chunks(const struct rtrs_srv_path *path)
{
	return to_srv_sess(path->core.sess)->queue_depth;
}

static size_t rtrs_info_size(const struct rtrs_srv_path *path)
{
	return rtrs_v2_info_rsp_size(rtrs_nr_chunks(path));
}

static size_t rtrs_chunk_struct_size(const struct rtrs_srv_sess *sess)
{
	return sizeof(struct rtrs_chunk) + sess->ctx->options.pdu_size;
}

unsigned long rtrs_chunks_bytes(const struct rtrs_srv_sess *sess)
{
	unsigned long annex = rtrs_always_invalidate ? rtrs_annex_size(sess) : 0;

	return sess->queue_depth *
	       (PAGE_ALIGN(sess->chunk_size) + PAGE_ALIGN(annex) + rtrs_chunk_struct_size(sess));
}

/* Zeroed, since a backend may leave a read's buffer unwritten. */
static struct page *rtrs_chunk_pages(u32 size, gfp_t gfp)
{
	return alloc_pages(gfp | __GFP_ZERO | __GFP_COMP | __GFP_NOWARN, get_order(size));
}

/* Returns whether a busy chunk has an annex now. Only the tags in use get one. Does not sleep. */
bool rtrs_chunk_provide_annex(struct rtrs_chunk *chunk, struct ib_device *ib)
{
	u32 size = rtrs_annex_size(chunk->req.op.sess);
	struct page *page;

	if (likely(chunk->annex))
		return true;
	page = rtrs_fault(NULL, ALLOC) ? NULL : rtrs_chunk_pages(size, GFP_NOWAIT);
	if (!page)
		return false;
	chunk->annex_dma = ib_dma_map_page(ib, page, 0, size, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ib, chunk->annex_dma)) {
		put_page(page);
		return false;
	}
	chunk->annex = page;
	return true;
}

static int rtrs_chunk_create(struct rtrs_srv_path *path, u32 tag)
{
	struct ib_device *ib = path->core.port->dev->ib;
	struct rtrs_chunk *chunk = &v2_path(path)->chunks[tag];
	u32 size = to_srv_sess(path->core.sess)->chunk_size;

	if (rtrs_fault(&path->core, ALLOC))
		return -ENOMEM;
	chunk->page = rtrs_chunk_pages(size, GFP_KERNEL | __GFP_RETRY_MAYFAIL);
	if (!chunk->page)
		return -ENOMEM;
	sg_init_table(&chunk->sg, 1);
	sg_set_page(&chunk->sg, chunk->page, size, 0);
	if (!ib_dma_map_sg(ib, &chunk->sg, 1, DMA_BIDIRECTIONAL)) {
		put_page(chunk->page);
		chunk->page = NULL;
		return -ENOMEM;
	}

	chunk->req.op.sess = to_srv_sess(path->core.sess);
	chunk->req.op.tag = tag;
	chunk->req.op.pdu = (void *)&v2_path(path)->chunks[rtrs_nr_chunks(path)] +
			    tag * chunk->req.op.sess->ctx->options.pdu_size;
	return rtrs_mr_alloc(&path->core, &chunk->mr, size / RTRS_MR_PAGE_SIZE) ?:
	       rtrs_mr_map(&path->core, &chunk->mr, (struct rtrs_req_id){ .tag = tag }, &chunk->sg,
			   1, DMA_BIDIRECTIONAL);
}

/* Posts as many registrations from *@tag on as fit. Returns whether that was all. */
static bool rtrs_chunks_register(struct rtrs_srv_path *path, u32 *tag)
{
	struct rtrs_conn *conn = path->core.conns[0];
	bool done;

	spin_lock_irq(&conn->lock);
	for (; *tag < rtrs_nr_chunks(path) && rtrs_send_room(conn, 1); ++*tag) {
		struct rtrs_post post = { .req.tag = *tag };
		struct ib_reg_wr reg;

		rtrs_mr_register(&path->core, &v2_path(path)->chunks[*tag].mr, &reg);
		rtrs_post_add(&post, &reg.wr);
		rtrs_send_post(conn, &post);
	}
	/* Nothing else is posted before the info response, so its room will still be there. */
	done = *tag == rtrs_nr_chunks(path) && rtrs_send_room(conn, 1);
	spin_unlock_irq(&conn->lock);
	return done;
}

/* One descriptor for each chunk suits both modes, and any device's limit for a region. */
static int rtrs_chunks_describe(struct rtrs_srv_path *path)
{
	struct rtrs_v2_info_rsp *info = kmalloc(rtrs_info_size(path), GFP_KERNEL | __GFP_NOWARN);
	struct ib_device *ib = path->core.port->dev->ib;
	u32 tag;

	if (!info)
		return -ENOMEM;
	rtrs_v2_info_rsp_encode(info, rtrs_nr_chunks(path));
	for (tag = 0; tag < rtrs_nr_chunks(path); tag++) {
		const struct rtrs_mr *mr = &v2_path(path)->chunks[tag].mr;
		struct rtrs_v2_remote remote = { mr->addr, mr->key, mr->len };

		rtrs_v2_desc_encode(&info->desc[tag], &remote);
	}

	v2_path(path)->info_dma = ib_dma_map_single(ib, info, rtrs_info_size(path), DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ib, v2_path(path)->info_dma)) {
		kfree(info);
		return -ENOMEM;
	}
	v2_path(path)->info = info;
	return 0;
}

/* Makes and registers the chunks. On failure the path is dropped. */
int rtrs_chunks_create(struct rtrs_srv_path *path)
{
	struct rtrs_path *core = &path->core;
	int err = 0;
	u32 tag;

	v2_path(path)->chunks = kvcalloc(rtrs_nr_chunks(path),
					 rtrs_chunk_struct_size(to_srv_sess(core->sess)),
					 GFP_KERNEL);
	if (!v2_path(path)->chunks)
		err = -ENOMEM;
	for (tag = 0; !err && tag < rtrs_nr_chunks(path); tag++) {
		err = rtrs_path_is_connecting(core) ? rtrs_chunk_create(path, tag) : -ECONNABORTED;
		cond_resched();
	}
	err = err ?: rtrs_chunks_describe(path);
	if (err)
		return rtrs_path_lacks(core, err, "the chunks");

	tag = 0;
	wait_event(core->wait, !rtrs_path_is_connecting(core) || rtrs_chunks_register(path, &tag));
	return rtrs_path_is_connecting(core) ? 0 : -ECONNABORTED;
}

/* Sends the info response. It follows the registrations in one queue, so they are done. */
void rtrs_chunks_advertise(struct rtrs_srv_path *path)
{
	struct rtrs_conn *conn = path->core.conns[0];
	struct ib_sge sge = rtrs_conn_sge(conn, v2_path(path)->info_dma, rtrs_info_size(path));
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = &sge, .num_sge = 1 };
	struct rtrs_post post = {};

	spin_lock_irq(&conn->lock);
	if (rtrs_send_room(conn, 1)) {
		rtrs_post_add(&post, &wr);
		rtrs_send_post(conn, &post);
		v2_path(path)->greeted = true;
		conn->ops->send(conn);
	}
	spin_unlock_irq(&conn->lock);
}

/* The path has drained. Only the chunks that the user still has stay, as plain memory. */
void rtrs_chunks_revoke(struct rtrs_srv_path *path)
{
	struct rtrs_conn *conn;
	struct ib_device *ib;
	u32 cid, tag;

	if (!v2_path(path)->chunks)
		return;
	/* The client can still write through a queue pair that the device has kept. */
	rtrs_for_each_conn(&path->core, cid, conn)
		if (conn->forsaken)
			return;
	ib = path->core.port->dev->ib;

	for (tag = 0; tag < rtrs_nr_chunks(path) && v2_path(path)->chunks[tag].page; tag++) {
		struct rtrs_chunk *chunk = &v2_path(path)->chunks[tag];

		rtrs_mr_free(&path->core, &chunk->mr);
		if (chunk->mr.nents)
			rtrs_mr_unmap(&path->core, &chunk->mr);
		/* A bounce buffer must not be copied back over what the backend is using. */
		ib_dma_unmap_sg_attrs(ib, &chunk->sg, 1, DMA_BIDIRECTIONAL, DMA_ATTR_SKIP_CPU_SYNC);
		put_page(chunk->page);
		if (chunk->annex) {
			ib_dma_unmap_page(ib, chunk->annex_dma, rtrs_annex_size(chunk->req.op.sess),
					  DMA_TO_DEVICE);
			put_page(chunk->annex);
		}
		cond_resched();
	}
	if (v2_path(path)->info)
		ib_dma_unmap_single(ib, v2_path(path)->info_dma, rtrs_info_size(path),
				    DMA_TO_DEVICE);
	kfree(v2_path(path)->info);
}

void rtrs_chunks_free(struct rtrs_srv_path *path)
{
	kvfree(v2_path(path)->chunks);
}

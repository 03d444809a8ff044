// SPDX-License-Identifier: GPL-2.0
/*
 * The client's I/O path. While a disk is open it takes no lock, but for a flush and the first
 * write after one.
 *
 * A request that fails with its session, or whose handle the server has closed, goes back to
 * the disk, which holds it or fails it; see state.c.
 *
 * RTRS may refuse a large request, and a server that has come back may take less than before.
 * Such a request goes in parts, one after the other.
 *
 * A flush covers the writes that were acknowledged before it was sent. So flushes are
 * numbered, and the disk notes how many had been sent when it last had a write acknowledged.
 */
#include <linux/part_stat.h>
#include <linux/uio.h>
#include <trace/events/rnbd_clt.h>

#include "client.h"

/* A request that is there each time the session is lost may be what loses it. */
#define RNBD_MAX_RIDES		8

/* A disk is flushed after this long without a write, so that a power cut finds nothing to lose. */
#define RNBD_SETTLE_TIME	(2 * HZ)

static struct rnbd_disk *rnbd_disk_of(const struct request *rq)
{
	return rq->q->queuedata;
}

void rnbd_settle_later(struct rnbd_disk *disk)
{
	queue_delayed_work(rnbd_clt_wq, &disk->settle, RNBD_SETTLE_TIME);
}

void rnbd_flush_if_needed(struct rnbd_disk *disk)
{
	scoped_guard(spinlock_irq, &disk->lock)
		if (disk->state != RNBD_OPENED || !rnbd_is_unflushed(disk))
			return;
	blkdev_issue_flush(disk->gd->part0);
}

void rnbd_settle(struct work_struct *work)
{
	struct rnbd_disk *disk = container_of(work, struct rnbd_disk, settle.work);
	unsigned long ios = part_stat_read(disk->gd->part0, ios[STAT_WRITE]);

	if (ios != disk->settle_ios)
		rnbd_settle_later(disk);
	else
		rnbd_flush_if_needed(disk);
	disk->settle_ios = ios;
}

static void rnbd_note_success(struct rnbd_disk *disk, struct request *rq)
{
	struct rnbd_req *req = blk_mq_rq_to_pdu(rq);

	if (req_op(rq) == REQ_OP_FLUSH) {
		guard(spinlock_irqsave)(&disk->lock);
		disk->flushed_at = max(disk->flushed_at, req->flush);
	} else if (op_is_write(req_op(rq)) && !READ_ONCE(disk->marked) &&
		   READ_ONCE(disk->device.features) & RNBD_HAS_CACHE &&
		   !(rq->cmd_flags & REQ_FUA)) {
		guard(spinlock_irqsave)(&disk->lock);
		WRITE_ONCE(disk->marked, true);
		disk->written_at = disk->flushes_sent + 1;
		rnbd_settle_later(disk);
	}
}

static struct rtrs_permit *rnbd_permit_get(struct rnbd_disk *disk)
{
	struct rtrs_permit *permit;

	permit = rtrs_clt_get_permit(disk->sess->rtrs, RTRS_IO_CON, RTRS_PERMIT_NOWAIT);
	if (unlikely(!permit) && disk->spare && !test_and_set_bit_lock(0, &disk->spare_busy))
		return disk->spare;
	return permit;
}

/* RTRS is done with the request. It still counts as in flight. */
static void rnbd_req_unprepare(struct rnbd_disk *disk, struct rnbd_req *req)
{
	if (req->table.nents)
		sg_free_table_chained(&req->table, RNBD_INLINE_SEGMENTS);
	if (unlikely(req->permit == disk->spare))
		clear_bit_unlock(0, &disk->spare_busy);
	else
		rtrs_clt_put_permit(disk->sess->rtrs, req->permit);
}

/* Whoever sees that it is no longer in flight sees what it has done to the disk. */
static void rnbd_req_landed(struct rnbd_req *req)
{
	/* Pairs with rnbd_flight_add(). */
	smp_store_release(&req->permit, NULL);
}

/* Gives the disk a request that is not with RTRS. @err is why, if it has been. */
static void rnbd_take_back(struct rnbd_disk *disk, struct rnbd_req *req, int err)
{
	unsigned long flags;
	bool judged;

	spin_lock_irqsave(&disk->lock, flags);
	if (err == RNBD_BOUNCED) {
		disk->counts[RNBD_BOUNCES]++;
	} else if (err == -ECONNABORTED && disk->state == RNBD_OPENED) {
		rnbd_disk_lose(disk, RNBD_OUTAGE);
		rnbd_mend_soon(disk);
	} else if (err && disk->state == RNBD_OPENED && req->id == disk->device.id) {
		/* A plain server gives the id to its next device, which we must not close. */
		if (!disk->extended) {
			disk->handle_epoch = 1;
			rnbd_disk_fail(disk, RNBD_CLOSED_BY_SERVER);
		}
		rnbd_disk_lose(disk, RNBD_UNKNOWN_ID);
		rnbd_mend_soon(disk);
	}
	/* md retries a failed write sector by sector. None of those needs a judgment of its own. */
	judged = disk->state == RNBD_HOLDING && disk->impatient && rnbd_mirror_goes_on(disk);
	if (!judged && list_empty(&disk->held) && err != RNBD_BOUNCED)
		rnbd_judge_soon(disk->sess);
	else
		queue_delayed_work(rnbd_judge_wq, &disk->sess->judge, HZ / 100);
	list_add_tail(&req->node, &disk->held);
	rnbd_req_landed(req);
	rnbd_disk_unlock(disk, flags, judged);
}

static void rnbd_complete_rq(struct request *rq)
{
	blk_mq_end_request(rq, ((struct rnbd_req *)blk_mq_rq_to_pdu(rq))->status);
}

/* Statuses that ask for a retry are the block layer's own, and not a server's to give. */
static blk_status_t rnbd_status(int err)
{
	return err == -EAGAIN || err == -ENOMEM || err == -EBUSY ? BLK_STS_IOERR :
								   errno_to_blk_status(err);
}

static bool rnbd_may_go_again(struct rnbd_disk *disk, struct rnbd_req *req, int err)
{
	if (err == -ECONNABORTED)
		return ++req->rides < RNBD_MAX_RIDES;
	return err == -ENOTCONN || (err == RNBD_BOUNCED && READ_ONCE(disk->extended));
}

static bool rnbd_goes_on_in_parts(struct request *rq, int err)
{
	struct rnbd_req *req = blk_mq_rq_to_pdu(rq);

	if (!err)
		return blk_update_request(rq, BLK_STS_OK, req->part);
	if (err != -EMSGSIZE || req->in_parts)
		return false;
	req->in_parts = true;
	return true;
}

static void rnbd_confirmed(void *priv, int err)
{
	struct request *rq = priv;
	struct rnbd_req *req = blk_mq_rq_to_pdu(rq);
	struct rnbd_disk *disk = rnbd_disk_of(rq);
	unsigned long flags;

	trace_rnbd_clt_done(disk->index, rq->tag, err);
	rnbd_req_unprepare(disk, req);
	if (likely(!err)) {
		rnbd_note_success(disk, rq);
	} else if (rnbd_may_go_again(disk, req, err)) {
		rnbd_take_back(disk, req, err);
		return;
	}
	rnbd_req_landed(req);
	if (unlikely(err || req->part) && rnbd_goes_on_in_parts(rq, err)) {
		blk_mq_requeue_request(rq, true);
		return;
	}

	/* The server has room again for what it has bounced. */
	if (unlikely(!list_empty(&disk->held))) {
		spin_lock_irqsave(&disk->lock, flags);
		rnbd_disk_unlock(disk, flags, 2);
	}
	req->status = likely(!err) ? BLK_STS_OK : rnbd_status(err);
	if (!blk_mq_complete_request_remote(rq))
		rnbd_complete_rq(rq);
}

/* Returns false for an operation that the disk has not offered. */
static bool rnbd_describe_rq(struct rnbd_io *io, struct request *rq)
{
	*io = (struct rnbd_io){
		.sector		= blk_rq_pos(rq),
		.len		= blk_rq_bytes(rq),
		.flags		= rq_is_sync(rq) ? RNBD_IO_SYNC : 0,
		.priority	= req_get_ioprio(rq),
	};
	switch (req_op(rq)) {
	case REQ_OP_READ:
		io->op = RNBD_OP_READ;
		return true;
	case REQ_OP_WRITE:
		io->op = RNBD_OP_WRITE;
		io->flags |= rq->cmd_flags & REQ_FUA ? RNBD_IO_FUA : 0;
		return true;
	case REQ_OP_FLUSH:
		*io = (struct rnbd_io){
			.op = RNBD_OP_FLUSH, .flags = RNBD_IO_SYNC | RNBD_IO_FUA, .sector = U64_MAX
		};
		return true;
	case REQ_OP_DISCARD:
		io->op = RNBD_OP_DISCARD;
		return true;
	case REQ_OP_SECURE_ERASE:
		io->op = RNBD_OP_ERASE;
		return true;
	case REQ_OP_WRITE_ZEROES:
		io->op = RNBD_OP_ZEROES;
		io->flags |= rq->cmd_flags & REQ_NOUNMAP ? RNBD_IO_NOUNMAP : 0;
		return true;
	default:
		return false;
	}
}

/* Cuts @io and its @nents entries to what the session must take. Returns how many are left. */
static int rnbd_cut(struct rnbd_disk *disk, struct rnbd_req *req, struct rnbd_io *io, int nents)
{
	struct scatterlist *sg = req->table.sgl;
	struct rtrs_attrs attrs;
	u32 left;

	if (rtrs_clt_query(disk->sess->rtrs, &attrs))
		return -ECONNABORTED;
	/* Data that begins inside a page takes one more entry. */
	left = round_down(min(attrs.max_io_size, (attrs.max_segments - 1) * SZ_4K),
			  queue_logical_block_size(disk->gd->queue));
	if (!nents || !left || io->len <= left)
		return nents;

	io->len = left;
	req->part = left;
	for (nents = 1; sg->length < left; nents++, sg = sg_next(sg))
		left -= sg->length;
	sg->length = left;
	return nents;
}

static int rnbd_submit(struct rnbd_disk *disk, struct request *rq, const struct rnbd_io *io,
		       int nents)
{
	struct rtrs_clt_req_ops ops = { rq, rnbd_confirmed };
	struct rnbd_req *req = blk_mq_rq_to_pdu(rq);
	struct rnbd_wire_io wire;
	struct kvec vec = { &wire, sizeof(wire) };

	rnbd_io_encode(&wire, io);
	return rtrs_clt_request(rnbd_op_writes(io->op) ? WRITE : READ, &ops, disk->sess->rtrs,
				req->permit, &vec, 1, nents ? io->len : 0, req->table.sgl, nents);
}

/* The request has a permit. If this succeeds, it may be confirmed at any time. */
static int rnbd_send(struct rnbd_disk *disk, struct request *rq, struct rnbd_io *io,
		     struct rtrs_clt_batch *batch)
{
	struct rnbd_req *req = blk_mq_rq_to_pdu(rq);
	int err = 0, nents = req->table.nents ? blk_rq_map_sg(rq, req->table.sgl) : 0;

	if (io->op == RNBD_OP_FLUSH) {
		guard(spinlock_irqsave)(&disk->lock);
		req->flush = ++disk->flushes_sent;
		WRITE_ONCE(disk->marked, false);
	}
	io->id = READ_ONCE(disk->device.id);
	req->id = io->id;
	req->part = 0;
	trace_rnbd_clt_io(disk->index, rq->tag, io->op | io->flags, io->sector, io->len);

	if (likely(!req->in_parts)) {
		if (batch)
			rtrs_clt_batch_add(batch, req->permit);
		err = rnbd_submit(disk, rq, io, nents);
		if (likely(err != -EMSGSIZE && err != -EINVAL))
			return err;
	}
	nents = rnbd_cut(disk, req, io, nents);
	if (nents < 0)
		return nents;
	return req->part || req->in_parts ? rnbd_submit(disk, rq, io, nents) : err;
}

/*
 * Gets what the request needs to be sent: a permit, and room for its list. It gets nothing if
 * the disk is not open. If this fails, the request is still the block layer's.
 */
static blk_status_t rnbd_prepare(struct request *rq, struct rnbd_io *io)
{
	struct rnbd_req *req = blk_mq_rq_to_pdu(rq);
	struct rnbd_disk *disk = rnbd_disk_of(rq);

	if (unlikely(!rnbd_describe_rq(io, rq)))
		return BLK_STS_NOTSUPP;
	if (!(rq->rq_flags & RQF_DONTPREP)) {
		rq->rq_flags |= RQF_DONTPREP;
		req->rides = 0;
		req->in_parts = false;
		WRITE_ONCE(req->sent, jiffies);
	}
	if (unlikely(rq->cmd_flags & REQ_SWAP) && !READ_ONCE(disk->reserve.wanted))
		rnbd_reserve_want(&disk->reserve, true);

	/* Pairs with rnbd_disk_enter(). */
	if (unlikely(smp_load_acquire(&disk->state) != RNBD_OPENED))
		return BLK_STS_OK;
	WRITE_ONCE(req->permit, rnbd_permit_get(disk));
	if (unlikely(!req->permit))
		return BLK_STS_RESOURCE;

	req->table = (struct sg_table){ .sgl = req->segments };
	if (!rnbd_op_has_data(io->op) ||
	    likely(!sg_alloc_table_chained(&req->table, blk_rq_nr_phys_segments(rq), req->segments,
					   RNBD_INLINE_SEGMENTS)))
		return BLK_STS_OK;
	req->table.nents = 0;
	rnbd_req_unprepare(disk, req);
	rnbd_req_landed(req);
	return BLK_STS_RESOURCE;
}

static void rnbd_start(struct request *rq, struct rnbd_io *io, struct rtrs_clt_batch *batch)
{
	struct rnbd_req *req = blk_mq_rq_to_pdu(rq);
	struct rnbd_disk *disk = rnbd_disk_of(rq);
	int err;

	blk_mq_start_request(rq);
	if (unlikely(!req->permit)) {
		rnbd_take_back(disk, req, 0);
		return;
	}
	err = rnbd_send(disk, rq, io, batch);
	if (likely(!err))
		return;

	rnbd_req_unprepare(disk, req);
	if (err == -ECONNABORTED) {
		rnbd_take_back(disk, req, err);
	} else {
		rnbd_req_landed(req);
		blk_mq_end_request(rq, BLK_STS_IOERR);
	}
}

/* This runs under RCU, which RTRS waits for between a lost session and its successor. */
static blk_status_t rnbd_queue_rq(struct blk_mq_hw_ctx *hctx, const struct blk_mq_queue_data *bd)
{
	struct rnbd_io io;
	blk_status_t status = rnbd_prepare(bd->rq, &io);

	if (likely(status == BLK_STS_OK))
		rnbd_start(bd->rq, &io, NULL);
	return status;
}

/* So does this. What it leaves on the list comes to rnbd_queue_rq(). */
static void rnbd_queue_rqs(struct rq_list *rqs)
{
	struct rtrs_clt_batch batch = {};
	struct request *rq;
	struct rnbd_io io;

	while ((rq = rq_list_peek(rqs)) && rnbd_prepare(rq, &io) == BLK_STS_OK) {
		rq_list_pop(rqs);
		rnbd_start(rq, &io, &batch);
	}
	rtrs_clt_batch_send(&batch);
}

/*
 * The interrupt may take a completion first. After a 0 the block layer would spin on, for a
 * request that has ended. After an error its caller looks at the request, and polls again.
 */
static int rnbd_poll(struct blk_mq_hw_ctx *hctx, struct io_comp_batch *batch)
{
	struct rnbd_disk *disk = hctx->queue->queuedata;

	return rtrs_clt_rdma_cq_direct(disk->sess->rtrs, UINT_MAX) ?: -EAGAIN;
}

static void rnbd_map_queues(struct blk_mq_tag_set *tags)
{
	unsigned int polled = container_of(tags, struct rnbd_disk, tags)->nr_poll_queues;
	struct blk_mq_queue_map *map = tags->map;

	map[HCTX_TYPE_DEFAULT].nr_queues = tags->nr_hw_queues - polled;
	blk_mq_map_queues(&map[HCTX_TYPE_DEFAULT]);
	if (!polled)
		return;
	map[HCTX_TYPE_READ].nr_queues = 0;
	map[HCTX_TYPE_POLL].nr_queues = polled;
	map[HCTX_TYPE_POLL].queue_offset = map[HCTX_TYPE_DEFAULT].nr_queues;
	blk_mq_map_queues(&map[HCTX_TYPE_POLL]);
}

const struct blk_mq_ops rnbd_mq_ops = {
	.queue_rq	= rnbd_queue_rq,
	.queue_rqs	= rnbd_queue_rqs,
	.complete	= rnbd_complete_rq,
	.poll		= rnbd_poll,
	.map_queues	= rnbd_map_queues,
};

static bool rnbd_flight_add(struct request *rq, void *data)
{
	struct rnbd_req *req = blk_mq_rq_to_pdu(rq);
	struct rnbd_flight *flight = data;

	/* Pairs with rnbd_req_landed(). */
	if (smp_load_acquire(&req->permit)) {
		long age = jiffies - READ_ONCE(req->sent);

		flight->count++;
		flight->oldest = max_t(long, flight->oldest, age);
		flight->fail_fast |= rnbd_fails_fast(rq);
	}
	return true;
}

/* The caller does not hold the disk's lock. */
struct rnbd_flight rnbd_flight_of(struct rnbd_disk *disk)
{
	struct rnbd_flight flight = {};

	blk_mq_tagset_busy_iter(&disk->tags, rnbd_flight_add, &flight);
	return flight;
}

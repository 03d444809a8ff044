// SPDX-License-Identifier: GPL-2.0
/*
 * The server's I/O path. It takes no lock and allocates nothing.
 *
 * submit_bio() may sleep for as long as its device is stuck. So each handle submits from work
 * items of its own, and the requests of other disks go by. The bio is in the request's pdu,
 * and its data in the request's buffer; both stay ours until we answer.
 */
#include <linux/ioprio.h>
#include <linux/nospec.h>
#include <trace/events/rnbd_srv.h>

#include "server.h"

static void rnbd_io_finish(struct rnbd_srv_req *req, int err)
{
	struct rnbd_handle *handle = req->handle;

	trace_rnbd_srv_done(handle->sess->label, handle->told.id, req->op->tag, err);
	if (unlikely(err))
		this_cpu_inc(handle->queues->stats.of[RNBD_STAT_ERRORS]);
	bio_uninit(&req->bio);
	rtrs_srv_answer(req->op, err, in_task() && READ_ONCE(req->queue->batcher) == current);
	percpu_ref_put(&handle->inflight);
}

static void rnbd_io_end(struct bio *bio)
{
	rnbd_io_finish(container_of(bio, struct rnbd_srv_req, bio),
		       blk_status_to_errno(bio->bi_status));
}

/* Only a write can carry FUA, so these need a flush of their own to be durable. */
static bool rnbd_io_needs_flush(const struct rnbd_srv_req *req)
{
	enum req_op op = bio_op(&req->bio);

	return unlikely(op == REQ_OP_WRITE_ZEROES || op == REQ_OP_SECURE_ERASE) &&
	       req->handle->write_through && bdev_write_cache(req->handle->bdev);
}

void rnbd_queue_run(struct work_struct *work)
{
	struct rnbd_queue *queue = container_of(work, struct rnbd_queue, work);
	struct llist_node *ios = llist_del_all(&queue->ios);
	bool several = ios && ios->next;
	struct rnbd_srv_req *req, *next;
	struct blk_plug plug;

	if (several) {
		ios = llist_reverse_order(ios);
		WRITE_ONCE(queue->batcher, current);
		blk_start_plug(&plug);
	}
	llist_for_each_entry_safe(req, next, ios, node) {
		if (rnbd_io_needs_flush(req))
			rnbd_io_finish(req, submit_bio_wait(&req->bio) ?:
					    blkdev_issue_flush(req->handle->bdev));
		else
			submit_bio(&req->bio);
	}
	if (several) {
		blk_finish_plug(&plug);
		WRITE_ONCE(queue->batcher, NULL);
	}
}

static bool rnbd_device_can(struct block_device *bdev, const struct rnbd_io *io)
{
	switch (io->op) {
	case RNBD_OP_DISCARD:
		return bdev_max_discard_sectors(bdev);
	case RNBD_OP_ZEROES:
		return bdev_write_zeroes_sectors(bdev);
	case RNBD_OP_ERASE:
		return io->len >> SECTOR_SHIFT <= bdev_max_secure_erase_sectors(bdev);
	default:
		return true;
	}
}

/* submit_bio() enforces neither the mode that a device was opened in, nor its block size. */
static enum rnbd_reason rnbd_io_check(const struct rnbd_handle *handle, const struct rnbd_io *io)
{
	struct block_device *bdev = handle->bdev;
	sector_t size = bdev_nr_sectors(bdev);

	if (rnbd_op_writes(io->op) && !rnbd_handle_writes(handle))
		return RNBD_NOT_WRITABLE;
	if (rnbd_op_writes(io->op) && bdev_read_only(bdev))
		return RNBD_READ_ONLY;
	if (io->sector > size || io->len >> SECTOR_SHIFT > size - io->sector)
		return RNBD_OUT_OF_RANGE;
	if ((io->sector << SECTOR_SHIFT | io->len) & (bdev_logical_block_size(bdev) - 1))
		return RNBD_MISALIGNED;
	return rnbd_device_can(bdev, io) ? RNBD_NONE : RNBD_UNSUPPORTED;
}

static blk_opf_t rnbd_io_opf(const struct rnbd_handle *handle, const struct rnbd_io *io)
{
	blk_opf_t opf = io->flags & RNBD_IO_SYNC ? REQ_SYNC : 0;

	switch (io->op) {
	case RNBD_OP_READ:
		return REQ_OP_READ | opf;
	case RNBD_OP_WRITE:
		/* As for direct I/O, which keeps writeback throttling off it. */
		if (opf)
			opf |= REQ_IDLE;
		if (io->flags & RNBD_IO_FUA || handle->write_through)
			opf |= REQ_FUA;
		return REQ_OP_WRITE | opf | (io->flags & RNBD_IO_PREFLUSH ? REQ_PREFLUSH : 0);
	case RNBD_OP_FLUSH:
		return REQ_OP_WRITE | REQ_PREFLUSH | REQ_SYNC;
	case RNBD_OP_DISCARD:
		return REQ_OP_DISCARD | opf;
	case RNBD_OP_ERASE:
		return REQ_OP_SECURE_ERASE | opf;
	default:
		return REQ_OP_WRITE_ZEROES | opf | (io->flags & RNBD_IO_NOUNMAP ? REQ_NOUNMAP : 0);
	}
}

/* Real time would let one client starve the device's other users. */
static u16 rnbd_io_priority(u16 wanted)
{
	switch (IOPRIO_PRIO_CLASS(wanted)) {
	case IOPRIO_CLASS_RT:
		return IOPRIO_CLASS_BE << IOPRIO_CLASS_SHIFT;
	case IOPRIO_CLASS_BE:
	case IOPRIO_CLASS_IDLE:
		return wanted & (IOPRIO_CLASS_MASK << IOPRIO_CLASS_SHIFT | (IOPRIO_NR_LEVELS - 1));
	default:
		return 0;
	}
}

static void rnbd_io_count(struct rnbd_handle *handle, const struct rnbd_io *io)
{
	static const enum rnbd_stat stats[RNBD_NR_OPS] = {
		[RNBD_OP_READ] = RNBD_STAT_READS,	[RNBD_OP_WRITE] = RNBD_STAT_WRITES,
		[RNBD_OP_FLUSH] = RNBD_STAT_FLUSHES,	[RNBD_OP_DISCARD] = RNBD_STAT_DISCARDS,
		[RNBD_OP_ERASE] = RNBD_STAT_DISCARDS,	[RNBD_OP_ZEROES] = RNBD_STAT_WRITES,
	};
	enum rnbd_stat stat = stats[array_index_nospec(io->op, RNBD_NR_OPS)];

	this_cpu_inc(handle->queues->stats.of[stat]);
	if (rnbd_op_has_data(io->op))
		this_cpu_add(handle->queues->stats.of[stat + 1], io->len);
}

static void rnbd_io_add_data(struct bio *bio, const struct rtrs_srv_op *op, void *data, u32 len)
{
	void *const *block = op->blocks ?: &data;

	do {
		u32 size = op->blocks ? min_t(u32, len, RTRS_BLOCK_SIZE) : len;

		__bio_add_page(bio, virt_to_page(*block), size, offset_in_page(*block));
		len -= size;
		block++;
	} while (len);
}

static void rnbd_io_queue(struct rnbd_handle *handle, struct rtrs_srv_op *op,
			  const struct rnbd_io *io, void *data)
{
	struct rnbd_srv_req *req = op->pdu;
	struct rnbd_queue *queue = raw_cpu_ptr(handle->queues);

	trace_rnbd_srv_io(handle->sess->label, io->id, op->tag, io->op | io->flags, io->sector,
			  io->len);
	rnbd_io_count(handle, io);
	req->op = op;
	req->handle = handle;
	req->queue = queue;

	bio_init(&req->bio, handle->bdev, req->bvecs, RTRS_MAX_BLOCKS, rnbd_io_opf(handle, io));
	if (rnbd_op_has_data(io->op))
		rnbd_io_add_data(&req->bio, op, data, io->len);
	else
		req->bio.bi_iter.bi_size = io->len;
	req->bio.bi_iter.bi_sector = io->sector;
	req->bio.bi_end_io = rnbd_io_end;
	if (READ_ONCE(handle->sess->priorities))
		req->bio.bi_ioprio = rnbd_io_priority(io->priority);

	percpu_ref_get(&handle->inflight);
	if (llist_add(&req->node, &queue->ios))
		queue_work(rnbd_srv_io_wq, &queue->work);
}

/* Whoever closes a handle and waits for a grace period then finds all its requests in its group. */
static struct rnbd_handle *rnbd_io_enter(struct rnbd_srv_sess *sess, struct rtrs_srv_op *op, u32 id)
{
	struct rnbd_handle *handle;

	guard(rcu)();
	handle = xa_load(&sess->handles, id);
	if (unlikely(!handle || !percpu_ref_tryget_live_rcu(&handle->inflight)))
		return NULL;
	WRITE_ONCE(op->group, handle);
	return handle;
}

/* Returns 0 if the request will be answered, or else its status. */
int rnbd_srv_io(struct rnbd_srv_sess *sess, struct rtrs_srv_op *op, const struct rnbd_message *msg,
		void *data)
{
	struct rnbd_handle *handle;
	enum rnbd_reason reason;
	struct rnbd_io io;
	int status = 0;

	reason = rnbd_io_decode(&io, msg) ? RNBD_NONE : RNBD_BAD_REQUEST;
	handle = rnbd_io_enter(sess, op, io.id);
	reason = reason ?: handle ? rnbd_io_check(handle, &io) : RNBD_UNKNOWN_ID;
	if (unlikely(reason)) {
		rnbd_srv_refuse(sess, handle ? handle->export : NULL, handle ? handle->label : "-",
				reason, false);
		status = rnbd_srv_reasons[reason].err;
	} else if (unlikely(op->last_buffer) && handle->extended &&
		   rtrs_srv_count(sess->rtrs, handle) > 1) {
		/* If this disk is stuck, it would take the whole session with it. */
		status = RNBD_BOUNCED;
	} else if (io.op == RNBD_OP_FLUSH && !rnbd_handle_writes(handle)) {
		rtrs_srv_answer(op, 0, false);
	} else {
		rnbd_io_queue(handle, op, &io, data);
	}
	if (handle)
		percpu_ref_put(&handle->inflight);
	return status;
}

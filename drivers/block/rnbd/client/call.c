// SPDX-License-Identifier: GPL-2.0
/*
 * A disk's commands, each sent and waited for.
 *
 * A command belongs to one epoch of its session, since its ids and its dialect mean nothing
 * to the next. It ends with an answer or with that epoch, which the judge sees to if an unmap
 * is waiting. One that gets no answer returns %RNBD_OUTAGE.
 */
#include <linux/uio.h>

#include "client.h"

#define RNBD_PERMIT_PAUSE_MS 10

struct rnbd_call {
	struct completion done;
	int status;
};

static void rnbd_call_confirmed(void *priv, int status)
{
	struct rnbd_call *call = priv;

	call->status = status;
	complete(&call->done);
}

/* RTRS would have us wait without end for permits that stuck disks have. */
static struct rtrs_permit *rnbd_call_permit(struct rnbd_sess *sess, u32 epoch)
{
	struct rtrs_permit *permit;

	while (READ_ONCE(sess->epoch) == epoch) {
		permit = rtrs_clt_get_permit(sess->rtrs, RTRS_ADMIN_CON, RTRS_PERMIT_NOWAIT);
		if (permit)
			return permit;
		if (sess->admin_permit && !test_and_set_bit_lock(0, &sess->admin_busy))
			return sess->admin_permit;
		schedule_timeout_idle(msecs_to_jiffies(RNBD_PERMIT_PAUSE_MS));
	}
	return NULL;
}

static int rnbd_call_with(struct rnbd_disk *disk, u32 epoch, struct rtrs_permit *permit,
			  const struct kvec *vec, size_t reply_len)
{
	struct rnbd_call call = { COMPLETION_INITIALIZER_ONSTACK(call.done) };
	struct rtrs_clt_req_ops ops = { &call, rnbd_call_confirmed };
	struct scatterlist sg;
	int err = -ECONNABORTED;

	memset(disk->reply, 0, reply_len);
	sg_init_one(&sg, disk->reply, reply_len);
	scoped_guard(rcu)
		if (READ_ONCE(disk->sess->epoch) == epoch)
			err = rtrs_clt_request(reply_len ? READ : WRITE, &ops, disk->sess->rtrs,
					       permit, vec, 1, reply_len, &sg, !!reply_len);
	if (err)
		return err;
	wait_for_completion_state(&call.done, TASK_IDLE);
	return call.status;
}

/* The answer, of @reply_len bytes, is left in the disk's buffer. */
static int rnbd_call(struct rnbd_disk *disk, u32 epoch, void *message, size_t len, size_t reply_len)
{
	struct rnbd_sess *sess = disk->sess;
	struct kvec vec = { message, len };
	struct rtrs_permit *permit;
	int err;

	permit = rnbd_epoch_is_up(epoch) ? rnbd_call_permit(sess, epoch) : NULL;
	if (!permit)
		return -ECONNABORTED;
	err = rnbd_call_with(disk, epoch, permit, &vec, reply_len);
	if (permit == sess->admin_permit)
		clear_bit_unlock(0, &sess->admin_busy);
	else
		rtrs_clt_put_permit(sess->rtrs, permit);
	return err;
}

/* A plain server gives only an errno. The first reason that has it is the usual one. */
static enum rnbd_reason rnbd_reason_of(int err)
{
	static const enum rnbd_reason reasons[] = {
		RNBD_OUTAGE, RNBD_NOT_FOUND, RNBD_NOT_BLOCK, RNBD_BAD_NAME, RNBD_READ_ONLY,
		RNBD_CLAIMED, RNBD_HAS_WRITER, RNBD_DUPLICATE, RNBD_NO_MEMORY, RNBD_REMOVED,
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(reasons); i++)
		if (rnbd_clt_reasons[reasons[i]].err == err)
			return reasons[i];
	return RNBD_OPEN_FAILED;
}

/* Finds out what the server of this epoch speaks, unless another disk has. */
enum rnbd_reason rnbd_greet(struct rnbd_disk *disk, u32 epoch, bool *extended)
{
	struct rnbd_sess *sess = disk->sess;
	struct rnbd_wire_greeting wire;
	u64 nonce = get_random_u64();
	int err;

	scoped_guard(mutex, &sess->mutex) {
		*extended = sess->extended;
		if (rnbd_epoch_is_up(epoch) && sess->greeted == epoch)
			return RNBD_NONE;
	}
	err = rnbd_call(disk, epoch, &wire, rnbd_greeting_encode(&wire, nonce), sizeof(wire));
	if (err)
		return rnbd_reason_of(err);
	*extended = rnbd_greeting_reply_is_extended(disk->reply, nonce);

	guard(mutex)(&sess->mutex);
	sess->extended = *extended;
	sess->greeted = epoch;
	return RNBD_NONE;
}

/* Sends the disk's open. With %RNBD_BAD_REPLY, too, the server has the device open. */
enum rnbd_reason rnbd_call_open(struct rnbd_disk *disk, u32 epoch, struct rnbd_description *device)
{
	bool extended = disk->open.extended;
	union rnbd_wire_request wire;
	int err;

	err = rnbd_call(disk, epoch, &wire, rnbd_open_encode(&wire, &disk->open),
			extended ? sizeof(struct rnbd_wire_description) :
				   sizeof(struct rnbd_wire_open_reply));
	if (err)
		return rnbd_reason_of(err);
	return extended ? rnbd_description_decode(device, disk->reply) :
			  rnbd_open_reply_decode(device, disk->reply);
}

/* Asks about the disk's handle. A plain server answers a repeated open in that way. */
enum rnbd_reason rnbd_call_query(struct rnbd_disk *disk, struct rnbd_description *device)
{
	struct rnbd_wire_id wire;
	int err;

	if (!disk->extended)
		return rnbd_call_open(disk, disk->handle_epoch, device);
	err = rnbd_call(disk, disk->handle_epoch, &wire,
			rnbd_id_encode(&wire, RNBD_QUERY, disk->device.id),
			sizeof(struct rnbd_wire_description));
	return err ? rnbd_reason_of(err) : rnbd_description_decode(device, disk->reply);
}

/* Asks for the exports @after that name. The listing is left in the disk's buffer. */
enum rnbd_reason rnbd_call_list(struct rnbd_disk *disk, u32 epoch, const char *after)
{
	struct rnbd_wire_list wire;
	int err = rnbd_call(disk, epoch, &wire, rnbd_list_encode(&wire, after),
			    sizeof(struct rnbd_wire_listing));

	/* That is how a server refuses a type that it does not know. */
	if (err == -EINVAL)
		return RNBD_UNSUPPORTED;
	if (err)
		return rnbd_reason_of(err);
	return rnbd_listing_check(disk->reply, after) ? RNBD_NONE : RNBD_BAD_REPLY;
}

/* Closes the disk's handle, if it has one. Ours then ends the I/O that hangs there. */
void rnbd_call_close(struct rnbd_disk *disk)
{
	struct rnbd_wire_id wire;
	u32 epoch;

	scoped_guard(spinlock_irq, &disk->lock) {
		epoch = disk->handle_epoch;
		disk->handle_epoch = 1;
	}
	rnbd_call(disk, epoch, &wire, rnbd_id_encode(&wire, RNBD_CLOSE, disk->device.id), 0);
}

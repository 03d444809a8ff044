/* SPDX-License-Identifier: GPL-2.0 */
/* What both ends of a native connection do alike: credits, and building messages. */
#ifndef RTRS_CORE_NATIVE_CHAN_H
#define RTRS_CORE_NATIVE_CHAN_H

#include "../conn.h"
#include "wire.h"

/* With the drain's entry, and the one that some drivers add, these are powers of two. */
#define RTRS_CHAN_SEND_WRS	126
#define RTRS_CHAN_MAX_RECVS	62

#define RTRS_CHAN_MAX_SGE	8
#define RTRS_CHAN_CHAIN		8	/* messages that ring the doorbell once */

#define RTRS_CHAN_SHAPE {				\
	.send_wrs	= RTRS_CHAN_SEND_WRS,		\
	.recv_wrs	= RTRS_CHAN_MAX_RECVS,		\
	.send_sge	= RTRS_CHAN_MAX_SGE,		\
}

/**
 * struct rtrs_chan - the credits of a connection; under its lock
 * @conn: the connection
 * @charge: optional; is asked before receives beyond the minimum are added,
 *	and told, with a negative size, when they go
 * @release_fetch_conn: optional; the peer no longer needs that connection
 * @sent: messages so far; all the counts wrap
 * @limit: what the peer has granted us
 * @received: messages so far
 * @granted: what we have granted the peer
 * @grantable: receives posted so far
 * @recvs: how many receives there are
 * @msg_size: of the receives at both ends
 * @inline_max: the most data that a request or a reply carries in its message
 * @to_return: credits that we are about to give up
 * @busy: records have been sent since the last tick
 * @grant_now: tell the peer of all it may have, though it is not short
 * @leaving: the peer is still to be told that we are done with the connection
 * @wrs: the SENDs of the post that is being built
 * @sges: for each, the header and records, then the inline data
 */
struct rtrs_chan {
	struct rtrs_conn *conn;
	bool (*charge)(struct rtrs_conn *conn, long bytes);
	void (*release_fetch_conn)(struct rtrs_path *path);
	u32 sent;
	u32 limit;
	u32 received;
	u32 granted;
	u32 grantable;
	u32 recvs;
	u32 msg_size;
	u32 inline_max;
	u32 to_return;
	bool busy;
	bool grant_now;
	bool leaving;
	struct ib_send_wr wrs[RTRS_CHAN_CHAIN];
	struct ib_sge sges[RTRS_CHAN_CHAIN][RTRS_CHAN_MAX_SGE];
};

/**
 * struct rtrs_outgoing - a message being built
 * @post: what must go ahead of it, and who wants its completion
 * @wr: the SEND, in the channel
 * @header: in the connection's ring; the records follow it
 * @records_len: so far
 * @len: so far, with the header and the inline data
 */
struct rtrs_outgoing {
	struct rtrs_post post;
	struct ib_send_wr *wr;
	struct rtrs_native_wire_header *header;
	u32 records_len;
	u32 len;
};

static inline u32 rtrs_chan_credits(const struct rtrs_chan *chan)
{
	return chan->limit - chan->sent;
}

/* Appends inline data that rtrs_chan_add_record() has made room for. */
static inline void rtrs_chan_add_data(struct rtrs_chan *chan, struct rtrs_outgoing *out,
				      u64 dma, u32 len)
{
	out->wr->sg_list[out->wr->num_sge++] = rtrs_conn_sge(chan->conn, dma, len);
}

int rtrs_chan_init(struct rtrs_chan *chan, struct rtrs_conn *conn);
void rtrs_chan_exit(struct rtrs_chan *chan);
bool rtrs_chan_receive(struct rtrs_chan *chan, struct rtrs_recv *recv, struct rtrs_native_msg *msg);
void rtrs_chan_repost(struct rtrs_chan *chan, struct rtrs_recv *recv);
bool rtrs_chan_begin(struct rtrs_chan *chan, struct rtrs_outgoing *out);
void *rtrs_chan_add_record(struct rtrs_chan *chan, struct rtrs_outgoing *out, u32 size,
			   u32 data_len, u32 sges, u32 wrs);
void rtrs_chan_seal(struct rtrs_chan *chan, struct rtrs_outgoing *out, u8 type);
bool rtrs_chan_extend(struct rtrs_chan *chan, struct rtrs_outgoing *out);
void rtrs_chan_send(struct rtrs_chan *chan, struct rtrs_outgoing *out, u8 type);
bool rtrs_chan_send_record(struct rtrs_chan *chan, u8 type, const void *record, u32 size);
bool rtrs_chan_grant_due(const struct rtrs_chan *chan);
void rtrs_chan_send_control(struct rtrs_chan *chan);
void rtrs_chan_tick(struct rtrs_chan *chan);

#endif /* RTRS_CORE_NATIVE_CHAN_H */

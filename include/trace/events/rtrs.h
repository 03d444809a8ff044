/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The tracepoints of RTRS.
 *
 * Every event begins with whom it concerns. Its own fields follow, in a format
 * that the debug log shares, so that one call site serves both.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rtrs

#ifndef _TRACE_RTRS_TYPES
#define _TRACE_RTRS_TYPES

#include <linux/string.h>
#include <linux/types.h>

/**
 * struct rtrs_ident - whom an event concerns
 * @side: "client", "server" or "core"
 * @sess: the session's name with all but plain ASCII escaped, or "-"
 * @sess_id: tells sessions of one name apart; 0 for none
 * @transport: the debug bit of the path's transport, or 0
 * @ends: "<src,dst,tos>"
 */
struct rtrs_ident {
	const char *side;
	const char *sess;
	u32 sess_id;
	u32 transport;
	char ends[104];
};

#define RTRS_FMT_who		"%s sess=%s sess.id=%u %s "
#define RTRS_FMT_note		"%s"
#define RTRS_FMT_drop		"reason=%s errno=%d detail=%s"
#define RTRS_FMT_status		"%s status=%d"
#define RTRS_FMT_state		"%s -> %s"
#define RTRS_FMT_heartbeat	"%s conn=%u rtt_ns=%llu"
#define RTRS_FMT_timer		"attempt=%u delay_ms=%u"
#define RTRS_FMT_failover	"moved=%u failed=%u"
#define RTRS_FMT_request	"req=%u:%u %s len=%u usr_len=%u"
#define RTRS_FMT_marshal	"req=%u:%u header=%u payload=%u via=%s"
#define RTRS_FMT_outcome	"req=%u:%u status=%d"
#define RTRS_FMT_reply		"req=%u:%u status=%d credits=%u"
#define RTRS_FMT_repeat		"req=%u:%u attempt=%u %s"
#define RTRS_FMT_mr		"req=%u:%u mr.id=%u nents=%u %u@0x%016llx:0x%08x (%s)"
#define RTRS_FMT_post_send	"req=%u:%u cq.id=%u cid=%u (%u SGEs) wrs=%u signalled=%u"
#define RTRS_FMT_post_recv	"cq.id=%u cid=%u size=%u"
#define RTRS_FMT_recvs		"cq.id=%u new=%u posted=%u"
#define RTRS_FMT_credits	"cq.id=%u ours=%u peers=%u"
#define RTRS_FMT_wc		"cq.id=%u cid=%u status=%s vendor_err=0x%x bytes=%u"

/* A string may grow between being measured and being copied. */
#define rtrs_assign(field, text) \
	strscpy(__get_str(field), text, __get_dynamic_array_len(field))

#define RTRS_WHO_FIELDS			\
	__field(u32, sess_id)		\
	__string(side, who->side)	\
	__string(sess, who->sess)	\
	__string(ends, who->ends)

#define RTRS_WHO_ASSIGN()				\
	do {						\
		__entry->sess_id = who->sess_id;	\
		rtrs_assign(side, who->side);		\
		rtrs_assign(sess, who->sess);		\
		rtrs_assign(ends, who->ends);		\
	} while (0)

#define RTRS_WHO_ARGS __get_str(side), __get_str(sess), __entry->sess_id, __get_str(ends)

#endif /* _TRACE_RTRS_TYPES */

#if !defined(_TRACE_RTRS_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RTRS_H

#include <linux/tracepoint.h>

DECLARE_EVENT_CLASS(rtrs_note_class,
	TP_PROTO(const struct rtrs_ident *who, const char *what),
	TP_ARGS(who, what),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__string(what, what)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		rtrs_assign(what, what);
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_note, RTRS_WHO_ARGS, __get_str(what))
);

#define DEFINE_RTRS_NOTE_EVENT(name) \
	DEFINE_EVENT(rtrs_note_class, name, \
		TP_PROTO(const struct rtrs_ident *who, const char *what), \
		TP_ARGS(who, what))

DEFINE_RTRS_NOTE_EVENT(rtrs_path_up);
DEFINE_RTRS_NOTE_EVENT(rtrs_handshake);
DEFINE_RTRS_NOTE_EVENT(rtrs_connection);
DEFINE_RTRS_NOTE_EVENT(rtrs_suspect);
DEFINE_RTRS_NOTE_EVENT(rtrs_resume);
DEFINE_RTRS_NOTE_EVENT(rtrs_failback);
DEFINE_RTRS_NOTE_EVENT(rtrs_path_choice);

DECLARE_EVENT_CLASS(rtrs_drop_class,
	TP_PROTO(const struct rtrs_ident *who, const char *reason, int err,
		 const char *detail),
	TP_ARGS(who, reason, err, detail),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__string(reason, reason)
		__field(int, err)
		__string(detail, detail)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		rtrs_assign(reason, reason);
		__entry->err = err;
		rtrs_assign(detail, detail);
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_drop, RTRS_WHO_ARGS, __get_str(reason),
		  __entry->err, __get_str(detail))
);

#define DEFINE_RTRS_DROP_EVENT(name) \
	DEFINE_EVENT(rtrs_drop_class, name, \
		TP_PROTO(const struct rtrs_ident *who, const char *reason, int err, \
			 const char *detail), \
		TP_ARGS(who, reason, err, detail))

DEFINE_RTRS_DROP_EVENT(rtrs_path_drop);
DEFINE_RTRS_DROP_EVENT(rtrs_refuse);

DECLARE_EVENT_CLASS(rtrs_status_class,
	TP_PROTO(const struct rtrs_ident *who, const char *what, int status),
	TP_ARGS(who, what, status),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__string(what, what)
		__field(int, status)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		rtrs_assign(what, what);
		__entry->status = status;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_status, RTRS_WHO_ARGS, __get_str(what),
		  __entry->status)
);

#define DEFINE_RTRS_STATUS_EVENT(name) \
	DEFINE_EVENT(rtrs_status_class, name, \
		TP_PROTO(const struct rtrs_ident *who, const char *what, int status), \
		TP_ARGS(who, what, status))

DEFINE_RTRS_STATUS_EVENT(rtrs_cm_event);
DEFINE_RTRS_STATUS_EVENT(rtrs_async_error);
DEFINE_RTRS_STATUS_EVENT(rtrs_port_event);

DECLARE_EVENT_CLASS(rtrs_state_class,
	TP_PROTO(const struct rtrs_ident *who, const char *from, const char *to),
	TP_ARGS(who, from, to),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__string(from, from)
		__string(to, to)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		rtrs_assign(from, from);
		rtrs_assign(to, to);
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_state, RTRS_WHO_ARGS, __get_str(from),
		  __get_str(to))
);

#define DEFINE_RTRS_STATE_EVENT(name) \
	DEFINE_EVENT(rtrs_state_class, name, \
		TP_PROTO(const struct rtrs_ident *who, const char *from, const char *to), \
		TP_ARGS(who, from, to))

DEFINE_RTRS_STATE_EVENT(rtrs_path_state);
DEFINE_RTRS_STATE_EVENT(rtrs_sess_state);

TRACE_EVENT(rtrs_heartbeat,
	TP_PROTO(const struct rtrs_ident *who, const char *what, u32 conn, u64 rtt_ns),
	TP_ARGS(who, what, conn, rtt_ns),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__string(what, what)
		__field(u32, conn)
		__field(u64, rtt_ns)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		rtrs_assign(what, what);
		__entry->conn = conn;
		__entry->rtt_ns = rtt_ns;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_heartbeat, RTRS_WHO_ARGS, __get_str(what),
		  __entry->conn, __entry->rtt_ns)
);

TRACE_EVENT(rtrs_reconnect_timer,
	TP_PROTO(const struct rtrs_ident *who, u32 attempt, u32 delay_ms),
	TP_ARGS(who, attempt, delay_ms),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, attempt)
		__field(u32, delay_ms)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->attempt = attempt;
		__entry->delay_ms = delay_ms;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_timer, RTRS_WHO_ARGS, __entry->attempt,
		  __entry->delay_ms)
);

TRACE_EVENT(rtrs_failover,
	TP_PROTO(const struct rtrs_ident *who, u32 moved, u32 failed),
	TP_ARGS(who, moved, failed),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, moved)
		__field(u32, failed)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->moved = moved;
		__entry->failed = failed;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_failover, RTRS_WHO_ARGS, __entry->moved,
		  __entry->failed)
);

DECLARE_EVENT_CLASS(rtrs_request_class,
	TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, const char *op, u32 len,
		 u32 usr_len),
	TP_ARGS(who, tag, seq, op, len, usr_len),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, tag)
		__field(u32, seq)
		__string(op, op)
		__field(u32, len)
		__field(u32, usr_len)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->tag = tag;
		__entry->seq = seq;
		rtrs_assign(op, op);
		__entry->len = len;
		__entry->usr_len = usr_len;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_request, RTRS_WHO_ARGS, __entry->tag, __entry->seq,
		  __get_str(op), __entry->len, __entry->usr_len)
);

#define DEFINE_RTRS_REQUEST_EVENT(name) \
	DEFINE_EVENT(rtrs_request_class, name, \
		TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, const char *op, \
			 u32 len, u32 usr_len), \
		TP_ARGS(who, tag, seq, op, len, usr_len))

DEFINE_RTRS_REQUEST_EVENT(rtrs_req_submit);
DEFINE_RTRS_REQUEST_EVENT(rtrs_srv_request);

TRACE_EVENT(rtrs_marshal,
	TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, u32 header, u32 payload,
		 const char *via),
	TP_ARGS(who, tag, seq, header, payload, via),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, tag)
		__field(u32, seq)
		__field(u32, header)
		__field(u32, payload)
		__string(via, via)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->tag = tag;
		__entry->seq = seq;
		__entry->header = header;
		__entry->payload = payload;
		rtrs_assign(via, via);
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_marshal, RTRS_WHO_ARGS, __entry->tag, __entry->seq,
		  __entry->header, __entry->payload, __get_str(via))
);

DECLARE_EVENT_CLASS(rtrs_outcome_class,
	TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, int status),
	TP_ARGS(who, tag, seq, status),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, tag)
		__field(u32, seq)
		__field(int, status)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->tag = tag;
		__entry->seq = seq;
		__entry->status = status;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_outcome, RTRS_WHO_ARGS, __entry->tag, __entry->seq,
		  __entry->status)
);

#define DEFINE_RTRS_OUTCOME_EVENT(name) \
	DEFINE_EVENT(rtrs_outcome_class, name, \
		TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, int status), \
		TP_ARGS(who, tag, seq, status))

DEFINE_RTRS_OUTCOME_EVENT(rtrs_req_confirm);
DEFINE_RTRS_OUTCOME_EVENT(rtrs_srv_answer);

TRACE_EVENT(rtrs_reply,
	TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, int status, u32 credits),
	TP_ARGS(who, tag, seq, status, credits),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, tag)
		__field(u32, seq)
		__field(int, status)
		__field(u32, credits)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->tag = tag;
		__entry->seq = seq;
		__entry->status = status;
		__entry->credits = credits;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_reply, RTRS_WHO_ARGS, __entry->tag, __entry->seq,
		  __entry->status, __entry->credits)
);

DECLARE_EVENT_CLASS(rtrs_repeat_class,
	TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, u32 attempt,
		 const char *what),
	TP_ARGS(who, tag, seq, attempt, what),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, tag)
		__field(u32, seq)
		__field(u32, attempt)
		__string(what, what)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->tag = tag;
		__entry->seq = seq;
		__entry->attempt = attempt;
		rtrs_assign(what, what);
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_repeat, RTRS_WHO_ARGS, __entry->tag, __entry->seq,
		  __entry->attempt, __get_str(what))
);

#define DEFINE_RTRS_REPEAT_EVENT(name) \
	DEFINE_EVENT(rtrs_repeat_class, name, \
		TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, u32 attempt, \
			 const char *what), \
		TP_ARGS(who, tag, seq, attempt, what))

DEFINE_RTRS_REPEAT_EVENT(rtrs_req_failover);
DEFINE_RTRS_REPEAT_EVENT(rtrs_srv_repeat);

DECLARE_EVENT_CLASS(rtrs_mr_class,
	TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, u32 mr_id, u32 nents,
		 u32 length, u64 address, u32 key, const char *dir),
	TP_ARGS(who, tag, seq, mr_id, nents, length, address, key, dir),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, tag)
		__field(u32, seq)
		__field(u32, mr_id)
		__field(u32, nents)
		__field(u32, length)
		__field(u64, address)
		__field(u32, key)
		__string(dir, dir)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->tag = tag;
		__entry->seq = seq;
		__entry->mr_id = mr_id;
		__entry->nents = nents;
		__entry->length = length;
		__entry->address = address;
		__entry->key = key;
		rtrs_assign(dir, dir);
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_mr, RTRS_WHO_ARGS, __entry->tag, __entry->seq,
		  __entry->mr_id, __entry->nents, __entry->length, __entry->address,
		  __entry->key, __get_str(dir))
);

#define DEFINE_RTRS_MR_EVENT(name) \
	DEFINE_EVENT(rtrs_mr_class, name, \
		TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, u32 mr_id, \
			 u32 nents, u32 length, u64 address, u32 key, const char *dir), \
		TP_ARGS(who, tag, seq, mr_id, nents, length, address, key, dir))

DEFINE_RTRS_MR_EVENT(rtrs_mr_map);
DEFINE_RTRS_MR_EVENT(rtrs_mr_fastreg);
DEFINE_RTRS_MR_EVENT(rtrs_mr_reminv);
DEFINE_RTRS_MR_EVENT(rtrs_mr_localinv);
DEFINE_RTRS_MR_EVENT(rtrs_mr_dereg);
DEFINE_RTRS_MR_EVENT(rtrs_mr_unmap);

TRACE_EVENT(rtrs_post_send,
	TP_PROTO(const struct rtrs_ident *who, u32 tag, u32 seq, u32 cq_id, u32 cid,
		 u32 sges, u32 wrs, u32 signalled),
	TP_ARGS(who, tag, seq, cq_id, cid, sges, wrs, signalled),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, tag)
		__field(u32, seq)
		__field(u32, cq_id)
		__field(u32, cid)
		__field(u32, sges)
		__field(u32, wrs)
		__field(u32, signalled)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->tag = tag;
		__entry->seq = seq;
		__entry->cq_id = cq_id;
		__entry->cid = cid;
		__entry->sges = sges;
		__entry->wrs = wrs;
		__entry->signalled = signalled;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_post_send, RTRS_WHO_ARGS, __entry->tag,
		  __entry->seq, __entry->cq_id, __entry->cid, __entry->sges, __entry->wrs,
		  __entry->signalled)
);

TRACE_EVENT(rtrs_post_recv,
	TP_PROTO(const struct rtrs_ident *who, u32 cq_id, u32 cid, u32 size),
	TP_ARGS(who, cq_id, cid, size),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, cq_id)
		__field(u32, cid)
		__field(u32, size)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->cq_id = cq_id;
		__entry->cid = cid;
		__entry->size = size;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_post_recv, RTRS_WHO_ARGS, __entry->cq_id,
		  __entry->cid, __entry->size)
);

TRACE_EVENT(rtrs_post_recvs,
	TP_PROTO(const struct rtrs_ident *who, u32 cq_id, u32 added, u32 posted),
	TP_ARGS(who, cq_id, added, posted),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, cq_id)
		__field(u32, added)
		__field(u32, posted)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->cq_id = cq_id;
		__entry->added = added;
		__entry->posted = posted;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_recvs, RTRS_WHO_ARGS, __entry->cq_id,
		  __entry->added, __entry->posted)
);

TRACE_EVENT(rtrs_credits,
	TP_PROTO(const struct rtrs_ident *who, u32 cq_id, u32 ours, u32 peers),
	TP_ARGS(who, cq_id, ours, peers),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, cq_id)
		__field(u32, ours)
		__field(u32, peers)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->cq_id = cq_id;
		__entry->ours = ours;
		__entry->peers = peers;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_credits, RTRS_WHO_ARGS, __entry->cq_id,
		  __entry->ours, __entry->peers)
);

DECLARE_EVENT_CLASS(rtrs_wc_class,
	TP_PROTO(const struct rtrs_ident *who, u32 cq_id, u32 cid, const char *status,
		 u32 vendor_err, u32 bytes),
	TP_ARGS(who, cq_id, cid, status, vendor_err, bytes),
	TP_STRUCT__entry(
		RTRS_WHO_FIELDS
		__field(u32, cq_id)
		__field(u32, cid)
		__string(status, status)
		__field(u32, vendor_err)
		__field(u32, bytes)
	),
	TP_fast_assign(
		RTRS_WHO_ASSIGN();
		__entry->cq_id = cq_id;
		__entry->cid = cid;
		rtrs_assign(status, status);
		__entry->vendor_err = vendor_err;
		__entry->bytes = bytes;
	),
	TP_printk(RTRS_FMT_who RTRS_FMT_wc, RTRS_WHO_ARGS, __entry->cq_id, __entry->cid,
		  __get_str(status), __entry->vendor_err, __entry->bytes)
);

#define DEFINE_RTRS_WC_EVENT(name) \
	DEFINE_EVENT(rtrs_wc_class, name, \
		TP_PROTO(const struct rtrs_ident *who, u32 cq_id, u32 cid, \
			 const char *status, u32 vendor_err, u32 bytes), \
		TP_ARGS(who, cq_id, cid, status, vendor_err, bytes))

DEFINE_RTRS_WC_EVENT(rtrs_wc_send);
DEFINE_RTRS_WC_EVENT(rtrs_wc_receive);
DEFINE_RTRS_WC_EVENT(rtrs_wc_error);

#endif /* _TRACE_RTRS_H */

#include <trace/define_trace.h>

/* SPDX-License-Identifier: GPL-2.0 */
/* The tracepoints of RNBD's server. Names in them are escaped. An I/O's tag pairs its events. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rnbd_srv

#if !defined(_TRACE_RNBD_SRV_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RNBD_SRV_H

#include <linux/tracepoint.h>

#define rnbd_assign(field) strscpy(__get_str(field), field, __get_dynamic_array_len(field))

TRACE_EVENT(rnbd_srv_session,
	TP_PROTO(const char *sess, const char *what),
	TP_ARGS(sess, what),
	TP_STRUCT__entry(
		__string(sess, sess)
		__string(what, what)
	),
	TP_fast_assign(
		rnbd_assign(sess);
		rnbd_assign(what);
	),
	TP_printk("sess=%s %s", __get_str(sess), __get_str(what))
);

DECLARE_EVENT_CLASS(rnbd_srv_handle_class,
	TP_PROTO(const char *sess, u32 id, const char *name, const char *what),
	TP_ARGS(sess, id, name, what),
	TP_STRUCT__entry(
		__field(u32, id)
		__string(sess, sess)
		__string(name, name)
		__string(what, what)
	),
	TP_fast_assign(
		__entry->id = id;
		rnbd_assign(sess);
		rnbd_assign(name);
		rnbd_assign(what);
	),
	TP_printk("sess=%s id=%u name=%s %s", __get_str(sess), __entry->id, __get_str(name),
		  __get_str(what))
);

#define DEFINE_RNBD_HANDLE_EVENT(event) \
	DEFINE_EVENT(rnbd_srv_handle_class, event, \
		TP_PROTO(const char *sess, u32 id, const char *name, const char *what), \
		TP_ARGS(sess, id, name, what))

DEFINE_RNBD_HANDLE_EVENT(rnbd_srv_open);
DEFINE_RNBD_HANDLE_EVENT(rnbd_srv_close);

TRACE_EVENT(rnbd_srv_refuse,
	TP_PROTO(const char *sess, const char *name, const char *reason),
	TP_ARGS(sess, name, reason),
	TP_STRUCT__entry(
		__string(sess, sess)
		__string(name, name)
		__string(reason, reason)
	),
	TP_fast_assign(
		rnbd_assign(sess);
		rnbd_assign(name);
		rnbd_assign(reason);
	),
	TP_printk("sess=%s name=%s reason=%s", __get_str(sess), __get_str(name), __get_str(reason))
);

TRACE_EVENT(rnbd_srv_io,
	TP_PROTO(const char *sess, u32 id, u32 tag, u32 op, u64 sector, u32 len),
	TP_ARGS(sess, id, tag, op, sector, len),
	TP_STRUCT__entry(
		__field(u64, sector)
		__field(u32, id)
		__field(u32, tag)
		__field(u32, op)
		__field(u32, len)
		__string(sess, sess)
	),
	TP_fast_assign(
		__entry->sector = sector;
		__entry->id = id;
		__entry->tag = tag;
		__entry->op = op;
		__entry->len = len;
		rnbd_assign(sess);
	),
	TP_printk("sess=%s id=%u tag=%u op=0x%x sector=%llu len=%u", __get_str(sess), __entry->id,
		  __entry->tag, __entry->op, __entry->sector, __entry->len)
);

TRACE_EVENT(rnbd_srv_done,
	TP_PROTO(const char *sess, u32 id, u32 tag, int status),
	TP_ARGS(sess, id, tag, status),
	TP_STRUCT__entry(
		__field(u32, id)
		__field(u32, tag)
		__field(int, status)
		__string(sess, sess)
	),
	TP_fast_assign(
		__entry->id = id;
		__entry->tag = tag;
		__entry->status = status;
		rnbd_assign(sess);
	),
	TP_printk("sess=%s id=%u tag=%u status=%d", __get_str(sess), __entry->id, __entry->tag,
		  __entry->status)
);

#endif /* _TRACE_RNBD_SRV_H */

#include <trace/define_trace.h>

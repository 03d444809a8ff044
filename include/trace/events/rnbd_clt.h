/* SPDX-License-Identifier: GPL-2.0 */
/* The tracepoints of RNBD's client. An I/O's tag in the block layer pairs its events. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rnbd_clt

#if !defined(_TRACE_RNBD_CLT_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RNBD_CLT_H

#include <linux/tracepoint.h>

#define rnbd_assign(field) strscpy(__get_str(field), field, __get_dynamic_array_len(field))

TRACE_EVENT(rnbd_clt_state,
	TP_PROTO(int disk, const char *from, const char *to, const char *cause),
	TP_ARGS(disk, from, to, cause),
	TP_STRUCT__entry(
		__field(int, disk)
		__string(from, from)
		__string(to, to)
		__string(cause, cause)
	),
	TP_fast_assign(
		__entry->disk = disk;
		rnbd_assign(from);
		rnbd_assign(to);
		rnbd_assign(cause);
	),
	TP_printk("rnbd%d %s -> %s cause=%s", __entry->disk, __get_str(from), __get_str(to),
		  __get_str(cause))
);

TRACE_EVENT(rnbd_clt_io,
	TP_PROTO(int disk, u32 tag, u32 op, u64 sector, u32 len),
	TP_ARGS(disk, tag, op, sector, len),
	TP_STRUCT__entry(
		__field(u64, sector)
		__field(int, disk)
		__field(u32, tag)
		__field(u32, op)
		__field(u32, len)
	),
	TP_fast_assign(
		__entry->sector = sector;
		__entry->disk = disk;
		__entry->tag = tag;
		__entry->op = op;
		__entry->len = len;
	),
	TP_printk("rnbd%d tag=%u op=0x%x sector=%llu len=%u", __entry->disk, __entry->tag,
		  __entry->op, __entry->sector, __entry->len)
);

TRACE_EVENT(rnbd_clt_done,
	TP_PROTO(int disk, u32 tag, int status),
	TP_ARGS(disk, tag, status),
	TP_STRUCT__entry(
		__field(int, disk)
		__field(u32, tag)
		__field(int, status)
	),
	TP_fast_assign(
		__entry->disk = disk;
		__entry->tag = tag;
		__entry->status = status;
	),
	TP_printk("rnbd%d tag=%u status=%d", __entry->disk, __entry->tag, __entry->status)
);

#endif /* _TRACE_RNBD_CLT_H */

#include <trace/define_trace.h>

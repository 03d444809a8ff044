/* SPDX-License-Identifier: GPL-2.0 */
/* The debug bitmap, and the one call that serves both the log and the trace. */
#ifndef RTRS_CORE_DIAG_DEBUG_H
#define RTRS_CORE_DIAG_DEBUG_H

#include <linux/jump_label.h>
#include <linux/socket.h>
#include <trace/events/rtrs.h>

enum rtrs_debug_bit {
	RTRS_DBG_ERR		= 0x1,
	RTRS_DBG_ERR_EXT	= 0x2,
	RTRS_DBG_CM		= 0x8,
	RTRS_DBG_CM_EXT		= 0x10,
	RTRS_DBG_CM_EXT_P	= 0x20,
	RTRS_DBG_ACT_BND	= 0x80,
	RTRS_DBG_ACT_BND_EXT	= 0x100,
	RTRS_DBG_RCV		= 0x800,
	RTRS_DBG_RCV_EXT	= 0x1000,
	RTRS_DBG_SND		= 0x4000,
	RTRS_DBG_SND_EXT	= 0x8000,
	RTRS_DBG_MR		= 0x20000,
	RTRS_DBG_CORE		= 0x100000,
	RTRS_DBG_CLIENT		= 0x200000,
	RTRS_DBG_SERVER		= 0x400000,
	RTRS_DBG_RDMA_IB	= 0x800000,
	RTRS_DBG_RDMA_IW	= 0x4000000,
};

/* Each event, its format, the module that raises it, and its feature bits. */
#define RTRS_EVENTS(E)								\
	E(async_error,		status,		CORE,	RTRS_DBG_ERR)		\
	E(wc_error,		wc,		CORE,	RTRS_DBG_ERR_EXT)	\
	E(path_drop,		drop,		CORE,	RTRS_DBG_ERR | RTRS_DBG_CM) \
	E(refuse,		drop,		SERVER,	RTRS_DBG_ERR | RTRS_DBG_CM) \
	E(path_up,		note,		CORE,	RTRS_DBG_CM)		\
	E(cm_event,		status,		CORE,	RTRS_DBG_CM_EXT)	\
	E(handshake,		note,		CORE,	RTRS_DBG_CM_EXT)	\
	E(connection,		note,		CORE,	RTRS_DBG_CM_EXT)	\
	E(path_state,		state,		CORE,	RTRS_DBG_CM_EXT)	\
	E(sess_state,		state,		CORE,	RTRS_DBG_CM_EXT)	\
	E(heartbeat,		heartbeat,	CORE,	RTRS_DBG_CM_EXT_P)	\
	E(reconnect_timer,	timer,		CLIENT,	RTRS_DBG_CM_EXT_P)	\
	E(port_event,		status,		CORE,	RTRS_DBG_ACT_BND)	\
	E(suspect,		note,		CORE,	RTRS_DBG_ACT_BND)	\
	E(resume,		note,		CORE,	RTRS_DBG_CM | RTRS_DBG_ACT_BND) \
	E(failover,		failover,	CLIENT,	RTRS_DBG_ACT_BND)	\
	E(failback,		note,		CLIENT,	RTRS_DBG_ACT_BND)	\
	E(req_failover,		repeat,		CLIENT,	RTRS_DBG_ACT_BND_EXT)	\
	E(path_choice,		note,		CLIENT,	RTRS_DBG_ACT_BND_EXT)	\
	E(srv_repeat,		repeat,		SERVER,	RTRS_DBG_ACT_BND_EXT)	\
	E(wc_receive,		wc,		CORE,	RTRS_DBG_RCV)		\
	E(reply,		reply,		CLIENT,	RTRS_DBG_RCV)		\
	E(req_confirm,		outcome,	CLIENT,	RTRS_DBG_RCV)		\
	E(srv_request,		request,	SERVER,	RTRS_DBG_RCV)		\
	E(post_recv,		post_recv,	CORE,	RTRS_DBG_RCV_EXT)	\
	E(post_recvs,		recvs,		CORE,	RTRS_DBG_RCV_EXT)	\
	E(credits,		credits,	CORE,	RTRS_DBG_RCV_EXT)	\
	E(req_submit,		request,	CLIENT,	RTRS_DBG_SND)		\
	E(marshal,		marshal,	CLIENT,	RTRS_DBG_SND)		\
	E(srv_answer,		outcome,	SERVER,	RTRS_DBG_SND)		\
	E(post_send,		post_send,	CORE,	RTRS_DBG_SND_EXT)	\
	E(wc_send,		wc,		CORE,	RTRS_DBG_SND_EXT)	\
	E(mr_map,		mr,		CORE,	RTRS_DBG_MR)		\
	E(mr_fastreg,		mr,		CORE,	RTRS_DBG_MR)		\
	E(mr_reminv,		mr,		CORE,	RTRS_DBG_MR)		\
	E(mr_localinv,		mr,		CORE,	RTRS_DBG_MR)		\
	E(mr_dereg,		mr,		CORE,	RTRS_DBG_MR)		\
	E(mr_unmap,		mr,		CORE,	RTRS_DBG_MR)

#define RTRS_EVENT_ID(name, format, module, bits) RTRS_EV_##name,
enum rtrs_event {
	RTRS_EVENTS(RTRS_EVENT_ID)
	RTRS_NR_EVENTS
};

extern struct static_key_false rtrs_debug_keys[RTRS_NR_EVENTS];

void rtrs_debug_log(const char *func, int line, unsigned int event,
		    const struct rtrs_ident *who, ...);

/*
 * Raises the event @name. While it is off, in the trace and in the log, this is
 * two static branches, and the arguments are not evaluated. They must have the
 * types that the tracepoint declares, since the log takes them as varargs.
 */
#define rtrs_trace(name, ...)								\
	do {										\
		if (trace_rtrs_##name##_enabled())					\
			trace_rtrs_##name(__VA_ARGS__);					\
		if (static_branch_unlikely(&rtrs_debug_keys[RTRS_EV_##name]))		\
			rtrs_debug_log(__func__, __LINE__, RTRS_EV_##name, __VA_ARGS__); \
	} while (0)

/* Names a request in events: its permit's tag, and which use of the permit it is. */
struct rtrs_req_id {
	u32 tag;
	u32 seq;
};

/* Never 0, which stands for no request. */
static inline u32 rtrs_next_seq(u32 seq)
{
	return seq + 1 ?: 1;
}

void rtrs_ident_set_ends(struct rtrs_ident *who, const struct sockaddr_storage *src,
			 const struct sockaddr_storage *dst, u8 tos);
int rtrs_debug_parse(const char *text, u32 *bitmap);
void rtrs_debug_init(void);

#endif /* RTRS_CORE_DIAG_DEBUG_H */

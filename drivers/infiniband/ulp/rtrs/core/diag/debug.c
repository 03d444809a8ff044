// SPDX-License-Identifier: GPL-2.0
/*
 * The debug bitmap, rt_debug_bitmap, and the home of the tracepoints.
 *
 * Every event has a static key for its log line. Changing the bitmap flips the
 * keys, and the trace events, of just those events whose bits changed, so what
 * an operator has enabled through tracefs is otherwise left alone.
 */
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/ratelimit.h>
#include <linux/trace_events.h>
#include <rdma/rtrs.h>

#include "../limits.h"
#include "../text.h"
#include "debug.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rtrs.h>

#define RTRS_DBG_TRANSPORTS	(RTRS_DBG_RDMA_IB | RTRS_DBG_RDMA_IW)
#define RTRS_DBG_PER_IO		(RTRS_DBG_ERR_EXT | RTRS_DBG_ACT_BND_EXT | RTRS_DBG_RCV | \
				 RTRS_DBG_RCV_EXT | RTRS_DBG_SND | RTRS_DBG_SND_EXT | RTRS_DBG_MR)

/* Lines of one event in an interval. A peer can cause any event, so all are limited. */
#define RTRS_LOG_INTERVAL	(5 * HZ)
#define RTRS_LOG_BURST_PER_IO	10
#define RTRS_LOG_BURST		1000

#define RTRS_EVENT_ENTRY(name, format, module, bits) \
	{ "rtrs_" #name, RTRS_FMT_##format, RTRS_DBG_##module | (bits) },
static const struct {
	const char *name;
	const char *format;
	u32 bits;
} rtrs_events[] = {
	RTRS_EVENTS(RTRS_EVENT_ENTRY)
};

/* Those that the client and the server raise. */
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_reconnect_timer);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_failover);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_failback);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_req_failover);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_path_choice);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_reply);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_req_confirm);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_req_submit);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_marshal);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_refuse);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_srv_repeat);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_srv_request);
EXPORT_TRACEPOINT_SYMBOL_GPL(rtrs_srv_answer);

struct static_key_false rtrs_debug_keys[RTRS_NR_EVENTS] = {
	[0 ... RTRS_NR_EVENTS - 1] = STATIC_KEY_FALSE_INIT,
};
EXPORT_SYMBOL_GPL(rtrs_debug_keys);

static struct ratelimit_state rtrs_log_limits[RTRS_NR_EVENTS];
static u32 rtrs_debug_bitmap;
static bool rtrs_debug_ready;	/* parameters are set before tracing can be */

void rtrs_debug_log(const char *func, int line, unsigned int event,
		    const struct rtrs_ident *who, ...)
{
	struct va_format vaf = { .fmt = rtrs_events[event].format };
	va_list args;

	if (!(READ_ONCE(rtrs_debug_bitmap) & (rtrs_events[event].bits | who->transport)) ||
	    !__ratelimit(&rtrs_log_limits[event]))
		return;

	va_start(args, who);
	vaf.va = &args;
	pr_info("rtrs: %s:%d: %s: " RTRS_FMT_who "%pV\n", func, line, rtrs_events[event].name,
		who->side, who->sess, who->sess_id, who->ends, &vaf);
	va_end(args);
}
EXPORT_SYMBOL_GPL(rtrs_debug_log);

static void rtrs_ident_print_addr(const struct sockaddr_storage *addr, char *buf)
{
	if (addr->ss_family == AF_UNSPEC)
		strscpy(buf, "-", RTRS_ADDR_SIZE);
	else
		sockaddr_to_str((const struct sockaddr *)addr, buf, RTRS_ADDR_SIZE);
}

void rtrs_ident_set_ends(struct rtrs_ident *who, const struct sockaddr_storage *src,
			 const struct sockaddr_storage *dst, u8 tos)
{
	char from[RTRS_ADDR_SIZE], to[RTRS_ADDR_SIZE];

	rtrs_ident_print_addr(src, from);
	rtrs_ident_print_addr(dst, to);
	snprintf(who->ends, sizeof(who->ends), "<%s,%s,%u>", from, to, tos);
}
EXPORT_SYMBOL_GPL(rtrs_ident_set_ends);

/* The caller holds the module's parameter lock. */
static void rtrs_debug_apply(void)
{
	int i;

	for (i = 0; i < RTRS_NR_EVENTS; i++) {
		bool on = rtrs_debug_bitmap & (rtrs_events[i].bits | RTRS_DBG_TRANSPORTS);

		if (on == static_key_enabled(&rtrs_debug_keys[i]))
			continue;
		if (on)
			static_branch_enable(&rtrs_debug_keys[i]);
		else
			static_branch_disable(&rtrs_debug_keys[i]);
		if (IS_ENABLED(CONFIG_EVENT_TRACING))
			trace_set_clr_event("rtrs", rtrs_events[i].name, on);
	}
}

static int rtrs_debug_set(const char *text, const struct kernel_param *kp)
{
	u32 bitmap;

	if (rtrs_debug_parse(text, &bitmap)) {
		rtrs_text_refuse("rtrs-core", "rt_debug_bitmap", text, strlen(text),
				 "unknown category name or reserved bit");
		return -EINVAL;
	}
	WRITE_ONCE(rtrs_debug_bitmap, bitmap);
	if (rtrs_debug_ready)
		rtrs_debug_apply();
	return 0;
}

static const struct kernel_param_ops rtrs_debug_ops = {
	.set = rtrs_debug_set,
	.get = param_get_uint,
};
module_param_cb(rt_debug_bitmap, &rtrs_debug_ops, &rtrs_debug_bitmap, 0644);
MODULE_PARM_DESC(rt_debug_bitmap, "What to log and trace: a number, or names such as err,cm");

void __init rtrs_debug_init(void)
{
	int i;

	for (i = 0; i < RTRS_NR_EVENTS; i++) {
		ratelimit_state_init(&rtrs_log_limits[i], RTRS_LOG_INTERVAL,
				     rtrs_events[i].bits & RTRS_DBG_PER_IO ?
				     RTRS_LOG_BURST_PER_IO : RTRS_LOG_BURST);
		ratelimit_set_flags(&rtrs_log_limits[i], RATELIMIT_MSG_ON_RELEASE);
	}

	kernel_param_lock(THIS_MODULE);
	rtrs_debug_ready = true;
	rtrs_debug_apply();
	kernel_param_unlock(THIS_MODULE);
}

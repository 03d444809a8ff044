// SPDX-License-Identifier: GPL-2.0
/* The reasons for drops and refusals: their names, and how they are shown. */
#include <linux/ratelimit.h>
#include <linux/sysfs.h>
#include <linux/timekeeping.h>

#include "debug.h"
#include "reason.h"

#define RTRS_REASON_ENTRY(id, text, errno) { #text, -(errno) },
static const struct {
	const char *name;
	int err;
} rtrs_reasons[] = {
	RTRS_REASONS(RTRS_REASON_ENTRY)
};

static const char * const rtrs_steps[] = { "connect", "resolve", "handshake", "up" };

/* These are for programs. They end a line, where no detail can pose as them. */
#define RTRS_FMT_FIELDS		" code=%s side=%s step=%s\n"
#define RTRS_FIELDS(d)		rtrs_reason_name((d)->code), (d)->side, rtrs_steps[(d)->step]

/* @reason may come from a peer that knows more reasons than we do. */
const char *rtrs_reason_name(unsigned int reason)
{
	return reason < RTRS_NR_REASONS ? rtrs_reasons[reason].name : "unknown";
}
EXPORT_SYMBOL_GPL(rtrs_reason_name);

int rtrs_reason_errno(enum rtrs_reason reason)
{
	return rtrs_reasons[reason].err;
}
EXPORT_SYMBOL_GPL(rtrs_reason_errno);

/* With @err 0, the drop has the reason's own errno. */
struct rtrs_drop *rtrs_drop_init(struct rtrs_drop *drop, enum rtrs_reason reason, int err,
				 const char *detail)
{
	drop->time = ktime_get_real_seconds();
	drop->reason = reason;
	drop->code = reason;
	drop->by_peer = reason == RTRS_REASON_PEER_DISCONNECT || reason == RTRS_REASON_REJECTED ||
			reason == RTRS_REASON_NO_LISTENER;
	drop->err = err ?: rtrs_reason_errno(reason);
	strscpy(drop->detail, detail, sizeof(drop->detail));
	return drop;
}
EXPORT_SYMBOL_GPL(rtrs_drop_init);

void rtrs_drop_vinit(struct rtrs_drop *drop, enum rtrs_reason reason, int err, const char *fmt,
		     va_list args)
{
	rtrs_drop_init(drop, reason, err, "");
	vsnprintf(drop->detail, sizeof(drop->detail), fmt, args);
}

/* Fills @why, and returns false: the verdict of a function that judges a peer. */
bool rtrs_refuse(struct rtrs_drop *why, enum rtrs_reason reason, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	rtrs_drop_vinit(why, reason, 0, fmt, args);
	va_end(args);
	return false;
}
EXPORT_SYMBOL_GPL(rtrs_refuse);

void rtrs_drop_log(const struct rtrs_drop *drop, const struct rtrs_ident *who, const char *what)
{
	/* Enough for every path of a busy machine when one link fails. */
	static DEFINE_RATELIMIT_STATE(limit, 5 * HZ, 100);

	if (__ratelimit(&limit))
		pr_notice("rtrs: %s %s %s: %s: %s (%s, errno %d)" RTRS_FMT_FIELDS, who->side,
			  who->sess, who->ends, what, rtrs_reason_name(drop->reason), drop->detail,
			  drop->err, RTRS_FIELDS(drop));
}
EXPORT_SYMBOL_GPL(rtrs_drop_log);

/* Returns the length that the line needs, as snprintf() does. */
int rtrs_drop_print(const struct rtrs_drop *drop, char *buf, size_t size)
{
	return snprintf(buf, size, "time=%ptT%c " RTRS_FMT_drop RTRS_FMT_FIELDS, &drop->time, 'Z',
			rtrs_reason_name(drop->reason), drop->err, drop->detail, RTRS_FIELDS(drop));
}
EXPORT_SYMBOL_GPL(rtrs_drop_print);

ssize_t rtrs_drop_counts_show(const struct rtrs_drop_counts *counts, char *page)
{
	int reason, n = 0;

	for (reason = RTRS_REASON_NONE + 1; reason < RTRS_NR_REASONS; reason++)
		n += sysfs_emit_at(page, n, "%s %u\n", rtrs_reason_name(reason),
				   atomic_read(&counts->of[reason]));
	return n;
}
EXPORT_SYMBOL_GPL(rtrs_drop_counts_show);

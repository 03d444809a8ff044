// SPDX-License-Identifier: GPL-2.0
/* A server's path goes with its connections, so its drop is remembered here. */
#include <linux/mm.h>
#include <linux/spinlock.h>

#include "../core/limits.h"
#include "drops.h"

/* More than the page of a sysfs file can show. */
#define RTRS_RECENT_DROPS 32

struct rtrs_drop_entry {
	struct rtrs_drop drop;
	char sess[RTRS_NAME_SIZE];
	char ends[sizeof_field(struct rtrs_ident, ends)];
};

static struct rtrs_drop_counts rtrs_drop_counts;

static DEFINE_SPINLOCK(rtrs_recent_lock);
static struct rtrs_drop_entry rtrs_recent[RTRS_RECENT_DROPS];
static unsigned int rtrs_recent_next;

/* Any context. */
void rtrs_srv_drop_record(const struct rtrs_ident *who, const struct rtrs_drop *drop)
{
	struct rtrs_drop_entry *entry;
	unsigned long flags;

	atomic_inc(&rtrs_drop_counts.of[drop->reason]);

	spin_lock_irqsave(&rtrs_recent_lock, flags);
	entry = &rtrs_recent[rtrs_recent_next++ % RTRS_RECENT_DROPS];
	entry->drop = *drop;
	strscpy(entry->ends, who->ends, sizeof(entry->ends));
	/* Escapes can make a name longer than any that is valid. No name has a dot. */
	if (strscpy(entry->sess, who->sess, sizeof(entry->sess)) < 0)
		memset(entry->sess + sizeof(entry->sess) - sizeof("..."), '.', strlen("..."));
	spin_unlock_irqrestore(&rtrs_recent_lock, flags);
}

/* Returns the line's length, or 0 if there is no entry or no room for all of it. */
static int rtrs_drop_entry_print(const struct rtrs_drop_entry *entry, char *buf, int size)
{
	int n;

	if (entry->drop.reason == RTRS_REASON_NONE)
		return 0;
	n = scnprintf(buf, size, "sess=%s %s ", entry->sess, entry->ends);
	n += rtrs_drop_print(&entry->drop, buf + n, size - n);
	return n < size ? n : 0;
}

/* Newest first, as many as fit. */
ssize_t rtrs_srv_recent_drops_show(char *page)
{
	int age, line, n = 0;

	spin_lock_irq(&rtrs_recent_lock);
	for (age = 1; age <= RTRS_RECENT_DROPS; age++, n += line) {
		line = rtrs_drop_entry_print(&rtrs_recent[(rtrs_recent_next - age) %
							  RTRS_RECENT_DROPS],
					     page + n, PAGE_SIZE - n);
		if (!line)
			break;
	}
	spin_unlock_irq(&rtrs_recent_lock);
	return n;
}

ssize_t rtrs_srv_drop_counts_show(char *page)
{
	return rtrs_drop_counts_show(&rtrs_drop_counts, page);
}

/* SPDX-License-Identifier: GPL-2.0 */
/* The watch over a session's paths, while they owe answers. */
#ifndef RTRS_CLIENT_WATCH_H
#define RTRS_CLIENT_WATCH_H

#include "../core/path.h"

#define RTRS_WATCH_ROUNDS	5	/* in suspect_timeout_ms */
#define RTRS_WATCH_LEAST_MS	20
#define RTRS_WATCH_MOST_MS	200

/**
 * struct rtrs_watch - a session's watch
 * @work: a round
 * @last_round: its jiffies
 * @last_measured: the jiffies when all paths were last pinged
 * @suspect_timeout_ms: a setting
 * @failover_timeout_ms: a setting
 * @fast_failover: a setting
 */
struct rtrs_watch {
	struct delayed_work work;
	unsigned long last_round;
	unsigned long last_measured;
	int suspect_timeout_ms;
	int failover_timeout_ms;
	int fast_failover;
};

/* A session that is in no hurry pays for fewer rounds and pings. */
static inline u32 rtrs_watch_interval_ms(const struct rtrs_watch *watch)
{
	return clamp(READ_ONCE(watch->suspect_timeout_ms) / RTRS_WATCH_ROUNDS,
		     RTRS_WATCH_LEAST_MS, RTRS_WATCH_MOST_MS);
}

/*
 * An answer is owed. If the caller holds that connection's lock, either the round
 * that is running will see the debt, or the work is seen not to be pending here.
 */
static inline void rtrs_watch_arm(struct rtrs_watch *watch)
{
	if (unlikely(!delayed_work_pending(&watch->work)))
		queue_delayed_work(rtrs_wq, &watch->work,
				   msecs_to_jiffies(rtrs_watch_interval_ms(watch)));
}

void rtrs_watch_round(struct work_struct *work);

/* stall.c */
void rtrs_stall_note(unsigned long due);
bool rtrs_stall_check(void);
void rtrs_stall_init(void);
void rtrs_stall_exit(void);

#endif /* RTRS_CLIENT_WATCH_H */

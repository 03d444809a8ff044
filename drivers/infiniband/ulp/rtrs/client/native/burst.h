/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The bursts on a connection: runs of requests with no message from the server
 * between them.
 *
 * The API does not say whether another request is about to follow. A user that
 * gets many confirmations at once usually submits as many at once, so the last
 * burst stands in for that.
 */
#ifndef RTRS_CLIENT_NATIVE_BURST_H
#define RTRS_CLIENT_NATIVE_BURST_H

#include <linux/compiler.h>
#include <linux/jiffies.h>
#include <linux/minmax.h>
#include <linux/sizes.h>

/* With fewer requests than this a connection is not busy, and none of them waits. */
#define RTRS_BUSY_DEPTH 4

/* The data that may follow a burst's first request to its path: that of one large request. */
#define RTRS_BURST_BYTES SZ_128K

/**
 * struct rtrs_burst - written under its connection's lock
 * @heard: rtrs_conn_heard() during this burst
 * @length: its requests so far
 * @last_length: those of the one before
 * @room: bytes that may still join it, whichever path is the cheapest
 * @began: jiffies at its first request
 */
struct rtrs_burst {
	u32 heard;
	u32 length;
	u32 last_length;
	u32 room;
	unsigned long began;
};

static inline void rtrs_burst_forget(struct rtrs_burst *burst)
{
	burst->length = 0;
	burst->last_length = 0;
	WRITE_ONCE(burst->room, 0);
}

/* Counts a request. One that comes when the room is used up has won the path anew. */
static inline void rtrs_burst_add(struct rtrs_burst *burst, u32 heard, u32 bytes)
{
	u32 room = burst->room ?: RTRS_BURST_BYTES;

	if (heard != burst->heard) {
		WRITE_ONCE(burst->heard, heard);
		burst->last_length = burst->length;
		burst->length = 0;
		room = RTRS_BURST_BYTES;
	}
	if (!burst->length++)
		WRITE_ONCE(burst->began, jiffies);
	/* Small requests are not free to the path either. */
	WRITE_ONCE(burst->room, room - clamp_t(u32, bytes, min_t(u32, SZ_4K, room), room));
}

static inline bool rtrs_burst_is_busy(const struct rtrs_burst *burst, u32 in_flight)
{
	return burst->length && max(in_flight, burst->last_length) >= RTRS_BUSY_DEPTH;
}

/* Returns whether further requests are likely to come within a round trip. */
static inline bool rtrs_burst_expects_more(const struct rtrs_burst *burst, u32 in_flight)
{
	return max(burst->length, burst->last_length) > 1 && rtrs_burst_is_busy(burst, in_flight);
}

/* Returns whether a request of @bytes should join the burst. Needs no lock. */
static inline bool rtrs_burst_has_room(const struct rtrs_burst *burst, u32 heard, u32 bytes)
{
	return READ_ONCE(burst->heard) == heard && READ_ONCE(burst->room) >= max(bytes, 1U);
}

/* On a dead path a burst never ends, and must not go on attracting requests. Needs no lock. */
static inline bool rtrs_burst_is_recent(const struct rtrs_burst *burst, u32 suspect_timeout_ms)
{
	return jiffies - READ_ONCE(burst->began) <= msecs_to_jiffies(suspect_timeout_ms / 16);
}

#endif /* RTRS_CLIENT_NATIVE_BURST_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* The limits that both sides and all protocols share. */
#ifndef RTRS_CORE_LIMITS_H
#define RTRS_CORE_LIMITS_H

#include <linux/sizes.h>

#define RTRS_MAX_PATHS		128	/* in a session */
#define RTRS_MAX_CONNS		4096	/* in a path */
#define RTRS_MAX_SEGMENTS	128	/* in a request's scatterlist */
#define RTRS_MAX_HDR_SIZE	SZ_4K	/* a user message with its header */
#define RTRS_MAX_ERRNO		511	/* in a reply; a larger one is sent as EIO */
#define RTRS_MR_PAGE_SIZE	SZ_4K
#define RTRS_GEOMETRY_BITS	28	/* for a tag, and an offset in its chunk */

/* What the API counts for a header, whatever the protocol. A read adds to it for its buffer. */
#define RTRS_WRITE_HDR_SIZE	4
#define RTRS_READ_HDR_SIZE	8
#define RTRS_BUFFER_DESC_SIZE	16

/*
 * Room for a user message in every request. RNBD's longest has 264 bytes, and its
 * server reads as much as the message's type says, whatever its length.
 */
#define RTRS_SHORT_USR_SIZE	272

/* Sizes of strings, with their terminator. */
#define RTRS_NAME_SIZE		255
#define RTRS_HOSTNAME_SIZE	65
#define RTRS_KEY_NAME_SIZE	64
#define RTRS_ADDR_SIZE		sizeof("gid:0000:0000:0000:0000:0000:0000:0000:0000")

#endif /* RTRS_CORE_LIMITS_H */

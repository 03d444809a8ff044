/* SPDX-License-Identifier: GPL-2.0 */
/* The wire protocols. Outside its own folders, this is the only file that names one. */
#ifndef RTRS_CORE_PROTOCOL_H
#define RTRS_CORE_PROTOCOL_H

#include <linux/bits.h>
#include <linux/moduleparam.h>

struct rdma_cm_id;

/* What the rest of RTRS may ask about a protocol. */
#define RTRS_AT_MOST_ONCE	BIT(0)	/* its server tells a resent request from a new one */
#define RTRS_RESUMES		BIT(1)	/* it carries epochs, timeouts and goodbyes */
#define RTRS_PINGS_EACH_CONN	BIT(2)	/* and not only the control connection */
#define RTRS_PROVES_KEYS	BIT(3)
#define RTRS_FETCHES		BIT(4)	/* its server issues RDMA reads */
#define RTRS_NEEDS_IMMEDIATE	BIT(5)	/* immediate data, which iWARP lacks */
#define RTRS_ON_DEMAND		BIT(6)	/* connections can come and go while a path is up */
#define RTRS_LARGE_REQUESTS	BIT(7)	/* its server can refuse one for want of memory */

/* The name of each, its number on the wire, and its traits. The highest in common is used. */
#define RTRS_PROTOCOLS(P, ...)									\
	P(v2, 0, RTRS_NEEDS_IMMEDIATE, __VA_ARGS__)						\
	P(native, 1, RTRS_AT_MOST_ONCE | RTRS_RESUMES | RTRS_PINGS_EACH_CONN |			\
		     RTRS_PROVES_KEYS | RTRS_FETCHES | RTRS_ON_DEMAND |				\
		     RTRS_LARGE_REQUESTS, __VA_ARGS__)						\
	/* end */

/* What a peer speaks whose connect messages have no extension. */
#define RTRS_PLAIN_PROTOCOL 0

#define RTRS_PROTOCOL_BIT(name, nr, traits, wanted) \
	| (((traits) & (wanted)) == (wanted) ? BIT(nr) : 0)
#define RTRS_PROTOCOL_WORD(name, ...) " or " #name

/* A set of protocols has a bit for each number. */
#define rtrs_protocols_with(traits)	(0 RTRS_PROTOCOLS(RTRS_PROTOCOL_BIT, traits))
#define rtrs_protocol_has(nr, traits)	(!!(BIT(nr) & rtrs_protocols_with(traits)))
#define RTRS_ALL_PROTOCOLS		rtrs_protocols_with(0)
#define RTRS_PROTOCOL_CHOICES		"auto" RTRS_PROTOCOLS(RTRS_PROTOCOL_WORD)

/* Declare and list a side's operations, which are called @type_<name>. */
#define RTRS_PROTOCOL_EXTERN(name, nr, traits, type) type##_##name,
#define RTRS_DECLARE_PROTOCOLS(type, table) extern const struct type \
	RTRS_PROTOCOLS(RTRS_PROTOCOL_EXTERN, type) * const table[]
#define RTRS_PROTOCOL_ENTRY(name, nr, traits, type)[nr] = &type##_##name,

/**
 * struct rtrs_notice - what an end says of the session
 * @resume_timeout_ms: how long the client would wait to resume it
 * @news: the server's user has had news for the client's
 * @goodbye: 0, or the number of the reason for which the sender is ending it
 */
struct rtrs_notice {
	u32 resume_timeout_ms;
	bool news;
	u8 goodbye;
};

/* For a module parameter that holds a set in an unsigned int. */
extern const struct kernel_param_ops rtrs_protocol_param_ops;

const char *rtrs_protocol_name(u8 protocol);
unsigned int rtrs_protocols_of_port(const struct rdma_cm_id *id);

#endif /* RTRS_CORE_PROTOCOL_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* The wire protocols, and which of them may be used. */
#ifndef RTRS_CORE_PROTOCOL_H
#define RTRS_CORE_PROTOCOL_H

#include <linux/bits.h>
#include <linux/moduleparam.h>

struct rdma_cm_id;

/* The numbers travel in the connect messages. The highest that both ends allow is used. */
enum rtrs_protocol {
	RTRS_PROTO_V2,
	RTRS_PROTO_NATIVE,
	RTRS_NR_PROTOCOLS
};

/* A set of protocols has a bit for each. */
#define RTRS_ALL_PROTOCOLS GENMASK(RTRS_NR_PROTOCOLS - 1, 0)

/* Those in which a path can authenticate. */
#define RTRS_AUTH_PROTOCOLS BIT(RTRS_PROTO_NATIVE)

/* For a module parameter that holds such a set in an unsigned int. */
extern const struct kernel_param_ops rtrs_protocol_param_ops;

/* Returns whether the server tells a resent request from a new one, so that resending is safe. */
static inline bool rtrs_protocol_fences(enum rtrs_protocol protocol)
{
	return protocol != RTRS_PROTO_V2;
}

const char *rtrs_protocol_name(enum rtrs_protocol protocol);
unsigned int rtrs_protocols_of_port(const struct rdma_cm_id *id);

#endif /* RTRS_CORE_PROTOCOL_H */

// SPDX-License-Identifier: GPL-2.0
/* The names of the wire protocols, and the parameter that chooses among them. */
#include <rdma/rdma_cm.h>

#include "protocol.h"
#include "text.h"

#define RTRS_PROTOCOL_NAME(name, nr, ...)[nr] = #name,
static const char * const rtrs_protocol_names[] = { RTRS_PROTOCOLS(RTRS_PROTOCOL_NAME) };

const char *rtrs_protocol_name(u8 protocol)
{
	return rtrs_protocol_names[protocol] ?: "another protocol";
}
EXPORT_SYMBOL_GPL(rtrs_protocol_name);

unsigned int rtrs_protocols_of_port(const struct rdma_cm_id *id)
{
	if (rdma_protocol_iwarp(id->device, id->port_num))
		return RTRS_ALL_PROTOCOLS & ~rtrs_protocols_with(RTRS_NEEDS_IMMEDIATE);
	return RTRS_ALL_PROTOCOLS;
}
EXPORT_SYMBOL_GPL(rtrs_protocols_of_port);

static int rtrs_protocol_set(const char *text, const struct kernel_param *kp)
{
	unsigned int *allowed = kp->arg, set = 0;
	size_t len = strlen(text);
	int i;

	if (rtrs_text_is(text, len, "auto") || rtrs_text_is(text, len, "default"))
		set = RTRS_ALL_PROTOCOLS;
	for (i = 0; i < ARRAY_SIZE(rtrs_protocol_names); i++)
		if (rtrs_protocol_names[i] && rtrs_text_is(text, len, rtrs_protocol_names[i]))
			set = BIT(i);
	if (!set) {
		rtrs_text_refuse("parameter", kp->name, text, len,
				 "expected " RTRS_PROTOCOL_CHOICES);
		return -EINVAL;
	}
	WRITE_ONCE(*allowed, set);
	return 0;
}

static int rtrs_protocol_get(char *buf, const struct kernel_param *kp)
{
	unsigned int set = *(unsigned int *)kp->arg;

	return scnprintf(buf, PAGE_SIZE, "%s\n",
			 set == RTRS_ALL_PROTOCOLS ? "auto" : rtrs_protocol_name(__ffs(set)));
}

const struct kernel_param_ops rtrs_protocol_param_ops = {
	.set = rtrs_protocol_set,
	.get = rtrs_protocol_get,
};
EXPORT_SYMBOL_GPL(rtrs_protocol_param_ops);

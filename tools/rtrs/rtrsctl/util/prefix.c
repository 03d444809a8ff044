// SPDX-License-Identifier: GPL-2.0
/* Whether an address is among those that a prefix stands for. */
#include <arpa/inet.h>
#include <limits.h>
#include <stdint.h>

#include "prefix.h"

/* Returns the family, or AF_UNSPEC for what is no address. A length or a scope may follow. */
static int read_address(const char *text, struct in6_addr *bytes)
{
	const char *ip = after(text, "ip:"), *start = ip ?: after(text, "gid:") ?: "";
	char *address = strndupa(start, strcspn(start, "/%"));
	int family = strchr(address, ':') ? AF_INET6 : AF_INET;

	*bytes = in6addr_any;
	if (inet_pton(family, address, bytes) != 1)
		return AF_UNSPEC;
	return ip ? family : AF_IB;
}

/* @prefix is "any", or an address with an optional "/LENGTH". Each has its "ip:" or "gid:". */
bool prefix_has(const char *prefix, const char *address)
{
	const char *length = after(strchrnul(prefix, '/'), "/");
	struct in6_addr ours, theirs;
	int family = read_address(prefix, &ours);
	size_t bit, bits = length ? strtoul(length, NULL, 10) : SIZE_MAX;

	if (!strcasecmp(prefix, "any"))
		return true;
	if (family == AF_UNSPEC || family != read_address(address, &theirs))
		return false;
	for (bit = 0; bit < bits && bit < sizeof(ours) * CHAR_BIT; bit++)
		if ((ours.s6_addr[bit / CHAR_BIT] ^ theirs.s6_addr[bit / CHAR_BIT]) &
		    0x80 >> bit % CHAR_BIT)
			return false;
	return true;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Addresses as text and back.
 *
 * inet_pton_with_scope() is not used: it knows no GIDs, and it ignores text
 * after an address and cuts a long interface name short.
 */
#include <linux/inet.h>
#include <linux/netdevice.h>
#include <net/ipv6.h>
#include <rdma/ib.h>

#include "addr.h"
#include "text.h"

#define RTRS_DEFAULT_PKEY 0xffff

/* Sets the port, which for a GID is part of the service id. */
void rtrs_addr_set_port(struct sockaddr_storage *addr, u16 port)
{
	struct sockaddr_ib *sib = (struct sockaddr_ib *)addr;

	switch (addr->ss_family) {
	case AF_INET:
		((struct sockaddr_in *)addr)->sin_port = htons(port);
		break;
	case AF_INET6:
		((struct sockaddr_in6 *)addr)->sin6_port = htons(port);
		break;
	case AF_IB:
		sib->sib_sid = cpu_to_be64(RDMA_IB_IP_PS_IB | port);
		sib->sib_sid_mask = cpu_to_be64(U64_MAX);
		sib->sib_pkey = cpu_to_be16(RTRS_DEFAULT_PKEY);
		break;
	}
}
EXPORT_SYMBOL_GPL(rtrs_addr_set_port);

/* Returns the address alone, in one form for all families: that of a RoCE GID. */
struct in6_addr rtrs_addr_key(const struct sockaddr_storage *addr)
{
	struct in6_addr key = {};

	if (addr->ss_family == AF_INET)
		ipv6_addr_set_v4mapped(((struct sockaddr_in *)addr)->sin_addr.s_addr, &key);
	else if (addr->ss_family == AF_INET6)
		key = ((struct sockaddr_in6 *)addr)->sin6_addr;
	else if (addr->ss_family == AF_IB)
		memcpy(&key, &((struct sockaddr_ib *)addr)->sib_addr, sizeof(key));
	return key;
}
EXPORT_SYMBOL_GPL(rtrs_addr_key);

/* Ports and scopes play no part. */
bool rtrs_addr_equal(const struct sockaddr_storage *a, const struct sockaddr_storage *b)
{
	struct in6_addr key_a = rtrs_addr_key(a), key_b = rtrs_addr_key(b);

	return a->ss_family == b->ss_family && ipv6_addr_equal(&key_a, &key_b);
}
EXPORT_SYMBOL_GPL(rtrs_addr_equal);

static int rtrs_parse_scope(const char *text, size_t len, u32 *scope)
{
	char name[IFNAMSIZ] = {};
	struct net_device *ndev;

	if (len >= sizeof(name))
		return -EINVAL;
	memcpy(name, text, len);

	ndev = dev_get_by_name(&init_net, name);
	if (!ndev)
		return kstrtou32(name, 10, scope) ? -EINVAL : 0;
	*scope = ndev->ifindex;
	dev_put(ndev);
	return 0;
}

static int rtrs_parse_ip(const char *text, size_t len, struct sockaddr_storage *addr)
{
	struct sockaddr_in6 *sin6 = (struct sockaddr_in6 *)addr;
	struct sockaddr_in *sin = (struct sockaddr_in *)addr;
	const char *end = text + len;
	const char *stop;

	if (!memchr(text, ':', len)) {
		sin->sin_family = AF_INET;
		if (!in4_pton(text, len, (u8 *)&sin->sin_addr, -1, &stop))
			return -EINVAL;
		return stop == end ? 0 : -EINVAL;
	}

	sin6->sin6_family = AF_INET6;
	if (!in6_pton(text, len, sin6->sin6_addr.s6_addr, '%', &stop))
		return -EINVAL;
	if (stop == end)
		return 0;
	if (*stop != '%' || !(ipv6_addr_type(&sin6->sin6_addr) & IPV6_ADDR_LINKLOCAL))
		return -EINVAL;
	return rtrs_parse_scope(stop + 1, end - stop - 1, &sin6->sin6_scope_id);
}

static int rtrs_parse_gid(const char *text, size_t len, struct sockaddr_storage *addr)
{
	struct sockaddr_ib *sib = (struct sockaddr_ib *)addr;
	const char *stop;

	sib->sib_family = AF_IB;
	if (!in6_pton(text, len, sib->sib_addr.sib_raw, -1, &stop))
		return -EINVAL;
	return stop == text + len ? 0 : -EINVAL;
}

static int rtrs_parse_addr(const char *text, size_t len, u16 port, struct sockaddr_storage *addr)
{
	int err = -EPROTONOSUPPORT;

	text = rtrs_text_trim(text, &len);
	if (rtrs_text_starts(text, len, "ip:"))
		err = rtrs_parse_ip(text + strlen("ip:"), len - strlen("ip:"), addr);
	else if (rtrs_text_starts(text, len, "gid:"))
		err = rtrs_parse_gid(text + strlen("gid:"), len - strlen("gid:"), addr);
	rtrs_addr_set_port(addr, port);
	return err;
}

/**
 * rtrs_addr_to_sockaddr() - parse the addresses of a path
 * @str: "dst", "src,dst" or "src@dst". An address is "ip:" and an IPv4 or IPv6
 *	address (a link-local one may add "%" and an interface), or "gid:" and a
 *	GID in IPv6 notation.
 * @len: the most bytes of @str to read
 * @port: the server's port
 * @addr: points to the caller's storage. Its source is set to NULL if @str has
 *	none. Nothing is changed on failure.
 *
 * Context: May sleep.
 * Return: 0, -EPROTONOSUPPORT if the destination's prefix is unknown, or -EINVAL.
 */
int rtrs_addr_to_sockaddr(const char *str, size_t len, u16 port, struct rtrs_addr *addr)
{
	struct sockaddr_storage src = {}, dst = {};
	const char *end = str + strnlen(str, len);
	const char *sep;
	int err;

	sep = memchr(str, ',', end - str) ?: memchr(str, '@', end - str);
	if (sep) {
		if (!addr->src || rtrs_parse_addr(str, sep - str, 0, &src))
			return -EINVAL;
		str = sep + 1;
	}
	err = rtrs_parse_addr(str, end - str, port, &dst);
	if (err)
		return err;

	if (sep)
		*addr->src = src;
	else
		addr->src = NULL;
	*addr->dst = dst;
	return 0;
}
EXPORT_SYMBOL_NS(rtrs_addr_to_sockaddr, "RTRS");

/**
 * sockaddr_to_str() - print an address, without its port or scope
 * @addr: the address
 * @buf: where to print it
 * @len: the size of @buf
 *
 * Context: Any.
 * Return: the number of characters written, as scnprintf() counts them.
 */
int sockaddr_to_str(const struct sockaddr *addr, char *buf, size_t len)
{
	switch (addr->sa_family) {
	case AF_INET:
		return scnprintf(buf, len, "ip:%pI4", &((struct sockaddr_in *)addr)->sin_addr);
	case AF_INET6:
		return scnprintf(buf, len, "ip:%pI6c", &((struct sockaddr_in6 *)addr)->sin6_addr);
	case AF_IB:
		return scnprintf(buf, len, "gid:%pI6", &((struct sockaddr_ib *)addr)->sib_addr);
	default:
		return scnprintf(buf, len, "<invalid address family>");
	}
}
EXPORT_SYMBOL_NS(sockaddr_to_str, "RTRS");

/**
 * rtrs_addr_to_str() - print a path's addresses as "src@dst"
 * @addr: both addresses, neither NULL
 * @buf: where to print them
 * @len: the size of @buf
 *
 * Context: Any.
 * Return: the number of characters written, as scnprintf() counts them.
 */
int rtrs_addr_to_str(const struct rtrs_addr *addr, char *buf, size_t len)
{
	int n = sockaddr_to_str((struct sockaddr *)addr->src, buf, len);

	n += scnprintf(buf + n, len - n, "@");
	return n + sockaddr_to_str((struct sockaddr *)addr->dst, buf + n, len - n);
}
EXPORT_SYMBOL_NS(rtrs_addr_to_str, "RTRS");

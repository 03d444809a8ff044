// SPDX-License-Identifier: GPL-2.0
/* Addresses and paths as people type them, turned into what the kernel prints. */
#include <arpa/inet.h>

#include "address.h"
#include "text.h"

#define ADDRESS_SIZE (PATH_NAME_SIZE / 2)

static bool parse_gid(char address[ADDRESS_SIZE], const char *text)
{
	uint16_t groups[8];
	size_t i;

	if (inet_pton(AF_INET6, text, groups) != 1)
		return false;
	address = stpcpy(address, "gid");
	for (i = 0; i < ARRAY_SIZE(groups); i++)
		address += sprintf(address, ":%04x", ntohs(groups[i]));
	return true;
}

static bool parse_ip(char address[ADDRESS_SIZE], const char *text)
{
	int family = strchr(text, ':') ? AF_INET6 : AF_INET;
	const char *scope = strchrnul(text, '%');
	char canonical[INET6_ADDRSTRLEN];
	struct in6_addr bytes;

	if (inet_pton(family, strndupa(text, scope - text), &bytes) != 1)
		return false;
	/* The RDMA CM knows an IPv4 address only as such. */
	if (family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&bytes))
		inet_ntop(AF_INET, &bytes.s6_addr32[3], canonical, sizeof(canonical));
	else
		inet_ntop(family, &bytes, canonical, sizeof(canonical));
	return snprintf(address, ADDRESS_SIZE, "ip:%s%s", canonical, scope) < ADDRESS_SIZE;
}

static bool parse_address(char address[ADDRESS_SIZE], char *text)
{
	text = text_trim(text);
	if (after(text, "gid:"))
		return parse_gid(address, after(text, "gid:"));
	return parse_ip(address, after(text, "ip:") ?: text);
}

/* Reads "dst", "src@dst" or "src,dst". An address needs no "ip:". */
bool address_parse_path(char name[PATH_NAME_SIZE], const char *text)
{
	char *second = strdupa(text), *first = strsep(&second, ",@");
	char src[ADDRESS_SIZE], dst[ADDRESS_SIZE];

	if (!second)
		return parse_address(name, first);
	if (!parse_address(src, first) || !parse_address(dst, second))
		return false;
	snprintf(name, PATH_NAME_SIZE, "%s@%s", src, dst);
	return true;
}

static int family_of(const char *address)
{
	if (after(address, "gid:"))
		return AF_IB;
	return strchr(after(address, "ip:"), ':') ? AF_INET6 : AF_INET;
}

static bool is_link_local(const char *address)
{
	const char *ip = after(address, "ip:");
	struct in6_addr bytes;

	return ip && inet_pton(AF_INET6, strndupa(ip, strcspn(ip, "%")), &bytes) == 1 &&
	       IN6_IS_ADDR_LINKLOCAL(&bytes);
}

/* Returns why a path that address_parse_path() has named can never connect, or NULL. */
const char *address_path_fault(const char *name)
{
	char *dst = strdupa(name), *src = strchr(dst, '@') ? strsep(&dst, "@") : dst;

	if (family_of(src) != family_of(dst))
		return "the source and the destination must both be IPv4, both IPv6 or both GIDs";
	if ((strchr(src, '%') && !is_link_local(src)) || (strchr(dst, '%') && !is_link_local(dst)))
		return "only a link-local IPv6 address takes %INTERFACE; write SOURCE@ADDRESS";
	if ((is_link_local(src) || is_link_local(dst)) && !strchr(name, '%'))
		return "a link-local address needs %INTERFACE after it";
	return NULL;
}

/* Both of those, with a complaint. */
int address_path(char name[PATH_NAME_SIZE], const char *text)
{
	if (address_parse_path(name, text))
		return address_path_fault(name) ?
		       fail(STATUS_USAGE, "%s: %s", text, address_path_fault(name)) : STATUS_OK;
	return fail(STATUS_USAGE, "\"%s\" is not [SOURCE@]DESTINATION, of IP addresses or gid:GIDs",
		    text);
}

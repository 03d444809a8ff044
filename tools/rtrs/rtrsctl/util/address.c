// SPDX-License-Identifier: GPL-2.0
/* Addresses and paths as people type them, turned into what the kernel prints. */
#include <arpa/inet.h>
#include <stdint.h>

#include "address.h"
#include "host.h"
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

static bool parse_address_or_host(char address[ADDRESS_SIZE], char *text)
{
	const char *host;

	if (parse_address(address, text))
		return true;
	text = text_trim(text);
	host = after(text, "ip:") ?: text;
	set_text(address, ADDRESS_SIZE, host);
	return host_is_name(host);
}

static bool is_host(const char *address)
{
	return !strchr(address, ':');
}

static bool parse_path(char name[PATH_NAME_SIZE], const char *text,
		       bool (*parse)(char address[ADDRESS_SIZE], char *text))
{
	char *second = strdupa(text), *first = strsep(&second, ",@");
	char src[ADDRESS_SIZE], dst[ADDRESS_SIZE];

	if (!second)
		return parse(name, first);
	if (!parse(src, first) || !parse(dst, second))
		return false;
	snprintf(name, PATH_NAME_SIZE, "%s@%s", src, dst);
	return true;
}

/* Reads "dst", "src@dst" or "src,dst". An address needs no "ip:". */
bool address_parse_path(char name[PATH_NAME_SIZE], const char *text)
{
	return parse_path(name, text, parse_address);
}

/* Takes the brackets and the port from the destination. Returns that, 0 for none, or -1. */
static int cut_port(char *text)
{
	char *dst = text_trim(strpbrk(text, ",@") ? strpbrk(text, ",@") + 1 : text), *colon;
	long long port;

	dst = (char *)(after(dst, "ip:") ?: after(dst, "gid:") ?: dst);
	if (*dst == '[') {
		colon = strchr(dst, ']');
		if (!colon || (colon[1] && colon[1] != ':'))
			return -1;
		memmove(dst, dst + 1, colon - dst - 1);
		colon[-1] = '\0';
		colon++;
	} else {
		colon = strchr(dst, ':');
		if (!colon || strchr(colon + 1, ':'))
			return 0;
	}
	if (!*colon)
		return 0;
	*colon = '\0';
	return text_to_quantity(colon + 1, UNIT_NONE, &port) && port && port <= UINT16_MAX ?
	       port : -1;
}

/* The same, but it leaves out a port, and a host name may stand for an address. */
bool address_parse_typed(char name[PATH_NAME_SIZE], const char *text)
{
	char *copy = strdupa(text);

	return cut_port(copy) >= 0 && parse_path(name, copy, parse_address_or_host);
}

/* Returns the port of a text that address_parse_typed() takes, or 0 if it gives none. */
int address_port(const char *text)
{
	char *copy = strdupa(text);

	return cut_port(copy);
}

/* Sets @port to the one that these texts give, or to 0. They end in NULL. */
int address_common_port(char * const *texts, int *port)
{
	for (*port = 0; *texts; texts++) {
		if (address_port(*texts) <= 0)
			continue;
		if (*port && *port != address_port(*texts))
			return fail(STATUS_USAGE,
				    "%s: all paths of a session have one port, here %d",
				    *texts, *port);
		*port = address_port(*texts);
	}
	return STATUS_OK;
}

const char *address_destination(const char *name)
{
	return after(strchrnul(name, '@'), "@") ?: name;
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

/* Returns why a path that address_parse_typed() has named can never connect, or NULL. */
const char *address_path_fault(const char *name)
{
	char *dst = strdupa(name), *src = strchr(dst, '@') ? strsep(&dst, "@") : dst;

	if (is_host(src) || is_host(dst))
		return NULL;
	if (family_of(src) != family_of(dst))
		return "the source and the destination must both be IPv4, both IPv6 or both GIDs";
	if ((strchr(src, '%') && !is_link_local(src)) || (strchr(dst, '%') && !is_link_local(dst)))
		return "only a link-local IPv6 address takes %INTERFACE; write SOURCE@ADDRESS";
	if ((is_link_local(src) || is_link_local(dst)) && !strchr(name, '%'))
		return "a link-local address needs %INTERFACE after it";
	return NULL;
}

static struct names look_up(const char *address)
{
	const struct names *found = is_host(address) ? host_addresses(address) : NULL;
	struct names addresses = {};
	size_t i;

	if (!found)
		names_add(&addresses, address);
	for (i = 0; found && i < found->count; i++)
		names_add(&addresses, found->of[i]);
	return addresses;
}

/* Returns the paths of addresses that such a name can stand for, the likeliest first. */
struct names address_candidates(const char *name)
{
	char *dst = strdupa(name), *src = strchr(dst, '@') ? strsep(&dst, "@") : NULL;
	struct names from, to = look_up(dst), paths = {};
	size_t i, j;

	if (!src)
		return to;
	from = look_up(src);
	for (i = 0; i < to.count; i++)
		for (j = 0; j < from.count; j++)
			if (family_of(from.of[j]) == family_of(to.of[i]))
				*APPEND(paths.of, paths.count) =
					format("%s@%s", from.of[j], to.of[i]);
	names_free(&from);
	names_free(&to);
	return paths;
}

static int no_candidate(const char *name)
{
	char *rest = strdupa(name), *address;

	while ((address = strsep(&rest, "@")))
		if (is_host(address) && !host_addresses(address)->count)
			return host_fail(address);
	return fail(STATUS_USAGE, "%s: the source and the destination have no IP version in common",
		    name);
}

/* Turns what was typed into a path of addresses, or complains. A port is left out. */
int address_path(char name[PATH_NAME_SIZE], const char *text)
{
	struct names candidates;
	int status = STATUS_OK;

	if (!address_parse_typed(name, text))
		return fail(STATUS_USAGE,
			    "\"%s\" is not [SOURCE@]DESTINATION[:PORT], of IP addresses, host names or gid:GIDs",
			    text);
	if (address_path_fault(name))
		return fail(STATUS_USAGE, "%s: %s", text, address_path_fault(name));
	candidates = address_candidates(name);
	if (candidates.count)
		set_text(name, PATH_NAME_SIZE, candidates.of[0]);
	else
		status = no_candidate(name);
	names_free(&candidates);
	return status;
}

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

	return inet_pton(family, strndupa(text, scope - text), &bytes) == 1 &&
	       inet_ntop(family, &bytes, canonical, sizeof(canonical)) &&
	       snprintf(address, ADDRESS_SIZE, "ip:%s%s", canonical, scope) < ADDRESS_SIZE;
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

/* The same, with a complaint. */
int address_path(char name[PATH_NAME_SIZE], const char *text)
{
	if (address_parse_path(name, text))
		return STATUS_OK;
	return fail(STATUS_USAGE, "\"%s\" is not [SOURCE@]DESTINATION, of IP addresses or gid:GIDs",
		    text);
}

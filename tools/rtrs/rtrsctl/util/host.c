// SPDX-License-Identifier: GPL-2.0
/*
 * Host names, and the addresses that they stand for.
 *
 * A process looks a name up once, so that a path does not move under it. A lookup that
 * failed may have taken long, and is repeated only after a pause.
 */
#include <ctype.h>
#include <netdb.h>

#include "host.h"
#include "interface.h"
#include "text.h"

#define RETRY_NS (5 * NS_PER_SEC)

static struct host {
	char name[MAX_NAME + 1];
	struct names addresses;
	int error;
	long long retry_ns;
} *hosts;
static size_t nr_hosts;

/* Its last part begins with a letter, so that a mistyped address is not taken for one. */
bool host_is_name(const char *text)
{
	const char *last = text;
	const char *c;

	for (c = text; *c; c++)
		if (*c == '.' && c[1])
			last = c + 1;
	return text_is_name(text, "-_.") && isalnum(*text) && isalpha(*last) && !strstr(text, "..");
}

static bool is_near(const char *address)
{
	struct names own = interface_addresses(address);
	bool near = own.count;

	names_free(&own);
	return near;
}

static void add_addresses(struct host *host, const struct addrinfo *found, bool only_near)
{
	char address[NI_MAXHOST + 3] = "ip:";

	for (; found; found = found->ai_next)
		if (!getnameinfo(found->ai_addr, found->ai_addrlen, address + 3, NI_MAXHOST, NULL,
				 0, NI_NUMERICHOST) &&
		    !names_find(&host->addresses, address) && (!only_near || is_near(address)))
			names_add(&host->addresses, address);
}

static const struct host *look_up(const char *name)
{
	struct host *host = hosts;
	struct addrinfo *found;

	while (host != hosts + nr_hosts && !streq(host->name, name))
		host++;
	if (host == hosts + nr_hosts) {
		host = APPEND(hosts, nr_hosts);
		SET_TEXT(host->name, name);
	}
	if (host->addresses.count || now_ns() < host->retry_ns)
		return host;

	host->error = getaddrinfo(name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
				  &found);
	host->retry_ns = now_ns() + RETRY_NS;
	if (!host->error) {
		add_addresses(host, found, true);
		add_addresses(host, found, false);
		freeaddrinfo(found);
	}
	return host;
}

/*
 * Each begins with "ip:". Those in the subnet of an RDMA interface come first. There are
 * none if the lookup failed. The result lasts until another name is looked up.
 */
const struct names *host_addresses(const char *name)
{
	return &look_up(name)->addresses;
}

/* Says why the name has no address. */
int host_fail(const char *name)
{
	return fail(STATUS_NOT_FOUND,
		    "cannot look up the host %s: %s; check DNS and /etc/hosts, or give its address",
		    name, gai_strerror(look_up(name)->error));
}

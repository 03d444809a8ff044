// SPDX-License-Identifier: GPL-2.0
/* This machine's IP addresses on interfaces that carry RDMA. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>

#include "file.h"
#include "interface.h"

#define DEVICES "/sys/class/infiniband"

/* A port's table of GIDs is long, and is filled from its beginning. */
#define MAX_EMPTY_GIDS 16

/* The read of an empty entry fails, which is no error. */
static void add_netdevs(struct names *netdevs, const char *ports, const char *port)
{
	char path[PATH_MAX], name[IF_NAMESIZE + 1], *entry;
	unsigned int index, empty = 0;
	FILE *file;

	for (index = 0; empty++ < MAX_EMPTY_GIDS; index++) {
		entry = format("%s/gid_attrs/ndevs/%u", port, index);
		file = fopen(file_path(path, ports, entry), "re");
		free(entry);
		if (!file)
			return;
		if (fgets(name, sizeof(name), file)) {
			*APPEND(netdevs->of, netdevs->count) =
				must(strndup(name, strcspn(name, "\n")));
			empty = 0;
		}
		fclose(file);
	}
}

/* Those of RoCE and iWARP, with their VLANs and bonds. */
static struct names read_netdevs(void)
{
	struct names devices = file_list(DEVICES, ""), netdevs = {}, numbers;
	size_t i, j;
	char *ports;

	for (i = 0; i < devices.count; i++) {
		ports = format(DEVICES "/%s/ports", devices.of[i]);
		numbers = file_list(ports, "");
		for (j = 0; j < numbers.count; j++)
			add_netdevs(&netdevs, ports, numbers.of[j]);
		names_free(&numbers);
		free(ports);
	}
	names_free(&devices);
	return netdevs;
}

static bool carries_rdma(const struct names *netdevs, const char *name)
{
	char type[IF_NAMESIZE + sizeof("/type")];

	snprintf(type, sizeof(type), "%s/type", name);
	return names_find(netdevs, name) ||
	       file_number("/sys/class/net", type) == ARPHRD_INFINIBAND;
}

static const unsigned char *bytes_of(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET)
		return (const void *)&((const struct sockaddr_in *)address)->sin_addr;
	return ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
}

static bool is_usable(const struct ifaddrs *own, int family)
{
	return own->ifa_addr && own->ifa_addr->sa_family == family && own->ifa_flags & IFF_UP &&
	       (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(bytes_of(own->ifa_addr)));
}

static bool is_in_subnet(const struct ifaddrs *own, const char *ip)
{
	size_t i = own->ifa_addr->sa_family == AF_INET ? sizeof(struct in_addr) :
							 sizeof(struct in6_addr);
	unsigned char bytes[sizeof(struct in6_addr)];

	if (inet_pton(own->ifa_addr->sa_family, ip, bytes) != 1)
		return false;
	while (i--)
		if ((bytes[i] ^ bytes_of(own->ifa_addr)[i]) & bytes_of(own->ifa_netmask)[i])
			return false;
	return true;
}

/*
 * Returns one address of each interface, IPv4 if it has any, and without "ip:". If there is
 * a @destination, such as "ip:192.0.2.1", only addresses in its subnet count.
 */
struct names interface_addresses(const char *destination)
{
	static const int families[] = { AF_INET, AF_INET6 };
	struct names netdevs = read_netdevs(), seen = {}, addresses = {};
	char text[INET6_ADDRSTRLEN], name[IF_NAMESIZE];
	struct ifaddrs *all = NULL, *own;
	size_t i;

	getifaddrs(&all);
	for (i = 0; i < ARRAY_SIZE(families); i++) {
		for (own = all; own; own = own->ifa_next) {
			SET_TEXT(name, own->ifa_name);
			*strchrnul(name, ':') = '\0';
			if (!is_usable(own, families[i]) || names_find(&seen, name) ||
			    (destination && !is_in_subnet(own, after(destination, "ip:") ?: "")) ||
			    !carries_rdma(&netdevs, name))
				continue;
			names_add(&seen, name);
			names_add(&addresses, inet_ntop(families[i], bytes_of(own->ifa_addr), text,
							sizeof(text)));
		}
	}
	freeifaddrs(all);
	names_free(&seen);
	names_free(&netdevs);
	return addresses;
}

/* The route to a subnet has one interface. A path with a source is in no subnet. */
void interface_note_shared_subnet(const char *path)
{
	struct names sources = interface_addresses(path);
	const char *ip = after(path, "ip:");

	if (sources.count > 1) {
		note("%zu interfaces are in the subnet of %s, and routing uses only one",
		     sources.count, ip);
		note("name each path's source, as in %s@%s", sources.of[0], ip);
	}
	names_free(&sources);
}

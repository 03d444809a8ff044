// SPDX-License-Identifier: GPL-2.0
/*
 * The IP route under a path, and whether it carries large packets.
 *
 * A switch with too small an MTU passes connects and heartbeats, and silently drops data. No
 * counter at either end shows that. Pings of two sizes do, if the peer answers pings at all.
 */
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "ping.h"
#include "util/file.h"

/* 4096 bytes of data, with the headers of IPv4, UDP and an RDMA write. */
#define LARGEST_ROCE_PACKET	4156
#define IPV4_HEADER		20
#define IPV6_HEADER		40

/* Each round is a large ping and a small one. Chance loses only some of the large ones. */
#define ROUNDS			8
#define ENOUGH_ANSWERS		6
#define PATIENCE_NS		NS_PER_SEC

union echo {
	struct icmphdr header;
	uint16_t words[LARGEST_ROCE_PACKET / 2];
};

struct ends ends_of(const char *path)
{
	char *server = strdupa(path), *client = strchr(server, '@') ? strsep(&server, "@") : "";
	struct ends ends;

	SET_TEXT(ends.client, after(client, "ip:") ?: client);
	SET_TEXT(ends.server, after(server, "ip:") ?: server);
	return ends;
}

static bool with_address(int (*call)(int, const struct sockaddr *, socklen_t), int fd,
			 const char *text)
{
	struct addrinfo *found, hints = { .ai_flags = AI_NUMERICHOST };
	bool done;

	if (getaddrinfo(text, NULL, &hints, &found))
		return false;
	done = !call(fd, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return done;
}

static int bind_to(int fd, const struct sockaddr *address, socklen_t size)
{
	return bind(fd, address, size);
}

static int connect_to(int fd, const struct sockaddr *address, socklen_t size)
{
	return connect(fd, address, size);
}

static bool is_ipv6(const char *address)
{
	return strchr(address, ':');
}

/* Returns a socket that has found its route and sent nothing, or -1. */
static int open_socket(int type, const char *own, const char *peer)
{
	int protocol = type != SOCK_RAW ? 0 : is_ipv6(peer) ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
	int fd = sysroot ? -1 : socket(is_ipv6(peer) ? AF_INET6 : AF_INET, type, protocol);

	if (fd < 0 || ((!*own || with_address(bind_to, fd, own)) &&
		       with_address(connect_to, fd, peer)))
		return fd;
	close(fd);
	return -1;
}

static bool address_text(char text[NI_MAXHOST], const struct sockaddr *address)
{
	return address && !getnameinfo(address, sizeof(struct sockaddr_in6), text, NI_MAXHOST, NULL,
				       0, NI_NUMERICHOST);
}

static void find_netdev(struct route *route, int fd)
{
	char ours[NI_MAXHOST], theirs[NI_MAXHOST];
	struct sockaddr_in6 local;
	socklen_t size = sizeof(local);
	struct ifaddrs *all, *one;

	if (getsockname(fd, (struct sockaddr *)&local, &size) ||
	    !address_text(ours, (struct sockaddr *)&local) || getifaddrs(&all))
		return;
	for (one = all; one; one = one->ifa_next)
		if (address_text(theirs, one->ifa_addr) && streq(ours, theirs))
			SET_TEXT(route->netdev, one->ifa_name);
	freeifaddrs(all);
}

bool route_find(struct route *route, const char *own, const char *peer)
{
	int fd = open_socket(SOCK_DGRAM, own, peer);
	socklen_t size = sizeof(route->mtu);
	bool v6 = is_ipv6(peer);

	*route = (struct route){};
	if (fd < 0)
		return false;
	find_netdev(route, fd);
	getsockopt(fd, v6 ? SOL_IPV6 : SOL_IP, v6 ? IPV6_MTU : IP_MTU, &route->mtu, &size);
	route->ping_bytes = MIN(route->mtu, LARGEST_ROCE_PACKET) - sizeof(struct icmphdr) -
			    (v6 ? IPV6_HEADER : IPV4_HEADER);
	close(fd);
	return *route->netdev && route->ping_bytes > 0;
}

/* The sequence number is the size. The data are zeros, and add nothing to the checksum. */
static bool send_ping(int fd, bool v6, int bytes)
{
	union echo echo = { .words = {} };
	uint32_t sum;

	echo.header.type = v6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
	echo.header.un.echo.id = getpid();
	echo.header.un.echo.sequence = bytes;
	sum = echo.words[0] + echo.words[2] + echo.words[3];
	echo.header.checksum = ~(sum % 0xffff);
	return send(fd, &echo, sizeof(echo.header) + bytes, MSG_DONTWAIT) > 0;
}

/* Returns the size of the ping that was answered, or -1 for any other packet. */
static int receive_answer(int fd, bool v6)
{
	unsigned char packet[128] = {};
	struct icmphdr header;

	if (recv(fd, packet, sizeof(packet), MSG_DONTWAIT) < 0)
		return -1;
	memcpy(&header, packet + (v6 ? 0 : (packet[0] & 0xf) * 4), sizeof(header));
	if (header.type != (v6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY) ||
	    header.un.echo.id != (uint16_t)getpid())
		return -1;
	return header.un.echo.sequence;
}

static bool only_small_return(int fd, bool v6, int large)
{
	long long left, deadline = now_ns() + PATIENCE_NS;
	struct pollfd wait = { .fd = fd, .events = POLLIN };
	int round, bytes, answers = 0;

	for (round = 0; round < ROUNDS; round++)
		if (!send_ping(fd, v6, large) || !send_ping(fd, v6, 0))
			return false;
	while (answers < ROUNDS && (left = deadline - now_ns()) > 0 &&
	       poll(&wait, 1, left / NS_PER_MS) > 0) {
		bytes = receive_answer(fd, v6);
		if (bytes > 0)
			return false;
		answers += !bytes;
	}
	return answers >= ENOUGH_ANSWERS;
}

/* This needs root, and takes up to a second. */
bool route_drops_large_packets(struct route *route, const char *own, const char *peer)
{
	int fd = route_find(route, own, peer) ? open_socket(SOCK_RAW, own, peer) : -1;
	bool drops;

	if (fd < 0)
		return false;
	drops = only_small_return(fd, is_ipv6(peer), route->ping_bytes);
	close(fd);
	return drops;
}

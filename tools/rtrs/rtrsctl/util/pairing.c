// SPDX-License-Identifier: GPL-2.0
/*
 * Choosing paths between the addresses of a client and those of a server.
 *
 * Each path should have a port to itself at both ends, so that no fault takes two. A port that
 * is then left over shares the other end's. All paths have the family of the first.
 *
 * A route to an address proves little, since a default route leads to any. So routes count only
 * if the first path needs one too. Otherwise both ends of a path must be in one subnet.
 */
#include <arpa/inet.h>
#include <unistd.h>

#include "file.h"
#include "pairing.h"
#include "prefix.h"

#define for_each_end(end, ends) for (end = (ends)->of; end != (ends)->of + (ends)->count; end++)

/* Any will do: asking for a route sends nothing. */
#define SOME_PORT 9

struct pairing {
	struct ends *client, *server;
	int family;
	bool routed;
	struct names paths;
};

/* @text is "ip:ADDRESS", perhaps with "/LENGTH". Anything else is left out. */
void ends_add(struct ends *ends, const char *text, int port)
{
	const char *name = strndupa(text, strcspn(text, "/")), *ip = after(name, "ip:") ?: "";
	struct end end = { .family = strchr(ip, ':') ? AF_INET6 : AF_INET, .port = port };

	SET_TEXT(end.subnet, text);
	if (inet_pton(end.family, ip, &end.bytes) == 1 && address_parse_path(end.name, name))
		*APPEND(ends->of, ends->count) = end;
}

static struct end *find_end(const struct ends *ends, const char *name)
{
	struct end *end;

	for_each_end(end, ends)
		if (streq(end->name, name))
			return end;
	return NULL;
}

/* Whether this machine's routes give @src as the source for @dst. */
static bool is_routed_from(const struct end *src, const struct end *dst)
{
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = htons(SOME_PORT),
				   .sin6_addr = dst->bytes };
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(SOME_PORT),
				  .sin_addr.s_addr = dst->bytes.s6_addr32[0] };
	bool is_v4 = dst->family == AF_INET, found;
	struct sockaddr *address = is_v4 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6;
	socklen_t size = is_v4 ? sizeof(v4) : sizeof(v6);
	int fd = sysroot ? -1 : socket(dst->family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;
	found = !connect(fd, address, size) && !getsockname(fd, address, &size);
	close(fd);
	return found && (is_v4 ? v4.sin_addr.s_addr == src->bytes.s6_addr32[0] :
				 IN6_ARE_ADDR_EQUAL(&v6.sin6_addr, &src->bytes));
}

static bool reaches(const struct pairing *pairing, const struct end *src, const struct end *dst)
{
	return src->family == pairing->family && dst->family == pairing->family &&
	       (prefix_has(src->subnet, dst->name) ||
		(pairing->routed && is_routed_from(src, dst)));
}

static struct end *first_source(const struct pairing *pairing, const struct end *dst)
{
	struct end *src;

	for_each_end(src, pairing->client)
		if (reaches(pairing, src, dst))
			return src;
	return NULL;
}

/* Routing would send every path to a subnet through the same one of its ports. */
static bool needs_source(const struct pairing *pairing, const struct end *src,
			 const struct end *dst)
{
	const struct end *other;

	for_each_end(other, pairing->client)
		if (other->port != src->port && reaches(pairing, other, dst))
			return true;
	return false;
}

static void use_port(struct ends *ends, int port)
{
	struct end *end;

	for_each_end(end, ends)
		end->used |= end->port == port;
}

static void add_path(struct pairing *pairing, const struct end *src, const struct end *dst)
{
	*APPEND(pairing->paths.of, pairing->paths.count) =
		needs_source(pairing, src, dst) ? format("%s@%s", src->name, dst->name) :
						  format("%s", dst->name);
	use_port(pairing->client, src->port);
	use_port(pairing->server, dst->port);
}

/* Adds each path of whose two ports at least @fresh have none yet. */
static void add_paths(struct pairing *pairing, int fresh)
{
	const struct end *src, *dst;

	for_each_end(dst, pairing->server)
		for_each_end(src, pairing->client)
			if (!src->used + !dst->used >= fresh && reaches(pairing, src, dst))
				add_path(pairing, src, dst);
}

/*
 * Returns @first, and the paths that add to it. If one of its ends is in neither list, such as
 * a GID, nobody knows which ports it uses. It then stays alone.
 */
struct names pair_ends(struct ends *client, struct ends *server, const char *first)
{
	char *to = strdupa(first), *from = strchr(to, '@') ? strsep(&to, "@") : NULL;
	const struct end *dst = find_end(server, to), *src = NULL;
	struct pairing pairing = { .client = client, .server = server,
				   .family = dst ? dst->family : AF_UNSPEC };

	if (dst) {
		pairing.routed = !first_source(&pairing, dst);
		src = from ? find_end(client, from) : first_source(&pairing, dst);
	}
	if (!src) {
		*APPEND(pairing.paths.of, pairing.paths.count) = format("%s", first);
		return pairing.paths;
	}
	add_path(&pairing, src, dst);
	if (from) {
		free(*pairing.paths.of);
		*pairing.paths.of = format("%s", first);
	}
	add_paths(&pairing, 2);
	add_paths(&pairing, 1);
	return pairing.paths;
}

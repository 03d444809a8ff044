// SPDX-License-Identifier: GPL-2.0
/* Tests of addresses as text and back. */
#include <kunit/test.h>
#include <net/flow.h>
#include <rdma/ib.h>

#include "../core/addr.h"
#include "../core/limits.h"

#define PORT		1234
#define FULL_GID	"gid:fe80:0000:0000:0000:0002:c903:0001:00ab"

struct ends {
	struct sockaddr_storage src;
	struct sockaddr_storage dst;
	struct rtrs_addr addr;
};

static int parse_some(struct ends *ends, const char *text, size_t len, u16 port)
{
	memset(ends, 0xa5, sizeof(*ends));
	ends->addr = (struct rtrs_addr){ .src = &ends->src, .dst = &ends->dst };
	return rtrs_addr_to_sockaddr(text, len, port, &ends->addr);
}

static void parse(struct kunit *test, struct ends *ends, const char *text)
{
	KUNIT_ASSERT_EQ_MSG(test, parse_some(ends, text, strlen(text), PORT), 0, "%s", text);
}

static void expect_printed(struct kunit *test, const void *addr, const char *want)
{
	char text[RTRS_ADDR_SIZE];

	KUNIT_EXPECT_EQ(test, sockaddr_to_str(addr, text, sizeof(text)), (int)strlen(want));
	KUNIT_EXPECT_STREQ(test, &text[0], want);
}

static void ipv4_fields(struct kunit *test)
{
	struct ends ends;
	struct sockaddr_in *src = (void *)&ends.src, *dst = (void *)&ends.dst;

	parse(test, &ends, "ip:192.0.2.2,ip:192.0.2.1");
	KUNIT_EXPECT_EQ(test, dst->sin_family, AF_INET);
	KUNIT_EXPECT_EQ(test, ntohl(dst->sin_addr.s_addr), 0xc0000201);
	KUNIT_EXPECT_EQ(test, ntohs(dst->sin_port), PORT);
	KUNIT_EXPECT_EQ(test, ntohl(src->sin_addr.s_addr), 0xc0000202);
	KUNIT_EXPECT_EQ(test, ntohs(src->sin_port), 0);
	KUNIT_EXPECT_EQ(test, rtrs_addr_port_space(&ends.dst), RDMA_PS_TCP);
}

static void ipv6_fields(struct kunit *test)
{
	struct ends ends;
	struct sockaddr_in6 *dst = (void *)&ends.dst;

	parse(test, &ends, "ip:2001:db8::1");
	KUNIT_EXPECT_EQ(test, dst->sin6_family, AF_INET6);
	KUNIT_EXPECT_EQ(test, ntohl(dst->sin6_addr.s6_addr32[0]), 0x20010db8);
	KUNIT_EXPECT_EQ(test, ntohl(dst->sin6_addr.s6_addr32[3]), 1);
	KUNIT_EXPECT_EQ(test, ntohs(dst->sin6_port), PORT);
	KUNIT_EXPECT_EQ(test, dst->sin6_scope_id, 0);
	KUNIT_EXPECT_EQ(test, rtrs_addr_port_space(&ends.dst), RDMA_PS_TCP);
}

static void ipv6_scope_by_name_or_number(struct kunit *test)
{
	struct ends ends;
	struct sockaddr_in6 *src = (void *)&ends.src, *dst = (void *)&ends.dst;

	parse(test, &ends, "ip:fe80::2%lo@ip:fe80::1%77\n");
	KUNIT_EXPECT_EQ(test, src->sin6_scope_id, LOOPBACK_IFINDEX);
	KUNIT_EXPECT_EQ(test, dst->sin6_scope_id, 77);
}

/* The port has its top bit set, which must not spread into the rest of the service id. */
static void gid_fields(struct kunit *test)
{
	static const char text[] = "gid:fe80::2,gid:fe80::1";
	struct ends ends;
	struct sockaddr_ib *src = (void *)&ends.src, *dst = (void *)&ends.dst;

	KUNIT_ASSERT_EQ(test, parse_some(&ends, text, strlen(text), 0x9c40), 0);
	KUNIT_EXPECT_EQ(test, dst->sib_family, AF_IB);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(dst->sib_addr.sib_subnet_prefix), 0xfe80000000000000);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(dst->sib_addr.sib_interface_id), 1);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(dst->sib_sid), 0x013f9c40);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(dst->sib_sid_mask), U64_MAX);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(dst->sib_pkey), 0xffff);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(src->sib_sid), 0x013f0000);
	KUNIT_EXPECT_EQ(test, rtrs_addr_port_space(&ends.dst), RDMA_PS_IB);
}

static void spellings(struct kunit *test)
{
	static const struct {
		const char *text, *src, *dst;
	} rows[] = {
		{ "ip:192.0.2.1",			NULL,		"ip:192.0.2.1" },
		{ " IP:192.0.2.1\r\n",			NULL,		"ip:192.0.2.1" },
		{ "ip:192.0.2.2@ip:192.0.2.1",		"ip:192.0.2.2",	"ip:192.0.2.1" },
		{ "ip:192.0.2.2 , ip:192.0.2.1",	"ip:192.0.2.2",	"ip:192.0.2.1" },
		{ "ip:::1,ip:2001:DB8:0:0:0:0:0:1",	"ip:::1",	"ip:2001:db8::1" },
		{ "ip:::ffff:192.0.2.1",		NULL,		"ip:::ffff:192.0.2.1" },
		{ "ip:fe80::1%lo",			NULL,		"ip:fe80::1" },
		{ "gid:fe80::2:c903:1:ab",		NULL,		FULL_GID },
		{ FULL_GID "@" FULL_GID,		FULL_GID,	FULL_GID },
	};
	struct ends ends;
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		parse(test, &ends, rows[i].text);
		expect_printed(test, &ends.dst, rows[i].dst);
		KUNIT_EXPECT_PTR_EQ(test, ends.addr.src, rows[i].src ? &ends.src : NULL);
		if (rows[i].src)
			expect_printed(test, &ends.src, rows[i].src);
	}
}

static void expect_refused(struct kunit *test, const char *text, int err)
{
	struct ends ends;

	KUNIT_EXPECT_EQ_MSG(test, parse_some(&ends, text, strlen(text), PORT), err, "%s", text);
	KUNIT_EXPECT_TRUE_MSG(test, ends.addr.src == &ends.src &&
			      !memchr_inv(&ends, 0xa5, offsetof(struct ends, addr)),
			      "%s changed the result", text);
}

static void malformed_text_changes_nothing(struct kunit *test)
{
	static const char * const texts[] = {
		"ip:", "ip:192.0.2", "ip:192.0.2.256", "ip:192.0.2.1.5", "ip:192.0.2.1x",
		"ip:192.0.2.1 x", "ip:192.0.2.1:1234", "ip:192.0.2.1%lo", "ip:host",
		"ip:2001:db8::1::2", "ip:2001:db8::g", "ip:2001:db8::1%lo", "ip:fe80::1%",
		"ip:fe80::1%nonesuch", "ip:fe80::1%longer-than-any-name",
		"gid:", "gid:192.0.2.1", "gid:fe80::1%lo", "gid:1:2:3:4:5:6:7",
		",ip:192.0.2.1", "tcp:192.0.2.2,ip:192.0.2.1", "ip:192.0.2,ip:192.0.2.1",
		"ip:192.0.2.2,ip:192.0.2", "ip:192.0.2.3,ip:192.0.2.2,ip:192.0.2.1",
		"ip:192.0.2.3@ip:192.0.2.2,ip:192.0.2.1",
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(texts); i++)
		expect_refused(test, texts[i], -EINVAL);
}

static void unknown_destination_prefix(struct kunit *test)
{
	expect_refused(test, "", -EPROTONOSUPPORT);
	expect_refused(test, "192.0.2.1", -EPROTONOSUPPORT);
	expect_refused(test, "ip:192.0.2.2,tcp:192.0.2.1", -EPROTONOSUPPORT);
}

static void text_ends_at_its_length_or_a_nul(struct kunit *test)
{
	static const char longer[] = "ip:192.0.2.123,ip:192.0.2.1";
	static const char shorter[] = "ip:192.0.2.9\0,ip:192.0.2.1";
	struct ends ends;

	KUNIT_ASSERT_EQ(test, parse_some(&ends, longer, strlen("ip:192.0.2.12"), PORT), 0);
	expect_printed(test, &ends.dst, "ip:192.0.2.12");
	KUNIT_ASSERT_EQ(test, parse_some(&ends, shorter, sizeof(shorter), PORT), 0);
	expect_printed(test, &ends.dst, "ip:192.0.2.9");
}

static void source_needs_storage(struct kunit *test)
{
	static const char text[] = "ip:192.0.2.2,ip:192.0.2.1";
	struct sockaddr_storage dst;
	struct rtrs_addr addr = { .dst = &dst };

	KUNIT_EXPECT_EQ(test, rtrs_addr_to_sockaddr(text, strlen(text), PORT, &addr), -EINVAL);
}

static void prints_an_unknown_family(struct kunit *test)
{
	struct sockaddr_storage addr = { .ss_family = AF_UNIX };

	expect_printed(test, &addr, "<invalid address family>");
}

static void prints_a_path_into_any_room(struct kunit *test)
{
	static const char whole[] = "ip:192.0.2.2@ip:192.0.2.1";
	char text[sizeof(whole)];
	struct ends ends;
	int room;

	parse(test, &ends, whole);
	for (room = 1; room <= sizeof(text); room++) {
		memset(text, '#', sizeof(text));
		KUNIT_EXPECT_EQ(test, rtrs_addr_to_str(&ends.addr, text, room), room - 1);
		KUNIT_EXPECT_EQ(test, strncmp(text, whole, room - 1), 0);
		KUNIT_EXPECT_EQ(test, text[room - 1], '\0');
		KUNIT_EXPECT_NULL(test, memchr_inv(text + room, '#', sizeof(text) - room));
	}
}

static struct kunit_case rtrs_addr_cases[] = {
	KUNIT_CASE(ipv4_fields),
	KUNIT_CASE(ipv6_fields),
	KUNIT_CASE(ipv6_scope_by_name_or_number),
	KUNIT_CASE(gid_fields),
	KUNIT_CASE(spellings),
	KUNIT_CASE(malformed_text_changes_nothing),
	KUNIT_CASE(unknown_destination_prefix),
	KUNIT_CASE(text_ends_at_its_length_or_a_nul),
	KUNIT_CASE(source_needs_storage),
	KUNIT_CASE(prints_an_unknown_family),
	KUNIT_CASE(prints_a_path_into_any_room),
	{}
};

static struct kunit_suite rtrs_addr_suite = {
	.name		= "rtrs_addr",
	.test_cases	= rtrs_addr_cases,
};

kunit_test_suite(rtrs_addr_suite);

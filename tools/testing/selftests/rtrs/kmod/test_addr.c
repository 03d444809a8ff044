// SPDX-License-Identifier: GPL-2.0
/* The address functions, as another module sees them. */
#include <linux/in.h>
#include <linux/in6.h>
#include <net/flow.h>
#include <rdma/ib.h>
#include <rdma/rdma_cm.h>

#include "tests.h"

#define GID		"gid:fe80:0000:0000:0000:0002:c903:0010:a1b1"
#define SHORT_GID	"gid:fe80::2:c903:10:a1b1"
#define TEXT_SIZE	128

static void expect_printed(const struct sockaddr_storage *addr, const char *want)
{
	char text[TEXT_SIZE];

	EXPECT_EQ(sockaddr_to_str((const struct sockaddr *)addr, text, sizeof(text)),
		  strlen(want));
	EXPECT_STR(text, want);
}

static void expect_port(const struct sockaddr_storage *addr, u16 port)
{
	const struct sockaddr_ib *ib = (const struct sockaddr_ib *)addr;

	if (addr->ss_family == AF_INET) {
		EXPECT_EQ(ntohs(((const struct sockaddr_in *)addr)->sin_port), port);
	} else if (addr->ss_family == AF_INET6) {
		EXPECT_EQ(ntohs(((const struct sockaddr_in6 *)addr)->sin6_port), port);
	} else {
		EXPECT_EQ(be64_to_cpu(ib->sib_sid), RDMA_IB_IP_PS_IB + port);
		EXPECT(be64_to_cpu(ib->sib_sid_mask) == U64_MAX);
		EXPECT_EQ(be16_to_cpu(ib->sib_pkey), 0xffff);
	}
}

static void expect_parsed(const char *text, u16 port, const char *src, const char *dst)
{
	struct test_path path;

	if (!EXPECT_EQ(path_parse(&path, text, port), 0))
		return;
	expect_printed(&path.dst, dst);
	expect_port(&path.dst, port);
	EXPECT(path.addr.src == (src ? &path.src : NULL));
	if (src) {
		expect_printed(&path.src, src);
		expect_port(&path.src, 0);
	}
}

static void addr_parse(void)
{
	struct test_path path;

	expect_parsed("ip:192.0.2.1", 1234, NULL, "ip:192.0.2.1");
	expect_parsed("ip:192.0.2.1,ip:192.0.2.2", 1, "ip:192.0.2.1", "ip:192.0.2.2");
	expect_parsed("ip:192.0.2.1@ip:192.0.2.2", U16_MAX, "ip:192.0.2.1", "ip:192.0.2.2");
	expect_parsed("ip:fd00:0:0::1@ip:FD00::2", 1234, "ip:fd00::1", "ip:fd00::2");
	expect_parsed(SHORT_GID, 1234, NULL, GID);
	expect_parsed(GID "," SHORT_GID, 1234, GID, GID);

	EXPECT_EQ(path_parse(&path, "ip:fe80::1%lo", 1234), 0);
	EXPECT_EQ(((struct sockaddr_in6 *)&path.dst)->sin6_scope_id, LOOPBACK_IFINDEX);
	expect_printed(&path.dst, "ip:fe80::1");
	EXPECT_EQ(path_parse(&path, "ip:fe80::1%7", 1234), 0);
	EXPECT_EQ(((struct sockaddr_in6 *)&path.dst)->sin6_scope_id, 7);

	EXPECT_EQ(rtrs_addr_to_sockaddr("ip:192.0.2.123", strlen("ip:192.0.2.1"), 1234,
					&path.addr), 0);
	expect_printed(&path.dst, "ip:192.0.2.1");
}

static void addr_gid_high_port(void)
{
	expect_parsed(GID, 40000, NULL, GID);
}

static void addr_errors(void)
{
	struct test_path path;

	EXPECT_EQ(path_parse(&path, "", 1234), -EPROTONOSUPPORT);
	EXPECT_EQ(path_parse(&path, "192.0.2.1", 1234), -EPROTONOSUPPORT);
	EXPECT_EQ(path_parse(&path, "ip:192.0.2.1,tcp:192.0.2.2", 1234), -EPROTONOSUPPORT);
	EXPECT_EQ(path_parse(&path, "tcp:192.0.2.1,ip:192.0.2.2", 1234), -EINVAL);
	EXPECT_EQ(path_parse(&path, ",ip:192.0.2.2", 1234), -EINVAL);
	EXPECT_EQ(path_parse(&path, "ip:", 1234), -EINVAL);
	EXPECT_EQ(path_parse(&path, "ip:192.0.2.256", 1234), -EINVAL);
	EXPECT_EQ(path_parse(&path, "ip:fd00:::1", 1234), -EINVAL);
	EXPECT_EQ(path_parse(&path, "gid:", 1234), -EINVAL);
	EXPECT_EQ(path_parse(&path, "gid:fe80::g", 1234), -EINVAL);
}

static void addr_print(void)
{
	static const char pair[] = "ip:192.0.2.1@ip:192.0.2.2";
	struct test_path path;
	char text[TEXT_SIZE];

	if (!EXPECT_EQ(path_parse(&path, pair, 1234), 0))
		return;
	EXPECT_EQ(rtrs_addr_to_str(&path.addr, text, sizeof(text)), strlen(pair));
	EXPECT_STR(text, pair);
	EXPECT_EQ(rtrs_addr_to_str(&path.addr, text, 16), 15);
	EXPECT_STR(text, "ip:192.0.2.1@ip");
	EXPECT_EQ(sockaddr_to_str((struct sockaddr *)&path.dst, text, 7), 6);
	EXPECT_STR(text, "ip:192");

	path.dst.ss_family = AF_UNIX;
	expect_printed(&path.dst, "<invalid address family>");
}

const struct api_test addr_tests[] = {
	{ "addr_parse", .alone = addr_parse },
	{ "addr_gid_high_port", .alone = addr_gid_high_port },
	{ "addr_errors", .alone = addr_errors },
	{ "addr_print", .alone = addr_print },
	{}
};

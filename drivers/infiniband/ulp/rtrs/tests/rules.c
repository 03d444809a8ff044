// SPDX-License-Identifier: GPL-2.0
/* Tests of the allow list, of a client's choice of key, and of the names of keys. */
#include <kunit/test.h>
#include <rdma/rtrs.h>

#include "../core/limits.h"
#include "../core/rules.h"
#include "../core/text.h"

#define LET_IN		RTRS_REASON_NONE
#define BY_ADDRESS	RTRS_REASON_ADDRESS_NOT_ALLOWED
#define BY_NAME		RTRS_REASON_NAME_NOT_ALLOWED

static void expect_verdict(struct kunit *test, const char *list, const char *source,
			   const char *name, const char *identity, enum rtrs_reason want)
{
	struct sockaddr_storage storage;
	struct rtrs_addr addr = { .dst = &storage };
	struct rtrs_applicant who = { &storage, name, identity };
	const char *checked = list;

	KUNIT_ASSERT_NULL_MSG(test, rtrs_allow_check(&checked), "%s", list);
	KUNIT_ASSERT_EQ(test, rtrs_addr_to_sockaddr(source, strlen(source), 1234, &addr), 0);
	KUNIT_EXPECT_EQ_MSG(test, rtrs_allow_judge(list, &who), want, "\"%s\" for %s %s %s", list,
			    source, name ?: "-", identity);
}

static void a_prefix_has_its_addresses_alone(struct kunit *test)
{
	static const struct {
		const char *list, *inside, *outside;
	} rows[] = {
		{ "ip:192.0.2.7",	"ip:192.0.2.7",		"ip:192.0.2.6" },
		{ "ip:192.0.2.0/24",	"ip:192.0.2.255",	"ip:192.0.3.0" },
		{ "ip:192.0.2.128/25",	"ip:192.0.2.128",	"ip:192.0.2.127" },
		{ "ip:0.0.0.0/0",	"ip:203.0.113.9",	"ip:2001:db8::1" },
		{ "ip:::/0",		"ip:2001:db8::1",	"ip:192.0.2.1" },
		{ "ip:2001:db8::/33",	"ip:2001:db8:7fff::1",	"ip:2001:db8:8000::" },
		{ "ip:2001:db8::2/128",	"ip:2001:db8::2",	"ip:2001:db8::3" },
		{ "gid:fe80::/64",	"gid:fe80::9",		"ip:fe80::9" },
		{ "ip:fe80::/64",	"ip:fe80::9",		"gid:fe80::9" },
		{ " IP:192.0.2.1 \r\n;;\nGID:fe80::1;", "gid:fe80::1", "gid:fe80::2" },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		expect_verdict(test, rows[i].list, rows[i].inside, "s", "", LET_IN);
		expect_verdict(test, rows[i].list, rows[i].outside, "s", "", BY_ADDRESS);
		expect_verdict(test, rows[i].list, rows[i].outside, NULL, "", BY_ADDRESS);
		expect_verdict(test, "Any", rows[i].outside, "s", "", LET_IN);
		expect_verdict(test, "None\r\n", rows[i].inside, "s", "", BY_ADDRESS);
	}
}

static void one_rule_must_hold_as_a_whole(struct kunit *test)
{
	static const char list[] = "ip:192.0.2.1 name=db-*\n"
				   "ip:192.0.2.2\tIDENTITY=web?  Name=www\r\n"
				   "ip:192.0.2.3 identity=*";

	expect_verdict(test, list, "ip:192.0.2.1", "db-1", "", LET_IN);
	expect_verdict(test, list, "ip:192.0.2.1", "DB-1", "", BY_NAME);
	expect_verdict(test, list, "ip:192.0.2.1", "www", "web1", BY_NAME);
	expect_verdict(test, list, "ip:192.0.2.2", "www", "web1", LET_IN);
	expect_verdict(test, list, "ip:192.0.2.2", "www", "web12", BY_NAME);
	expect_verdict(test, list, "ip:192.0.2.2", "db-1", "web1", BY_NAME);
	expect_verdict(test, list, "ip:192.0.2.2", NULL, "", LET_IN);
	expect_verdict(test, list, "ip:192.0.2.3", "any", "someone", LET_IN);
	expect_verdict(test, list, "ip:192.0.2.3", "any", "", BY_NAME);
	expect_verdict(test, list, "ip:192.0.2.4", "db-1", "web1", BY_ADDRESS);
}

static void a_bad_rule_is_pointed_out(struct kunit *test)
{
	static const char * const rules[] = {
		"192.0.2.1", "ip:192.0.2", "ip:192.0.2.1/24", "ip:192.0.2.0/33", "ip:192.0.2.0/",
		"ip:192.0.2.0/-1", "ip:::/129", "ip:fe80::1%lo", "ip:192.0.2.1,ip:192.0.2.2",
		"ip:192.0.2.1 ip:192.0.2.2", "any/0", "none", "name=a", "any name=", "any name= a",
		"any name=a name=b", "any colour=red", "ip:::ffff:192.0.2.0/120",
		"any identity=a,b", "any identity=db1:2026", "any identity=\"a\"",
	};
	const char *list;
	char text[64];
	int i;

	for (i = 0; i < ARRAY_SIZE(rules); i++) {
		snprintf(text, sizeof(text), "any; %s\nany", rules[i]);
		list = text;
		KUNIT_EXPECT_NOT_NULL_MSG(test, rtrs_allow_check(&list), "%s", rules[i]);
		KUNIT_EXPECT_PTR_EQ(test, list, (const char *)text + strlen("any; "));
	}
	list = " ;\n";
	KUNIT_EXPECT_NOT_NULL(test, rtrs_allow_check(&list));
}

static void a_pattern_is_no_longer_than_a_name(struct kunit *test)
{
	char text[sizeof("any name=") + RTRS_NAME_SIZE] = "any name=";
	const char *list = text;

	memset(text + strlen(text), 'n', RTRS_NAME_SIZE);
	KUNIT_EXPECT_NOT_NULL(test, rtrs_allow_check(&list));
	text[sizeof(text) - 2] = '\0';
	expect_verdict(test, text, "ip:192.0.2.1", text + strlen("any name="), "", LET_IN);
}

static void expect_key(struct kunit *test, const char *list, const char *name, const char *want)
{
	char key[RTRS_KEY_NAME_SIZE] = "";
	const char *checked = list;

	KUNIT_ASSERT_NULL_MSG(test, rtrs_key_rules_check(&checked), "%s", list);
	KUNIT_EXPECT_EQ(test, rtrs_key_rules_choose(list, name, key), !!*want);
	KUNIT_EXPECT_STREQ(test, key, want);
}

static void the_first_rule_that_holds_gives_the_key(struct kunit *test)
{
	const char *list;

	expect_key(test, "b:1 name=*@backup; a:2", "host@backup", "b:1");
	expect_key(test, "b:1 name=*@backup; a:2", "host@main", "a:2");
	expect_key(test, "a:2\r\nb:1 name=*@backup", "host@backup", "a:2");
	expect_key(test, "b:1 name=*@backup", "host@main", "");
	expect_key(test, " NONE\n", "host@main", "");

	list = "a:1 identity=a";
	KUNIT_EXPECT_NOT_NULL(test, rtrs_key_rules_check(&list));
	list = "a:1; b";
	KUNIT_EXPECT_NOT_NULL(test, rtrs_key_rules_check(&list));
}

static void a_key_name_has_two_plain_parts(struct kunit *test)
{
	static const char * const bad[] = {
		"", "a", "a:", ":1", "a:1:2", "a b:1", "a:1\n", "a:\xe9", "a*:1", "none:1",
	};
	char name[RTRS_KEY_NAME_SIZE];
	int i;

	KUNIT_EXPECT_TRUE(test, rtrs_key_name_valid("Host-1.example@rack_2:2026-12.a"));
	for (i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_EXPECT_FALSE_MSG(test, rtrs_key_name_valid(bad[i]), "%s", bad[i]);

	memset(name, 'n', sizeof(name));
	name[sizeof(name) - 1] = ':';
	KUNIT_EXPECT_FALSE(test, rtrs_key_name_valid(name));
	name[1] = ':';
	KUNIT_EXPECT_FALSE(test, rtrs_key_name_valid(name));
	name[sizeof(name) - 1] = '\0';
	KUNIT_EXPECT_TRUE(test, rtrs_key_name_valid(name));
}

static struct kunit_case rtrs_rules_cases[] = {
	KUNIT_CASE(a_prefix_has_its_addresses_alone),
	KUNIT_CASE(one_rule_must_hold_as_a_whole),
	KUNIT_CASE(a_bad_rule_is_pointed_out),
	KUNIT_CASE(a_pattern_is_no_longer_than_a_name),
	KUNIT_CASE(the_first_rule_that_holds_gives_the_key),
	KUNIT_CASE(a_key_name_has_two_plain_parts),
	{}
};

static struct kunit_suite rtrs_rules_suite = {
	.name		= "rtrs_rules",
	.test_cases	= rtrs_rules_cases,
};

kunit_test_suite(rtrs_rules_suite);

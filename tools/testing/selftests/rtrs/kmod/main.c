// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of the RTRS kernel API, with client and server in one kernel.
 *
 * Reading the parameter "run" lists the tests. Writing a name to it runs that
 * test, and fails with EBADE if an expectation was not met; the log says which.
 */
#include <linux/module.h>
#include <linux/sysfs.h>

#include "tests.h"

static const struct api_test *const tables[] = {
	addr_tests, open_tests, permit_tests, request_tests,
	response_tests, link_tests, poll_tests,
};

/* Returns test @nr, counting through all tables, or NULL after the last. */
static const struct api_test *nth_test(unsigned int nr)
{
	const struct api_test *test;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(tables); i++)
		for (test = tables[i]; test->name; test++)
			if (!nr--)
				return test;
	return NULL;
}

static void run_with_session(const struct api_test *test, struct test_server *srv)
{
	struct test_client clt;

	if (!client_open(&clt, srv, test->name))
		return;
	test->with_session(&clt);
	client_close(&clt);
}

static void run_with_server(const struct api_test *test)
{
	struct test_server *srv = server_create(0);

	if (!server_open(srv))
		return;
	if (test->with_server)
		test->with_server(srv);
	else
		run_with_session(test, srv);
	server_answer_held(srv);
	server_close(srv);
}

static int run_test(const struct api_test *test)
{
	int failures = check_failures();

	if (test->alone)
		test->alone();
	else
		run_with_server(test);
	failures = check_failures() - failures;
	pr_info("%s: %s\n", test->name, failures ? "FAILED" : "passed");
	return failures ? -EBADE : 0;
}

static int run_set(const char *name, const struct kernel_param *kp)
{
	const struct api_test *test;
	unsigned int nr;

	for (nr = 0; (test = nth_test(nr)); nr++)
		if (sysfs_streq(name, test->name))
			return run_test(test);
	return -ENOENT;
}

static int run_get(char *buf, const struct kernel_param *kp)
{
	const struct api_test *test;
	unsigned int nr;
	int len = 0;

	for (nr = 0; (test = nth_test(nr)); nr++)
		len += sysfs_emit_at(buf, len, "%s\n", test->name);
	return len;
}

static const struct kernel_param_ops run_ops = { .set = run_set, .get = run_get };
module_param_cb(run, &run_ops, NULL, 0600);
MODULE_PARM_DESC(run, "Read for the names of the tests; write one to run it");

MODULE_DESCRIPTION("Tests of the RTRS kernel API");
MODULE_LICENSE("GPL");

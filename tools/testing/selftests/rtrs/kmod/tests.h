/* SPDX-License-Identifier: GPL-2.0 */
/* The tests, a table for each subject. */
#ifndef RTRS_API_TEST_TESTS_H
#define RTRS_API_TEST_TESTS_H

#include "request.h"

/**
 * struct api_test - a test, with one function that says what it needs
 * @name: by which it is run; NULL ends a table
 * @alone: needs nothing
 * @with_server: needs an open server
 * @with_session: needs a session with one path to an open server
 *
 * Whatever the test leaves open of these is closed after it.
 */
struct api_test {
	const char *name;
	void (*alone)(void);
	void (*with_server)(struct test_server *srv);
	void (*with_session)(struct test_client *clt);
};

extern const struct api_test addr_tests[];
extern const struct api_test open_tests[];
extern const struct api_test permit_tests[];
extern const struct api_test request_tests[];
extern const struct api_test response_tests[];
extern const struct api_test link_tests[];
extern const struct api_test poll_tests[];

#endif

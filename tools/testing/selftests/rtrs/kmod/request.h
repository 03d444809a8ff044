/* SPDX-License-Identifier: GPL-2.0 */
/* Requests of any shape, whose contents and confirmation are checked. */
#ifndef RTRS_API_TEST_REQUEST_H
#define RTRS_API_TEST_REQUEST_H

#include <linux/llist.h>

#include "client.h"

enum layout {
	SCATTERED,	/* an entry for each page, no two of them adjacent */
	CHAINED,	/* the same, with a chain link after each entry */
	CONTIGUOUS,	/* one entry */
	GAPPED,		/* entries that end short of their pages */
};

/**
 * struct shape - what a request looks like
 * @dir: READ or WRITE
 * @con: the connection type; zero is RTRS_ADMIN_CON
 * @usr_len: bytes of user message
 * @usr_cuts: how many kvec elements it has beyond the first
 * @len: bytes of data
 * @offset: where in its first page the data starts
 * @layout: how the data is listed
 */
struct shape {
	int dir;
	enum rtrs_clt_con_type con;
	size_t usr_len;
	unsigned int usr_cuts;
	size_t len;
	unsigned int offset;
	enum layout layout;
};

#define MAX_USR_CUTS	7

/* What a block driver would send. */
#define BLOCK_SHAPE(direction) \
	((struct shape) { .dir = (direction), .con = RTRS_IO_CON, .usr_len = 32, .len = SZ_4K })

/**
 * struct test_request - a request and its memory
 * @clt: its session
 * @node: in the session's list
 * @shape: what it looks like
 * @seed: of its contents
 * @pages: the memory that @sgl points into
 * @size: bytes at @pages
 * @sgl: the list, or NULL with no data
 * @sg_cnt: its entries
 * @permit: the permit that carries it
 * @keep_permit: @permit is the caller's; otherwise one is taken, and put in conf_fn
 * @pending: 1 from acceptance to conf_fn
 * @status: what conf_fn was told
 * @confirmed_by: the task that ran conf_fn, or NULL for an interrupt
 * @done: completed by conf_fn
 */
struct test_request {
	struct test_client *clt;
	struct llist_node node;
	struct shape shape;
	u8 seed;
	void *pages;
	size_t size;
	struct scatterlist *sgl;
	unsigned int sg_cnt;
	struct rtrs_permit *permit;
	bool keep_permit;
	atomic_t pending;
	int status;
	struct task_struct *confirmed_by;
	struct completion done;
};

struct test_request *request_create(struct test_client *clt, struct shape shape);
int request_submit(struct test_request *req);
int request_wait(struct test_request *req);
int request_run(struct test_request *req);
int exchange(struct test_client *clt, struct shape shape);
struct test_request *request_start_held(struct test_client *clt, struct shape shape);
void requests_free(struct test_client *clt);

#endif

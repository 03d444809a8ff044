// SPDX-License-Identifier: GPL-2.0
/* What a request may look like, and how large it may be. */
#include "tests.h"

/* A user message shares one page with a header of this size. */
#define WRITE_HEADER		4
#define READ_HEADER(entries)	(8 + 16 * (entries))

static void expect_result(struct test_client *clt, struct shape shape, int want)
{
	int failures = check_failures();

	EXPECT_EQ(exchange(clt, shape), want);
	if (check_failures() != failures)
		pr_err("that was a %s on connection type %d: message %zu, data %zu at %u, layout %d\n",
		       shape.dir == READ ? "read" : "write", shape.con, shape.usr_len,
		       shape.len, shape.offset, shape.layout);
}

static void expect_carried(struct test_client *clt, struct shape shape)
{
	shape.con = RTRS_IO_CON;
	shape.dir = WRITE;
	expect_result(clt, shape, 0);
	shape.dir = READ;
	expect_result(clt, shape, 0);
}

static void request_shapes(struct test_client *clt)
{
	static const struct shape shapes[] = {
		{ },
		{ .usr_len = 1 },
		{ .len = 1 },
		{ .usr_len = 3, .usr_cuts = MAX_USR_CUTS, .len = 512 },
		{ .usr_len = 1001, .usr_cuts = 2, .len = 37, .offset = 3 },
		{ .usr_len = 32, .len = 2, .offset = PAGE_SIZE - 1 },
		{ .usr_len = 32, .len = PAGE_SIZE - 1 },
		{ .usr_len = 32, .len = PAGE_SIZE + 1 },
		{ .usr_len = 33, .len = 3 * PAGE_SIZE + 5, .offset = 1001 },
		{ .usr_len = 32, .len = PAGE_SIZE, .offset = 512, .layout = CHAINED },
		{ .usr_len = 32, .len = 9 * PAGE_SIZE, .offset = 7, .layout = CHAINED },
		{ .usr_len = 32, .len = 5 * PAGE_SIZE + 9, .offset = 77, .layout = CONTIGUOUS },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(shapes); i++)
		expect_carried(clt, shapes[i]);
}

static void request_admin_data(struct test_client *clt)
{
	struct shape admin = {
		.con = RTRS_ADMIN_CON, .usr_len = 264, .len = 5 * PAGE_SIZE, .offset = 56,
	};

	for (admin.dir = READ; admin.dir <= WRITE; admin.dir++)
		expect_result(clt, admin, 0);
}

/* As many bytes and entries as rtrs_clt_query() allows. */
static void request_largest(struct test_client *clt)
{
	struct shape shape = { .usr_len = 32, .len = clt->attrs.max_io_size };

	for (shape.layout = SCATTERED; shape.layout <= CONTIGUOUS; shape.layout++)
		expect_carried(clt, shape);
	shape.layout = CHAINED;
	shape.offset = 511;
	shape.len = min_t(size_t, shape.len, clt->attrs.max_segments * PAGE_SIZE - shape.offset);
	expect_carried(clt, shape);
}

static void expect_longest_message(struct test_client *clt, struct shape shape, size_t header)
{
	shape.con = RTRS_IO_CON;
	shape.usr_len = PAGE_SIZE - header;
	expect_result(clt, shape, 0);
	shape.usr_len++;
	expect_result(clt, shape, -EMSGSIZE);
}

/* A list with gaps is refused, or carried whole; never a part of it. */
static void expect_gaps_harmless(struct test_client *clt, int dir)
{
	struct shape shape = BLOCK_SHAPE(dir);
	int err;

	shape.layout = GAPPED;
	shape.len = 4 * PAGE_SIZE;
	err = exchange(clt, shape);
	if (err)
		EXPECT_EQ(err, -EINVAL);
}

/* Needs a chunk of max_io_size and a page: one that max_segments does not cut short. */
static void request_limits(struct test_client *clt)
{
	size_t most = clt->attrs.max_io_size;
	struct shape excess = { .con = RTRS_IO_CON, .len = most + PAGE_SIZE };

	expect_longest_message(clt, (struct shape) { .dir = WRITE }, WRITE_HEADER);
	expect_longest_message(clt, (struct shape) { .dir = WRITE, .len = most }, WRITE_HEADER);
	expect_longest_message(clt, (struct shape) { .dir = READ }, READ_HEADER(0));
	expect_longest_message(clt, (struct shape) { .dir = READ, .len = 1 }, READ_HEADER(1));
	expect_longest_message(clt, (struct shape) { .dir = READ, .len = most },
			       READ_HEADER(most / PAGE_SIZE));
	/* It fits the chunk, but spans one page more than that has. */
	expect_carried(clt, (struct shape) { .usr_len = 8, .len = most + 1024, .offset = 3584 });
	for (excess.dir = READ; excess.dir <= WRITE; excess.dir++) {
		expect_result(clt, excess, -EMSGSIZE);
		expect_gaps_harmless(clt, excess.dir);
	}
	expect_carried(clt, BLOCK_SHAPE(READ));
	EXPECT_STR(clt->events.text, "");
}

const struct api_test request_tests[] = {
	{ "request_shapes", .with_session = request_shapes },
	{ "request_admin_data", .with_session = request_admin_data },
	{ "request_largest", .with_session = request_largest },
	{ "request_limits", .with_session = request_limits },
	{}
};

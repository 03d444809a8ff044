// SPDX-License-Identifier: GPL-2.0
/* perf: testing a fabric's latency, throughput and integrity, with no disk. */
#include <stdint.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "kernel/perf.h"
#include "kernel/session.h"
#include "util/process.h"
#include "util/table.h"

#define MAX_THREADS 1024

enum {
	COL_OP, COL_PROTOCOL, COL_SIZE, COL_DEPTH, COL_REQUESTS, COL_IOPS, COL_RATE, COL_MEAN,
	COL_P50, COL_P99, COL_MAX, COL_CORRUPT,
};

static const struct table_spec results_table = {
	.name = "results",
	.columns = (const struct column[]) {
		[COL_OP]	= { "OP", COLUMN_TEXT, "read or write" },
		[COL_PROTOCOL]	= { "PROTOCOL", COLUMN_TEXT, "the wire protocol" },
		[COL_SIZE]	= { "SIZE", COLUMN_BYTES, "the data of each request" },
		[COL_DEPTH]	= { "DEPTH", COLUMN_COUNT, "requests in flight in each thread" },
		[COL_REQUESTS]	= { "REQUESTS", COLUMN_COUNT, "those that were answered" },
		[COL_IOPS]	= { "IOPS", COLUMN_COUNT, "requests a second" },
		[COL_RATE]	= { "RATE", COLUMN_BYTES, "bytes a second" },
		[COL_MEAN]	= { "MEAN", COLUMN_NS, "the mean latency" },
		[COL_P50]	= { "P50", COLUMN_NS, "half took no longer, to within 7%" },
		[COL_P99]	= { "P99", COLUMN_NS, "99% took no longer, likewise" },
		[COL_MAX]	= { "MAX", COLUMN_NS, "the longest" },
		[COL_CORRUPT]	= { "CORRUPT", COLUMN_COUNT, "requests whose data was wrong" },
		{}
	},
};

static const char *port = "1240", *only_op, *size, *depth, *threads = "1", *duration, *count,
		  *no_verify, *name;

static const struct opt port_options[] = {
	{ 'p', "port", "N", &port, "the server's port (default 1240)" },
	{}
};

static const struct opt run_options[] = {
	{ 0, "op", "read|write", &only_op, "only this direction" },
	{ 's', "size", "SIZE", &size, "one test, of requests of this size (default 4K)" },
	{ 'd', "depth", "N", &depth, "one test, with so many in flight (default 1)" },
	{ 'j', "threads", "N", &threads, "run each test in so many threads at once" },
	{ 't', "time", "TIME", &duration, "how long each test takes (default 2s)" },
	{ 'c', "count", "N", &count, "end it after so many requests in each thread" },
	{ 0, "no-verify", NULL, &no_verify, "neither fill nor check the data" },
	{ 0, "name", "NAME", &name, "the session's name (default perf-RANDOM)" },
	{}
};

/**
 * struct plan - what the options ask for
 * @to: the session
 * @job: each test's, but for its direction and, unless they were given, its size and depth
 * @threads: for each test
 */
struct plan {
	struct rtrs_perf_connect to;
	struct rtrs_perf_job job;
	size_t threads;
};

static __u16 port_number(void)
{
	return option_value("port", port, UNIT_NONE, 1, UINT16_MAX);
}

static int perf_serve(char **operands)
{
	__u16 number = port_number();
	int fd = perf_listen(number);

	if (fd < 0)
		return last_failure;
	process_defer_signals();
	printf("Serving on port %u; Ctrl-C stops it.\n", number);
	fflush(stdout);
	process_pause(UNKNOWN);
	close(fd);
	return STATUS_OK;
}

static int plan_session(struct rtrs_perf_connect *to, char **paths)
{
	int status, number;
	uint32_t random;

	if (name && strlen(name) >= sizeof(to->name))
		return fail(STATUS_USAGE, "the session's name is too long");
	if (name)
		SET_TEXT(to->name, name);
	else if (getrandom(&random, sizeof(random), 0) == sizeof(random))
		snprintf(to->name, sizeof(to->name), "perf-%08x", random);
	else
		return fail(STATUS_FAILED, "cannot get random bytes: %m");

	status = address_common_port(paths, &number);
	to->port = number ?: port_number();
	while (!status && *paths)
		status = address_path(to->paths[to->nr_paths++], *paths++);
	return status;
}

static int plan_job(struct plan *plan)
{
	struct rtrs_perf_job *job = &plan->job;

	plan->threads = option_value("threads", threads, UNIT_NONE, 1, MAX_THREADS);
	job->flags = no_verify ? 0 : RTRS_PERF_VERIFY;
	job->size = option_value("size", size ?: "4K", UNIT_BYTES, 8, 1 << 30);
	job->depth = option_value("depth", depth ?: "1", UNIT_NONE, 1, UINT16_MAX);
	if (count)
		job->count = option_value("count", count, UNIT_NONE, 1, UINT32_MAX);
	if (duration || !count)
		job->duration_ms = option_value("time", duration ?: "2s", UNIT_NS, NS_PER_MS,
						30 * 86400 * NS_PER_SEC) / NS_PER_MS;
	if (job->size % 8)
		return fail(STATUS_USAGE, "--size takes a multiple of 8");
	if (only_op && strcasecmp(only_op, "read") && strcasecmp(only_op, "write"))
		return fail(STATUS_USAGE, "--op takes read or write, not \"%s\"", only_op);
	return STATUS_OK;
}

static void add_figures(struct row *row, const struct rtrs_perf_result *result)
{
	double iops = (double)result->requests * NS_PER_SEC / result->elapsed_ns;

	row->number[COL_IOPS] = iops + 0.5;
	row->number[COL_RATE] = iops * row->number[COL_SIZE];
	row->number[COL_MEAN] = result->total_ns / result->requests;
	row->number[COL_P50] = perf_percentile(result, 0.5);
	row->number[COL_P99] = perf_percentile(result, 0.99);
	row->number[COL_MAX] = result->max_ns;
}

static int run_test(int fd, const struct plan *plan, struct table *table, const char *op)
{
	char * const names[] = { (char *)plan->to.name, NULL };
	struct sessions sessions = sessions_read(names);
	struct rtrs_perf_job job = plan->job;
	struct rtrs_perf_result result;
	struct row row = row_empty();
	int err;

	job.flags |= streq(op, "write") ? RTRS_PERF_WRITE : 0;
	err = perf_run(fd, &job, plan->threads, &result);

	row.text[COL_OP] = op;
	row.text[COL_PROTOCOL] = sessions.count ? sessions.of->protocol : NULL;
	row.number[COL_SIZE] = job.size;
	row.number[COL_DEPTH] = job.depth;
	row.number[COL_REQUESTS] = result.requests;
	row.number[COL_CORRUPT] = no_verify ? UNKNOWN : (long long)result.corrupt;
	if (result.requests) {
		add_figures(&row, &result);
		table_add(table, NULL, &row);
	}
	sessions_free(&sessions);

	if (result.corrupt)
		fail(STATUS_FAULTS, "%llu of %llu %ss had wrong data; the %s's kernel log has it",
		     result.corrupt, result.requests, op, streq(op, "read") ? "client" : "server");
	if (!err)
		return STATUS_OK;
	return fail(STATUS_FAILED, "a %s failed: %s%s", op, strerror(err),
		    result.requests ? "" : "; is \"rtrsctl perf serve\" on that port?");
}

/* Wrong data does not stop the further tests, and an error does. */
static int run_both_ways(int fd, const struct plan *plan, struct table *table)
{
	static const char * const ops[] = { "read", "write" };
	int status = STATUS_OK;
	size_t i;

	if (plan->job.size > plan->to.max_size || plan->job.depth > plan->to.queue_depth)
		return fail(STATUS_FAILED, "the server allows a size of %u and a depth of %u",
			    plan->to.max_size, plan->to.queue_depth);
	for (i = 0; !status && i < ARRAY_SIZE(ops); i++)
		if (!only_op || !strcasecmp(only_op, ops[i]))
			status = run_test(fd, plan, table, ops[i]);
	return status;
}

static int run_suite(int fd, struct plan *plan, struct table *table)
{
	/* For latency, for the rate of requests, and for throughput. */
	static const struct rtrs_perf_job suite[] = {
		{ .size = 4096, .depth = 1 },
		{ .size = 4096, .depth = 32 },
		{ .size = 131072, .depth = 8 },
	};
	int status = STATUS_OK;
	size_t i;

	for (i = 0; !status && i < ARRAY_SIZE(suite); i++) {
		plan->job.size = MIN(suite[i].size, plan->to.max_size / 8 * 8);
		plan->job.depth = MIN(suite[i].depth, plan->to.queue_depth);
		status = run_both_ways(fd, plan, table);
	}
	return status;
}

static int perf_test(char **paths)
{
	struct plan plan = {};
	int fd, status = plan_job(&plan) ?: plan_session(&plan.to, paths);
	struct table *table;

	if (status)
		return status;
	table = table_new(&results_table);
	fd = perf_connect(&plan.to);
	if (fd >= 0) {
		status = size || depth ? run_both_ways(fd, &plan, table) :
					 run_suite(fd, &plan, table);
		close(fd);
	}
	table_print(table);
	return status ?: (int)last_failure;
}

const struct command perf_commands[] = {
	{ "perf serve", "", 0, 0, "answer \"perf run\" until Ctrl-C",
	  { port_options }, NULL, perf_serve },
	{ "perf run", "[SOURCE@]DESTINATION...", 1, RTRS_PERF_MAX_PATHS,
	  "test the latency, throughput and integrity of some paths",
	  { port_options, run_options }, &results_table, perf_test },
	{}
};

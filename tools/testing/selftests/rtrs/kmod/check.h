/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Expectations, and the means to watch calls that block.
 *
 * An unmet expectation is logged and counted, and the test goes on. Each
 * EXPECT macro yields whether it was met, for tests that cannot.
 */
#ifndef RTRS_API_TEST_CHECK_H
#define RTRS_API_TEST_CHECK_H

#include <linux/completion.h>
#include <linux/iopoll.h>
#include <linux/string.h>

/* How long a thing that must happen may take, on the slowest emulator. */
#define PATIENCE_SEC	20

#define EXPECT_EQ(got, want) \
	check_number(got, want, #got, __func__, __LINE__)
#define EXPECT_STR(got, want) \
	check_string(got, want, #got, __func__, __LINE__)
#define EXPECT(cond) \
	check_number(!!(cond), true, #cond, __func__, __LINE__)
#define EXPECT_SOON(cond) ({						\
	bool met;							\
	read_poll_timeout(!!, met, met, USEC_PER_MSEC,			\
			  PATIENCE_SEC * USEC_PER_SEC, false, cond);	\
	check_number(met, true, #cond, __func__, __LINE__);		\
})

bool check_number(long got, long want, const char *what, const char *func, int line);
bool check_string(const char *got, const char *want, const char *what,
		  const char *func, int line);
void check_may_sleep(void);
int check_failures(void);

/* Link events in their order, a letter for each. */
struct event_log {
	atomic_t count;
	char text[16];
};

void event_log_add(struct event_log *log, char event);

static inline bool event_log_is(const struct event_log *log, const char *text)
{
	return !strcmp(log->text, text);
}

/* A call made from a thread of its own. */
struct job {
	void (*fn)(void *arg);
	void *arg;
	struct completion done;
};

void job_start(struct job *job, void (*fn)(void *arg), void *arg);
bool job_is_blocked(struct job *job);
void job_join(struct job *job);

#endif

// SPDX-License-Identifier: GPL-2.0
/*
 * trace: recording RTRS's events, and having them checked.
 *
 * The events go to a tracefs instance of our own, which disturbs no other user
 * of ftrace. They are copied out only once it has stopped, since a reader that
 * runs meanwhile can see two CPUs' events in the wrong order.
 */
#include <fnmatch.h>
#include <libgen.h>
#include <tracefs.h>
#include <unistd.h>

#include "command.h"
#include "util/file.h"
#include "util/process.h"

#define SYSTEM	"rtrs"
#define CHECKER	"rtrs-trace-check"

static const char *file = "rtrs.trace", *events = "*", *buffer = "128M", *duration, *then_check;

static const struct opt record_options[] = {
	{ 'f', "file", "FILE", &file, "where the trace goes (default rtrs.trace)" },
	{ 'e', "events", "LIST", &events, "only these events, such as mr_*,req_*" },
	{ 'b', "buffer", "SIZE", &buffer, "the memory for all CPUs together (default 128M)" },
	{ 't', "time", "TIME", &duration, "stop after this time, if there is no program" },
	{ 'c', "check", NULL, &then_check, "run the checker afterwards" },
	{}
};

/* The checker is installed beside this program, or else is in the PATH. */
static char *find_checker(void)
{
	char *self = realpath("/proc/self/exe", NULL);
	char *beside = self ? format("%s/" CHECKER, dirname(self)) : NULL;

	free(self);
	if (beside && !access(beside, X_OK))
		return beside;
	free(beside);
	return must(strdup(CHECKER));
}

static int check(const char *trace)
{
	/* By the checker's own exit status. */
	static const enum status verdicts[] = {
		STATUS_OK, STATUS_FAULTS, STATUS_FAILED, STATUS_NO_VERDICT,
	};
	char *checker = find_checker();
	int verdict, err = process_run((char *[]){ checker, "--", (char *)trace, NULL }, &verdict);

	free(checker);
	if (err)
		return fail(STATUS_FAILED, "cannot run " CHECKER ": %s", strerror(err));
	return verdict < (int)ARRAY_SIZE(verdicts) ? verdicts[verdict] : STATUS_FAILED;
}

static int enable_matching(struct tracefs_instance *instance, char **all, const char *pattern)
{
	bool found = false;

	for (; *all; all++) {
		if (fnmatch(pattern, *all, 0) && fnmatch(pattern, after(*all, "rtrs_") ?: "", 0))
			continue;
		if (tracefs_event_file_write(instance, SYSTEM, *all, "enable", "1") < 0)
			return fail(STATUS_FAILED, "cannot enable the event %s: %m", *all);
		found = true;
	}
	return found ? STATUS_OK : fail(STATUS_NOT_FOUND, "no event matches \"%s\"", pattern);
}

static int enable_events(struct tracefs_instance *instance)
{
	char **all = tracefs_system_events(NULL, SYSTEM);
	char *rest = strdupa(events), *pattern;
	int status = STATUS_OK;

	if (!all)
		return fail(STATUS_NOT_FOUND, "no events: rtrs-core is mainline's, or not loaded");
	while (!status && (pattern = strsep(&rest, ",")))
		status = enable_matching(instance, all, text_trim(pattern));
	tracefs_list_free(all);
	return status;
}

/* The global clock orders the events of different CPUs. */
static int prepare(struct tracefs_instance *instance, long long bytes)
{
	size_t kib_each = bytes / 1024 / sysconf(_SC_NPROCESSORS_CONF) + 1;

	if (tracefs_trace_off(instance) ||
	    tracefs_instance_file_write(instance, "trace_clock", "global") < 0 ||
	    tracefs_instance_set_buffer_size(instance, kib_each, -1))
		return fail(STATUS_FAILED, "cannot set up a trace buffer of %s: %m", buffer);
	return enable_events(instance);
}

static int watch(char **program, long long ns)
{
	int err, outcome;

	if (!*program) {
		fprintf(stderr, "Recording; Ctrl-C stops it.\n");
		process_pause(ns);
		return STATUS_OK;
	}
	err = process_run(program, &outcome);
	if (err)
		return fail(STATUS_FAILED, "cannot run %s: %s", *program, strerror(err));
	if (outcome)
		return fail(STATUS_FAILED, "%s ended with status %d", *program, outcome);
	return STATUS_OK;
}

static int copy_out(struct tracefs_instance *instance, FILE *to)
{
	int from = tracefs_instance_file_open(instance, "trace", O_RDONLY);
	char block[BUFSIZ];
	ssize_t length;
	int status;

	do
		length = from < 0 ? -1 : read(from, block, sizeof(block));
	while (length > 0 && fwrite(block, length, 1, to));
	status = length || fflush(to) ? fail(STATUS_FAILED, "cannot save %s: %m", file) : STATUS_OK;
	close(from);
	return status;
}

/* A program that fails is often what was to be seen, so its trace is saved too. */
static int record_in(struct tracefs_instance *instance, char **program, long long ns)
{
	FILE *to = fopen(file, "we");
	int status;

	if (!to)
		return fail(STATUS_FAILED, "cannot write %s: %m", file);
	tracefs_trace_on(instance);
	status = watch(program, ns);
	tracefs_trace_off(instance);
	status = copy_out(instance, to) ?: status;
	fclose(to);
	return status;
}

static int trace_record(char **program)
{
	long long bytes = option_value("buffer", buffer, UNIT_BYTES, 1 << 16, 1LL << 36);
	long long ns = duration ? option_value("time", duration, UNIT_NS, 0, 86400 * NS_PER_SEC) :
				  UNKNOWN;
	struct tracefs_instance *instance;
	char name[WORD_SIZE];
	int status;

	if (duration && *program)
		return fail(STATUS_USAGE, "give a time or a program, not both");
	if (refuse_sysroot())
		return STATUS_USAGE;

	process_defer_signals();
	snprintf(name, sizeof(name), "rtrsctl-%d", getpid());
	instance = tracefs_instance_create(name);
	if (!instance)
		return fail(STATUS_FAILED, "cannot make a trace buffer in tracefs: %m");
	status = prepare(instance, bytes) ?: record_in(instance, program, ns);
	if (tracefs_instance_destroy(instance))
		fail(STATUS_FAILED, "cannot remove the tracefs instance %s: %m", name);
	tracefs_instance_free(instance);
	return !status && then_check ? check(file) : status;
}

static int trace_check(char **operands)
{
	return check(operands[0] ?: file);
}

const struct command trace_commands[] = {
	{ "trace record", "[-- PROGRAM [ARGUMENT...]]", 0, ANY_NUMBER,
	  "record trace events while a program runs, or until Ctrl-C",
	  { record_options }, NULL, trace_record },
	{ "trace check", "[FILE]", 0, 1, "check that a trace pairs its regions and requests",
	  {}, NULL, trace_check },
	{}
};

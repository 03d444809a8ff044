// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping the configured disks, and joining their sessions' paths.
 *
 * The kernel opens a session only if all its paths connect, and retries only
 * paths that have been up. So a session is opened over one path, and the others
 * are added. Either may block for half a minute, so each session has a process
 * of its own. Those may be ended at any moment.
 *
 * The kernel gives a new path priority 0. So paths connect in the order of their
 * priorities, and each gets its own before anything else is done.
 *
 * Nothing here takes a disk back that an administrator has taken away: an evicted
 * session is left alone, and a disk that has been mapped is not mapped again until the
 * configuration is next applied. A failed disk is only reported.
 */
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "applied.h"
#include "changes.h"
#include "disk.h"
#include "kernel/control.h"
#include "mapper.h"
#include "path.h"
#include "util/file.h"
#include "util/process.h"

/* The pause between rounds doubles from the first to the last while they fail. */
#define FIRST_PAUSE_NS	NS_PER_SEC
#define LAST_PAUSE_NS	(8 * NS_PER_SEC)

/* How long a worker gets to end. */
#define LAST_WORD_NS	(3 * NS_PER_SEC)

/**
 * struct progress - what a session's process has done once, and does not repeat
 * @mapped: for each section, whether it is a disk that has been seen mapped
 * @pruned: it has removed the paths that are not listed
 */
struct progress {
	bool *mapped;
	bool pruned;
};

static bool is_open(const struct section *session)
{
	return file_exists(CLIENT->sessions, session->name);
}

/* A request would wait with it, and take no signal meanwhile. */
static bool is_resuming(const struct section *session)
{
	char *file = format("%s/session_state", session->name), state[WORD_SIZE];

	FILE_READ(CLIENT->sessions, file, state);
	free(file);
	return streq(state, "resuming");
}

static bool is_evicted(const struct section *session)
{
	char *file = format("%s/evicted", session->name);
	bool evicted = file_number(CLIENT->sessions, file) > 0;

	free(file);
	return evicted;
}

static bool is_disk_of(const struct section *section, const struct section *session)
{
	return section->kind == SECTION_DISK &&
	       streq(section_value(section, "session"), session->name);
}

static void give_priorities(const struct section *session)
{
	struct changes changes = {};

	changes_add_priorities(&changes, session, NULL);
	changes_try(&changes);
	changes_free(&changes);
	blamed.line = 0;
}

static void give_settings(const struct section *session)
{
	struct changes changes = {};

	changes_add_section(&changes, session);
	changes_try(&changes);
	changes_free(&changes);
	blamed.line = 0;
}

/* Returns false if no path reaches the server, so that other disks need not try. */
static bool open_session(const struct section *session, const struct section *disk)
{
	char typed[PATH_NAME_SIZE], addresses[PATH_NAME_SIZE];
	const struct entry *path;
	bool tried = false;

	for_each_by_priority(path, session) {
		if (path_is_drained(path))
			continue;
		tried = true;
		if (address_path(addresses, path_addresses(typed, path)) ||
		    !disk_map(disk, session, addresses))
			continue;
		if (disk_is_mapped(disk)) {
			give_priorities(session);
			give_settings(session);
		}
		return true;
	}
	if (!tried)
		fail(STATUS_FAILED, "all paths of session %s are drained; see \"rtrsctl undrain\"",
		     session->name);
	return false;
}

static void note_mapped(const struct config *config, const struct section *session, bool *mapped)
{
	const struct section *disk;

	for_each_section(disk, config)
		if (is_disk_of(disk, session) && disk_is_mapped(disk))
			mapped[disk - config->sections] = true;
}

/* Returns false if no path reaches the server. */
static bool map_disk(const struct section *session, const struct section *disk)
{
	if (disk_is_mapped(disk))
		disk_note_failure(disk);
	else if (is_resuming(session))
		fail(STATUS_FAILED, "cannot map disk %s: no path is up", disk->name);
	else if (is_open(session))
		disk_map(disk, session, NULL);
	else
		return open_session(session, disk);
	return true;
}

static void map_disks(const struct config *config, const struct section *session,
		      const bool *mapped)
{
	const struct section *disk;

	for_each_section(disk, config) {
		if (!is_disk_of(disk, session))
			continue;
		if (mapped[disk - config->sections] && !disk_is_mapped(disk))
			fail(STATUS_FAILED, "disk %s has been unmapped; a reload maps it again",
			     disk->name);
		else if (!map_disk(session, disk))
			return;
	}
}

static bool has_path(const struct session *live, const struct entry *entry)
{
	const struct path *path;

	for_each_path(path, live)
		if (path_is(entry, path->name))
			return true;
	return false;
}

/* Returns false if it is too soon, because the session may need those paths. */
static bool remove_unlisted_paths(const struct section *session)
{
	const struct path *path;
	struct session live;
	bool covered = false;

	if (!paths_are_known(session) || session_read_one(&live, CLIENT, session->name))
		return false;
	for_each_path(path, &live)
		covered |= path->stats[STAT_UP] && path_find(session, path->name);
	for_each_path(path, &live)
		if (covered && !path_find(session, path->name))
			control_path(&live, path, "remove_path", "1");
	session_free(&live);
	return covered;
}

static void add_missing_paths(const struct section *session)
{
	char addresses[PATH_NAME_SIZE];
	const struct entry *path;
	struct session live;

	if (session_read_one(&live, CLIENT, session->name))
		return;
	for_each_by_priority(path, session)
		if (!has_path(&live, path) && !path_is_drained(path) &&
		    !control_add_path(&live, path_addresses(addresses, path), UNKNOWN))
			give_priorities(session);
	session_free(&live);
}

/* Paths are pruned once, so that one that is added by hand lasts until the next apply. */
static int run_round(const struct config *config, const struct section *session,
		     struct progress *progress)
{
	last_failure = STATUS_OK;
	note_mapped(config, session, progress->mapped);
	if (is_evicted(session))
		return fail(STATUS_FAILED,
			    "session %s has been evicted; \"rtrsctl path reconnect\" takes its disks back",
			    session->name);

	give_priorities(session);
	map_disks(config, session, progress->mapped);
	note_mapped(config, session, progress->mapped);
	if (is_open(session)) {
		add_missing_paths(session);
		progress->pruned = progress->pruned || remove_unlisted_paths(session);
	}
	return last_failure;
}

static int work_once(const struct config *config, const struct section *session)
{
	struct progress progress = { .mapped = must(calloc(config->nr_sections, sizeof(bool))) };
	int status = run_round(config, session, &progress);

	free(progress.mapped);
	return status;
}

/* A round's complaints are printed only if they differ from the last one's. */
static int work_for_ever(const struct config *config, const struct section *session)
{
	long long pause = FIRST_PAUSE_NS;
	char *said = format("%s", ""), *text;
	struct progress progress = { .mapped = must(calloc(config->nr_sections, sizeof(bool))) };
	size_t length;

	for (;;) {
		complaints = must(open_memstream(&text, &length));
		run_round(config, session, &progress);
		fclose(complaints);
		complaints = NULL;
		if (*text && !streq(text, said))
			fprintf(stderr, "%srtrsctl: session %s: will keep trying\n", text,
				session->name);
		else if (!*text && *said)
			fprintf(stderr, "rtrsctl: session %s has all its disks and paths\n",
				session->name);
		free(said);
		said = text;

		sleep_ns(*said ? pause : LAST_PAUSE_NS);
		pause = *said ? MIN(2 * pause, LAST_PAUSE_NS) : FIRST_PAUSE_NS;
	}
	return STATUS_OK;
}

/* Returns a process for each session, and then 0. */
static pid_t *start_workers(const struct config *config,
			    int (*work)(const struct config *, const struct section *))
{
	pid_t *workers = must(calloc(config->nr_sections + 1, sizeof(*workers))), *next = workers;
	const struct section *session;

	for_each_section(session, config) {
		if (session->kind != SECTION_SESSION)
			continue;
		*next = process_fork();
		if (!*next++)
			_exit(work(config, session));
	}
	return workers;
}

/* Takes over @workers. */
static int await_workers(pid_t *workers, long long deadline_ns)
{
	int status = STATUS_OK, outcome;
	const pid_t *worker;

	for (worker = workers; *worker; worker++)
		if (process_wait(*worker, deadline_ns, &outcome) && outcome)
			status = STATUS_FAILED;
	free(workers);
	return status;
}

/* Tries each disk and path once. The caller has the client's lock. */
int mapper_once(const struct config *config)
{
	return await_workers(start_workers(config, work_once), UNKNOWN);
}

/* The same for one disk, and its session's paths. Ctrl-C ends the try, and not the caller. */
int mapper_disk(const struct config *config, const struct section *disk)
{
	const struct section *session = config_find(config, SECTION_SESSION,
						    section_value(disk, "session"));
	pid_t worker = process_fork();
	int outcome;

	if (!worker) {
		last_failure = STATUS_OK;
		map_disk(session, disk);
		if (disk_is_mapped(disk))
			add_missing_paths(session);
		_exit(last_failure);
	}
	process_wait(worker, UNKNOWN, &outcome);
	return outcome ? STATUS_FAILED : STATUS_OK;
}

/* Returns the signal that ended it. */
static int keep_until_signalled(const struct config *config)
{
	pid_t *workers, *worker;
	int number = process_pause(0);

	if (number > 0)
		return number;
	workers = start_workers(config, work_for_ever);
	number = process_pause(UNKNOWN);
	for (worker = workers; *worker; worker++)
		kill(*worker, SIGKILL);
	/* One that waits in RNBD for a silent server outlasts this, and is reaped next time. */
	await_workers(workers, now_ns() + LAST_WORD_NS);
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
	return number;
}

/* Keeps to whatever the client has applied, until it is told to end. */
int mapper_keep(void)
{
	int status, number = SIGHUP;
	struct config config;

	process_defer_signals();
	do {
		status = applied_lock_to_keep();
		if (status)
			break;
		status = applied_read(&config, CLIENT);
		blamed.file = config.path;
		if (!status)
			number = keep_until_signalled(&config);
		config_free(&config);
		applied_unlock(CLIENT);
	} while (!status && number == SIGHUP);
	return status;
}

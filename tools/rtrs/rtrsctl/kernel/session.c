// SPDX-License-Identifier: GPL-2.0
/* Reading the sessions and paths of this machine, each file once. */
#include "session.h"
#include "util/file.h"

static void stats_init(long long stats[NR_STATS])
{
	size_t i;

	for (i = 0; i < NR_STATS; i++)
		stats[i] = UNKNOWN;
}

/* Reads the second words of a file's lines, and returns their sum. Keeps the first @size. */
static long long read_counts(const char *dir, const char *file, long long *counts, size_t size)
{
	char *text = file_read(dir, file), *rest = text, *line;
	long long count, sum = UNKNOWN;
	size_t i = 0;

	while ((line = strsep(&rest, "\n"))) {
		count = atoll(strchrnul(line, ' '));
		add_known(&sum, count);
		if (i < size)
			counts[i++] = count;
	}
	free(text);
	return sum;
}

/* Leaves @name empty if the file says "none". */
static void read_name(const char *dir, const char *file, char *name, size_t size)
{
	if (file_read_into(dir, file, name, size) && streq(name, "none"))
		*name = '\0';
}

/* Flushes follow every drop, even a deliberate one, and are left out. */
static long long read_errors(const struct path *path)
{
	char *dir = format("%s/stats/ib_stats", path->dir);
	struct names names = file_list(dir, "");
	long long sum = UNKNOWN;
	size_t i;

	for (i = 0; i < names.count; i++)
		if (!strstr(names.of[i], "_wrfe"))
			add_known(&sum, file_number(dir, names.of[i]));
	names_free(&names);
	free(dir);
	return sum;
}

/* A server has no state file, and lists only the paths that are up. */
static void read_path_state(struct path *path)
{
	if (!FILE_READ(path->dir, "detailed_state", path->state)) {
		FILE_READ(path->dir, "state", path->state);
		SET_TEXT(path->state, streq(path->state, "disconnected") ? "down" : "up");
	}
	path->stats[STAT_UP] = streq(path->state, "up") || streq(path->state, "suspect");
}

static const struct side *read_drain(const struct path *path)
{
	char name[WORD_SIZE];

	FILE_READ(path->dir, "drained", name);
	return streq(name, CLIENT->name) ? CLIENT : streq(name, SERVER->name) ? SERVER : NULL;
}

/* A client wants each of its paths to be up, unless that is drained. */
static void count_wanted(struct session *session, struct path *path, const struct side *drained_by)
{
	path->drained_by = drained_by;
	if (drained_by && !path->stats[STAT_UP])
		SET_TEXT(path->state, DRAINED);
	path->stats[STAT_WANTED] = !drained_by;
	add_known(&session->stats[STAT_WANTED], !drained_by);
}

static void read_path_numbers(struct path *path)
{
	long long *stats = path->stats;

	stats[STAT_PORT] = file_number(path->dir, "hca_port");
	stats[STAT_TOS] = file_number(path->dir, "tos");
	stats[STAT_CONNECTIONS] = file_number(path->dir, "connections");
	stats[STAT_PRIORITY] = file_number(path->dir, "priority");
	/* These two are 0 until they have been measured. */
	stats[STAT_ROUND_TRIP_NS] = file_number(path->dir, "cur_latency") ?: UNKNOWN;
	stats[STAT_SMOOTHED_NS] = scaled(file_number(path->dir, "smoothed_rtt_us") ?: UNKNOWN,
					 NS_PER_US);
	stats[STAT_DROPS] = read_counts(path->dir, "stats/drops", NULL, 0);
	stats[STAT_ERRORS] = read_errors(path);
	file_numbers(path->dir, "stats/reconnects", &stats[STAT_RECONNECTS], 2);

	path->has_histogram = file_number(path->dir, "stats/latency_histogram_enable") == 1;
	if (!path->has_histogram)
		return;
	read_counts(path->dir, "stats/latency_histogram", path->histogram, HISTOGRAM_BUCKETS);
	path->histogram_sum_ns = file_number(path->dir, "stats/latency_sum_ns");
}

/* Returns false if the path went meanwhile, which the last file to be read tells. */
static bool read_path(struct path *path)
{
	char text[LABEL_SIZE], label[LABEL_SIZE];

	stats_init(path->stats);
	read_path_state(path);
	read_path_numbers(path);
	read_name(path->dir, "auth_key", path->key, sizeof(path->key));
	FILE_READ(path->dir, "last_error", text);
	drop_parse(&path->last_error, text);
	FILE_READ(path->dir, "last_outage", text);
	drop_parse(&path->last_outage, text);
	FILE_READ(path->dir, "hca_name", text);
	SET_TEXT(path->device, text_label(label, text));

	return *path->device && file_numbers(path->dir, "stats/rdma", &path->stats[STAT_READS],
					     STAT_FAILOVERS - STAT_READS + 1);
}

static void read_paths(struct session *session)
{
	struct names names = file_list(session->dir, "paths");
	char label[LABEL_SIZE];
	size_t i, id;

	for (i = 0; i < names.count; i++) {
		struct path path = { .dir = format("%s/paths/%s", session->dir, names.of[i]) };

		SET_TEXT(path.name, text_label(label, names.of[i]));
		if (!read_path(&path)) {
			free(path.dir);
			continue;
		}
		for (id = 0; id < NR_SUMMED_STATS; id++)
			add_known(&session->stats[id], path.stats[id]);
		add_known(&session->stats[STAT_CONNECTIONS], path.stats[STAT_CONNECTIONS]);
		if (session->side == CLIENT)
			count_wanted(session, &path, read_drain(&path));
		*APPEND(session->paths, session->nr_paths) = path;
	}
	names_free(&names);
}

/* Returns false if the session went meanwhile. */
static bool read_session(struct session *session, const struct side *side, const char *name)
{
	const char *dir;

	*session = (struct session){ .side = side, .dir = format("%s/%s", side->sessions, name) };
	dir = session->dir;
	text_label(session->label, name);
	stats_init(session->stats);
	session->stats[STAT_UP] = 0;
	read_paths(session);

	if (!FILE_READ(dir, "session_state", session->state))
		SET_TEXT(session->state, session->stats[STAT_UP] ? "up" : "down");
	read_name(dir, "protocol", session->protocol, sizeof(session->protocol));
	read_name(dir, "identity", session->identity, sizeof(session->identity));
	FILE_READ(dir, side == CLIENT ? "srv_hostname" : "clt_hostname", session->peer);
	FILE_READ(dir, "mpath_policy", session->policy);
	*strchrnul(session->policy, ' ') = '\0';
	session->stats[STAT_OLDEST_NS] = scaled(file_number(dir, "oldest_request_ms"), NS_PER_MS);
	session->stats[STAT_POOL_BYTES] = file_number(dir, "pool_bytes");
	session->stats[STAT_STALE] = file_number(dir, "stale_requests");
	session->stats[STAT_REPEATED] = file_number(dir, "repeated_requests");
	return file_exists(dir, "paths");
}

void session_free(struct session *session)
{
	struct path *path;

	for_each_path(path, session)
		free(path->dir);
	free(session->paths);
	free(session->dir);
}

void sessions_free(struct sessions *sessions)
{
	struct session *session;

	for_each_session(session, sessions)
		session_free(session);
	free(sessions->of);
}

/* A session is named as it is shown. A name without a backslash may also be given as it is. */
static bool is_named(const char *label, const char *given)
{
	char escaped[LABEL_SIZE];

	return streq(label, strchr(given, '\\') ? given : text_label(escaped, given));
}

bool session_is_among(const char *name, char * const *names)
{
	char label[LABEL_SIZE];

	if (!names || !*names)
		return true;
	text_label(label, name);
	while (*names && !is_named(label, *names))
		names++;
	return *names;
}

static void read_side(struct sessions *sessions, const struct side *side, char * const *names)
{
	struct names all = file_list(side->sessions, "");
	struct session session;
	size_t i;

	for (i = 0; i < all.count; i++) {
		if (!session_is_among(all.of[i], names))
			continue;
		if (read_session(&session, side, all.of[i]))
			*APPEND(sessions->of, sessions->count) = session;
		else
			session_free(&session);
	}
	names_free(&all);
}

static int compare_sessions(const void *left, const void *right)
{
	const struct session *a = left, *b = right;

	return a->side - b->side ?: strverscmp(a->label, b->label);
}

/* Reads the sessions of the chosen sides that have these @names, or all. */
struct sessions sessions_read(char * const *names)
{
	struct sessions sessions = {};
	const struct side *side;

	for_each_side(side)
		if (side_wanted(side))
			read_side(&sessions, side, names);
	if (sessions.count)
		qsort(sessions.of, sessions.count, sizeof(*sessions.of), compare_sessions);
	return sessions;
}

/* Adds a session that the kernel does not have. That moves the others. */
struct session *sessions_add_missing(struct sessions *sessions, const struct side *side,
				     const char *name)
{
	struct session missing = { .side = side, .state = MISSING }, *place;

	text_label(missing.label, name);
	stats_init(missing.stats);
	missing.stats[STAT_UP] = 0;
	place = APPEND(sessions->of, sessions->count);
	for (; place > sessions->of && compare_sessions(place - 1, &missing) > 0; place--)
		*place = place[-1];
	*place = missing;
	return place;
}

/* The same for a path. */
struct path *session_add_missing_path(struct session *session, const char *name,
				      const struct side *drained_by)
{
	struct path *path = APPEND(session->paths, session->nr_paths);

	SET_TEXT(path->name, name);
	SET_TEXT(path->state, MISSING);
	stats_init(path->stats);
	path->stats[STAT_UP] = 0;
	count_wanted(session, path, drained_by);
	return path;
}

static int no_session(const struct side *side, const char *name)
{
	if (side)
		return fail(STATUS_NOT_FOUND, "the %s has no session \"%s\"%s", side->name, name,
			    side_loaded(side) ? "" : ": its module is not loaded");
	return fail(STATUS_NOT_FOUND, "there is no session \"%s\"%s", name,
		    side_loaded(CLIENT) || side_loaded(SERVER) ? "" : ": RTRS is not loaded");
}

/* Complains of each of the @names that no session has. */
int sessions_check(const struct sessions *sessions, char * const *names)
{
	const struct side *side = !side_wanted(SERVER) ? CLIENT :
				  !side_wanted(CLIENT) ? SERVER : NULL;
	int status = STATUS_OK;
	size_t i;

	for (; *names; names++) {
		for (i = 0; i < sessions->count && !is_named(sessions->of[i].label, *names); i++)
			;
		if (i == sessions->count)
			status = no_session(side, *names);
	}
	return status;
}

const struct session *sessions_find(const struct sessions *sessions, const struct side *side,
				    const char *label)
{
	struct session key = { .side = side };

	if (!sessions->count)
		return NULL;
	SET_TEXT(key.label, label);
	return bsearch(&key, sessions->of, sessions->count, sizeof(key), compare_sessions);
}

/* Reads one session of a side; with no @side, of the chosen one that has it. */
int session_read_one(struct session *session, const struct side *side, const char *name)
{
	char * const names[] = { (char *)name, NULL };
	struct sessions found = {};
	int status;

	if (side)
		read_side(&found, side, names);
	else
		found = sessions_read(names);

	if (found.count == 1) {
		*session = found.of[--found.count];
		status = STATUS_OK;
	} else if (found.count) {
		status = fail(STATUS_USAGE, "both sides have \"%s\": add --client or --server",
			      name);
	} else {
		status = side ? no_session(side, name) : sessions_check(&found, names);
	}
	sessions_free(&found);
	return status;
}

/* Whether it speaks v2.0 because of its peer, and not because this side is set to. */
bool session_has_fallen_back(const struct session *session)
{
	char setting[WORD_SIZE];

	return streq(session->protocol, "v2") &&
	       FILE_READ(session->side->parameters, "protocol", setting) && !streq(setting, "v2");
}

/* @session may be NULL. */
const struct path *session_path(const struct session *session, const char *name)
{
	const struct path *path;

	if (session)
		for_each_path(path, session)
			if (streq(path->name, name))
				return path;
	return NULL;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * The doctor's rules.
 *
 * The present is judged from two samples, so that a counter has a rate, and so
 * that one late heartbeat or a moment's silence is not taken for a fault.
 */
#include <stdarg.h>

#include "examine.h"
#include "file.h"

#define STALL_NS		(5 * NS_PER_SEC)
#define SLOW_FACTOR		4
#define SLOW_MARGIN_NS		(10 * NS_PER_MS)
#define POOL_FULL_PERCENT	90

#define USUAL_INTERVAL_NS	NS_PER_SEC
#define NEXT_HEARTBEAT_NS	(6 * NS_PER_SEC)

/**
 * struct patient - what a rule is looking at
 * @findings: where its verdict goes
 * @side: always set
 * @session: or NULL
 * @path: or NULL
 */
struct patient {
	struct findings *findings;
	const struct side *side;
	const struct session *session;
	const struct path *path;
};

struct sample sample_take(void)
{
	return (struct sample){ sessions_read(NULL), ports_read() };
}

void sample_free(struct sample *sample)
{
	sessions_free(&sample->sessions);
	free(sample->ports.of);
}

static struct drop about(const struct patient *patient, struct drop evidence)
{
	SET_TEXT(evidence.session, patient->session ? patient->session->label : "");
	SET_TEXT(evidence.path, patient->path ? patient->path->name : "");
	return evidence;
}

__printf(3, 4)
static void diagnose(const struct patient *patient, const char *cause, const char *format, ...)
{
	struct drop evidence = about(patient, (struct drop){ .time = time(NULL) });
	va_list args;

	SET_TEXT(evidence.reason, cause);
	va_start(args, format);
	vsnprintf(evidence.detail, sizeof(evidence.detail), format, args);
	va_end(args);
	findings_add_present(patient->findings, patient->side, &evidence);
}

/* Returns a path of the session that is much faster than @path, or NULL. */
static const struct path *faster_path(const struct session *session, const struct path *path)
{
	const struct path *other;
	long long ours, theirs;

	if (!path || !path->stats[STAT_UP])
		return NULL;
	ours = path->stats[STAT_ROUND_TRIP_NS];
	for_each_path(other, session) {
		theirs = other->stats[STAT_ROUND_TRIP_NS];
		if (other->stats[STAT_UP] && theirs != UNKNOWN && ours / SLOW_FACTOR > theirs &&
		    ours - theirs > SLOW_MARGIN_NS)
			return other;
	}
	return NULL;
}

/* How long to wait for the second sample. */
long long sample_interval(const struct sample *first)
{
	const struct session *session;
	const struct path *path;

	for_each_session(session, &first->sessions)
		for_each_path(path, session)
			if (faster_path(session, path))
				return NEXT_HEARTBEAT_NS;
	return first->sessions.count ? USUAL_INTERVAL_NS : 0;
}

static void examine_down_path(const struct patient *patient)
{
	struct drop evidence = about(patient, patient->path->last_error);

	if (evidence.time)
		findings_add_present(patient->findings, patient->side, &evidence);
	else
		diagnose(patient, "unknown", "the path is %s", patient->path->state);
}

static void examine_up_path(const struct patient *patient, const struct session *before)
{
	const struct path *path = patient->path, *earlier = session_path(before, path->name);
	const struct path *faster = faster_path(patient->session, path);
	char ours[WORD_SIZE], theirs[WORD_SIZE];

	if (earlier && streq(earlier->state, "suspect") && streq(path->state, "suspect"))
		diagnose(patient, "link_cut", "the path is suspect: it owes an answer");
	else if (faster && faster_path(before, earlier))
		diagnose(patient, "slow_path", "a round trip takes %s, and %s on %s",
			 text_from_quantity(ours, path->stats[STAT_ROUND_TRIP_NS], UNIT_NS),
			 text_from_quantity(theirs, faster->stats[STAT_ROUND_TRIP_NS], UNIT_NS),
			 faster->name);
}

static void examine_loss(const struct patient *patient, const struct port *before,
			 const struct port *now)
{
	static const char * const signs[] = { "sq_num_oos", "rq_num_oos" };
	long long earlier, rise;
	size_t i;

	for (i = 0; before && i < ARRAY_SIZE(signs); i++) {
		earlier = port_count(before, signs[i]);
		rise = port_count(now, signs[i]) - earlier;
		if (earlier != UNKNOWN && rise > 0)
			diagnose(patient, "packet_loss", "%s of %s/%lld has just risen by %lld",
				 signs[i], now->device, now->number, rise);
	}
}

/* A path keeps the name that its device had at the latest connect, so one that is up has it. */
static void examine_path(const struct patient *patient, const struct sample *before,
			 const struct sample *now)
{
	const struct path *path = patient->path;
	const struct port *port = port_of_path(&now->ports, path);

	if (!port && !path->stats[STAT_UP])
		diagnose(patient, "no_device", "%s is not there", path->device);
	else if (port && !port_is_up(port))
		diagnose(patient, "link_down", "%s/%lld is %s", port->device, port->number,
			 port->state);
	else if (!path->stats[STAT_UP])
		examine_down_path(patient);
	else
		examine_up_path(patient, sessions_find(&before->sessions, patient->side,
						       patient->session->label));
	if (port)
		examine_loss(patient, port_of_path(&before->ports, path), port);
}

/* A client's request may instead be stuck on a silent path, which has its own finding. */
static bool paths_answer(const struct session *session)
{
	const struct path *path;

	for_each_path(path, session)
		if (streq(path->state, "suspect") && path->stats[STAT_IN_FLIGHT])
			return false;
	return session->stats[STAT_UP];
}

static void examine_session(const struct patient *patient)
{
	const struct session *session = patient->session;
	char age[WORD_SIZE];

	if (session->stats[STAT_OLDEST_NS] >= STALL_NS &&
	    (session->side == SERVER || paths_answer(session)))
		diagnose(patient, "stalled_backend", "a request has waited for %s",
			 text_from_quantity(age, session->stats[STAT_OLDEST_NS], UNIT_NS));
	if (!session->stats[STAT_UP])
		diagnose(patient, "no_path", "the session is %s", session->state);
}

static long long pool_limit(void)
{
	long long mib = file_number(SERVER->parameters, "pool_limit_mb");
	char line[128];

	if (mib)
		return scaled(mib, 1 << 20);
	/* The default is a quarter of RAM, which is the first line's subject. */
	FILE_READ("/proc", "meminfo", line);
	return atoll(after(line, "MemTotal:") ?: "0") * 1024 / 4;
}

/* A session may grow only while it holds less than is free. */
static void examine_pool(struct patient patient, const struct sessions *sessions)
{
	long long limit = pool_limit(), all = file_number(SERVER->own, "pool_bytes"), held;
	char word[WORD_SIZE];

	for_each_session(patient.session, sessions) {
		held = patient.session->stats[STAT_POOL_BYTES];
		if (limit > 0 && held > 0 && held + all >= limit / 100 * POOL_FULL_PERCENT)
			diagnose(&patient, "limit_reached",
				 "its %s of buffers are all that pool_limit_mb leaves it",
				 text_from_quantity(word, held, UNIT_BYTES));
	}
}

static void examine_side(const struct patient *patient, const struct sample *now)
{
	char closed[WORD_SIZE];

	if (!now->ports.count)
		diagnose(patient, "no_device", "this machine has no RDMA device");
	if (patient->side != SERVER)
		return;
	if (FILE_READ(SERVER->parameters, "closed", closed) && streq(closed, "Y"))
		diagnose(patient, "server_closed", "the parameter closed is Y");
	examine_pool(*patient, &now->sessions);
}

/* A session that is in only one sample is being opened or closed. */
void examine_present(struct findings *findings, const struct sample *before,
		     const struct sample *now)
{
	struct patient patient = { .findings = findings };

	for_each_side(patient.side)
		if (side_wanted(patient.side) && side_loaded(patient.side))
			examine_side(&patient, now);

	for_each_session(patient.session, &now->sessions) {
		patient.side = patient.session->side;
		patient.path = NULL;
		if (!sessions_find(&before->sessions, patient.side, patient.session->label))
			continue;
		examine_session(&patient);
		for_each_path(patient.path, patient.session)
			examine_path(&patient, before, now);
	}
}

/* A v2.0 peer cannot say goodbye. If its whole session has ended, that is taken as meant. */
static bool is_farewell(const struct drop *drop, const struct side *side,
			const struct sessions *sessions)
{
	return streq(drop->reason, "peer_disconnect") &&
	       !sessions_find(sessions, side, drop->session);
}

static void examine_drops(struct findings *findings, const struct side *side,
			  const struct sessions *sessions)
{
	struct drops drops = drops_read(side->own, "recent_drops");
	size_t i;

	for (i = 0; i < drops.count; i++)
		if (!is_farewell(&drops.of[i], side, sessions))
			findings_add_past(findings, side, &drops.of[i]);
	free(drops.of);
}

/* A path's own last error outlasts the module's short list. */
void examine_past(struct findings *findings, const struct sample *now)
{
	struct patient patient = {};
	const struct side *side;
	struct drop evidence;

	for_each_session(patient.session, &now->sessions) {
		for_each_path(patient.path, patient.session) {
			evidence = about(&patient, patient.path->last_error);
			findings_add_past(findings, patient.session->side, &evidence);
		}
	}
	for_each_side(side)
		if (side_wanted(side))
			examine_drops(findings, side, &now->sessions);
}

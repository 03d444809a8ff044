// SPDX-License-Identifier: GPL-2.0
/*
 * The doctor's rules for sessions, paths and the server's limits.
 *
 * The present is judged from two samples, so that a counter has a rate, and so
 * that one late heartbeat or a moment's silence is not taken for a fault.
 */
#include "config/rule.h"
#include "examine.h"
#include "kernel/drain.h"
#include "kernel/keyring.h"
#include "kernel/ping.h"
#include "patient.h"

#define STALL_NS		(5 * NS_PER_SEC)
#define SLOW_FACTOR		4
#define SLOW_MARGIN_NS		(10 * NS_PER_MS)
#define FULL_PERCENT		90
#define MAX_PINGED		8

#define USUAL_INTERVAL_NS	NS_PER_SEC
#define NEXT_HEARTBEAT_NS	(6 * NS_PER_SEC)

struct sample sample_take(void)
{
	struct sample sample = { .survey = survey_take(NULL), .ports = ports_read() };

	sample.fabrics = fabrics_read(&sample.ports, &sample.survey.sessions);
	return sample;
}

void sample_free(struct sample *sample)
{
	survey_free(&sample->survey);
	free(sample->ports.of);
	free(sample->fabrics);
}

/* Returns a path of the session that is much faster than @path, or NULL. A standby may be slow. */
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
		    ours - theirs > SLOW_MARGIN_NS &&
		    other->stats[STAT_PRIORITY] >= path->stats[STAT_PRIORITY])
			return other;
	}
	return NULL;
}

/* How long to wait for the second sample. */
long long sample_interval(const struct sample *first)
{
	const struct session *session;
	const struct path *path;

	for_each_session(session, &first->survey.sessions)
		for_each_path(path, session)
			if (faster_path(session, path))
				return NEXT_HEARTBEAT_NS;
	return first->survey.sessions.count ? USUAL_INTERVAL_NS : 0;
}

/* Whether the path connects, but does not carry its requests. */
static bool fails_under_load(const struct session *session, const struct path *path)
{
	const struct drop *outage = &path->last_outage;

	if (!path->stats[STAT_UP])
		return file_number(path->dir, "hold_down_ms") > 0;
	return streq(path->state, "suspect") || session->stats[STAT_OLDEST_NS] >= STALL_NS ||
	       (drop_is_recent(outage) &&
		cause_is_among(cause_of(outage), "link_cut rdma_error peer_disconnect"));
}

/* Pings take time, so only the first few paths get any. */
static bool examine_frames(const struct patient *patient)
{
	static int pinged;
	struct ends ends = ends_of(patient->path->name);
	struct route route;

	if (patient->side != CLIENT || !fails_under_load(patient->session, patient->path) ||
	    pinged++ >= MAX_PINGED || !route_drops_large_packets(&route, ends.client, ends.server))
		return false;
	diagnose(patient, "large_frames",
		 "small pings are answered, but none of %d bytes; the MTU of %s is %d",
		 route.ping_bytes, route.netdev, route.mtu);
	return true;
}

/* A session is opened over one path. Until it has a disk, the others need not have been tried. */
static void examine_missing_path(const struct patient *patient)
{
	struct drop evidence = about(patient, patient->path->last_error);
	const struct disk *disk;

	if (evidence.time && !cause_is_meant(cause_of(&evidence))) {
		findings_add_present(patient->findings, CLIENT, &evidence);
		return;
	}
	for_each_of(disk, &patient->survey->disks)
		if (*disk->device && streq(disk->session, patient->session->label))
			diagnose(patient, "not_tried", "the path is configured, but not there");
}

/* Whatever else is wrong with it may be the maintenance itself. */
static void examine_drained_path(const struct patient *patient)
{
	const struct side *by = patient->path->drained_by;
	struct drop evidence = about(patient,
				     (struct drop){ .time = time(NULL), .reason = DRAINED });

	SET_TEXT(evidence.side, by->name);
	snprintf(evidence.detail, sizeof(evidence.detail), "the %s has drained it", by->name);
	findings_add_present(patient->findings, CLIENT, &evidence);
}

static void examine_down_path(const struct patient *patient)
{
	struct drop evidence = about(patient, patient->path->last_error);

	if (file_number(patient->session->dir, "evicted") > 0)
		diagnose(patient, "evicted", "the session was evicted");
	else if (file_number(patient->path->dir, "hold_down_ms") > 0)
		diagnose(patient, "held_down", "it last failed with %s", evidence.reason);
	else if (evidence.time)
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

static void examine_fabric(const struct patient *patient, const struct sample *before,
			   const struct sample *now)
{
	const struct port *earlier = port_of_path(&before->ports, patient->path);
	const struct port *port = port_of_path(&now->ports, patient->path);
	const struct sign *sign;
	long long rise;
	size_t i;

	for (i = 0; earlier && port && i < NR_AILMENTS; i++) {
		sign = fabric_sign(&before->fabrics[earlier - before->ports.of],
				   &now->fabrics[port - now->ports.of], i, &rise);
		if (sign)
			diagnose(patient, ailments[i].cause, "%s of %s/%lld has just risen by %lld",
				 sign->name, port->device, port->number, rise);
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
	else if (examine_frames(patient))
		return;
	else if (!path->stats[STAT_UP])
		examine_down_path(patient);
	else
		examine_up_path(patient, sessions_find(&before->survey.sessions, patient->side,
						       patient->session->label));
	examine_fabric(patient, before, now);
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

static bool server_wants_keys(void)
{
	char value[WORD_SIZE];
	struct names keys;
	bool any;

	FILE_READ(SERVER->parameters, "require_auth", value);
	if (!streq(value, "auto") || sysroot)
		return streq(value, "1");
	keyring_list(SERVER, &keys);
	any = keys.count;
	names_free(&keys);
	return any;
}

static void examine_session(const struct patient *patient)
{
	const struct session *session = patient->session;
	char age[WORD_SIZE];

	if (session->stats[STAT_OLDEST_NS] >= STALL_NS &&
	    (session->side == SERVER || paths_answer(session)))
		diagnose(patient, "stalled_backend", "a request has waited for %s",
			 text_from_quantity(age, session->stats[STAT_OLDEST_NS], UNIT_NS));
	if (session->side == SERVER && !*session->identity && server_wants_keys())
		diagnose(patient, "no_key",
			 "a path came before keys were required, and needs one to reconnect");
	if (session->side == CLIENT && session_has_fallen_back(session))
		diagnose(patient, "fallback", "the session speaks v2.0 with %s",
			 *session->peer ? session->peer : "a mainline server");
	/* Of a session that has yet to open, the paths and disks say all. */
	if (!session->stats[STAT_UP] && (!session->nr_paths || session->paths->dir))
		diagnose(patient, "no_path", "the session is %s", session->state);
}

/* Returns the bytes at which a limit counts as reached. Its default is 1/@share of RAM. */
static long long nearly_full(const char *parameter, int share)
{
	long long bytes = scaled(file_number(SERVER->parameters, parameter), 1 << 20);
	char line[128];

	if (!bytes && FILE_READ("/proc", "meminfo", line))
		bytes = atoll(after(line, "MemTotal:") ?: "0") * 1024 / share;
	return bytes > 0 ? bytes / 100 * FULL_PERCENT : LLONG_MAX;
}

/* A session may grow only while it holds less than is free. */
static void examine_pool(struct patient patient, const struct sessions *sessions)
{
	long long full = nearly_full("pool_limit_mb", 4), held;
	long long all = file_number(SERVER_FILES, "pool_bytes");
	char word[WORD_SIZE];

	for_each_session(patient.session, sessions) {
		held = patient.session->stats[STAT_POOL_BYTES];
		if (held > 0 && held + all >= full)
			diagnose(&patient, "limit_reached",
				 "its %s of buffers are all that pool_limit_mb leaves it",
				 text_from_quantity(word, held, UNIT_BYTES));
	}
}

static void examine_count(const struct patient *patient, const char *file, const char *parameter)
{
	long long count = file_number(SERVER_FILES, file);
	long long limit = file_number(SERVER->parameters, parameter);

	if (limit != UNKNOWN && count >= limit)
		diagnose(patient, "limit_reached", "%s is %lld, and there are %lld", parameter,
			 limit, count);
}

static void examine_drains(const struct patient *patient)
{
	struct names drains = drains_read(SERVER);
	char *text = drains_text(&drains);

	if (drains.count)
		diagnose(patient, DRAINED, "the server has drained %s", text);
	free(text);
	names_free(&drains);
}

static void examine_server(const struct patient *patient, const struct sessions *sessions)
{
	long long bytes = file_number(SERVER_FILES, "memory_bytes");
	char word[WORD_SIZE];

	if (file_number(SERVER->parameters, "closed") > 0)
		diagnose(patient, "server_closed", "the parameter closed is set");
	if (FILE_READ(SERVER->parameters, "allow", word) && streq(word, ALLOW_UNSET) &&
	    !server_wants_keys())
		diagnose(patient, "not_configured", "the parameter allow is unset");
	if (bytes >= nearly_full("memory_limit_mb", 2))
		diagnose(patient, "limit_reached", "%s nearly fill memory_limit_mb",
			 text_from_quantity(word, bytes, UNIT_BYTES));
	examine_drains(patient);
	examine_count(patient, "handshakes", "max_handshakes");
	examine_count(patient, "sessions", "max_sessions");
	examine_pool(*patient, sessions);
}

static void examine_side(const struct patient *patient, const struct sample *before,
			 const struct sample *now)
{
	examine_setup(patient);
	if (!side_loaded(patient->side))
		return;
	if (!now->ports.count)
		diagnose(patient, "no_device", "this machine has no RDMA device");
	if (patient->side == CLIENT) {
		examine_disks(patient);
		return;
	}
	examine_server(patient, &now->survey.sessions);
	examine_exports(patient, &before->survey);
}

/* A session that is in only one sample is being opened or closed. */
void examine_present(struct findings *findings, const struct sample *before,
		     const struct sample *now)
{
	struct patient patient = { .findings = findings, .survey = &now->survey };

	for_each_side(patient.side)
		if (side_wanted(patient.side))
			examine_side(&patient, before, now);

	for_each_session(patient.session, &now->survey.sessions) {
		patient.side = patient.session->side;
		patient.path = NULL;
		if (!sessions_find(&before->survey.sessions, patient.side, patient.session->label))
			continue;
		examine_session(&patient);
		for_each_path(patient.path, patient.session)
			if (patient.path->drained_by)
				examine_drained_path(&patient);
			else if (patient.path->dir)
				examine_path(&patient, before, now);
			else if (is_started(patient.survey, CLIENT))
				examine_missing_path(&patient);
	}
}

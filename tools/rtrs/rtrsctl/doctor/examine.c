// SPDX-License-Identifier: GPL-2.0
/*
 * The doctor's rules.
 *
 * The present is judged from two samples, so that a counter has a rate, and so
 * that one late heartbeat or a moment's silence is not taken for a fault.
 */
#include <stdarg.h>

#include "config/disk.h"
#include "config/rule.h"
#include "examine.h"
#include "kernel/installed.h"
#include "kernel/keyring.h"
#include "util/file.h"

#define STALL_NS		(5 * NS_PER_SEC)
#define SLOW_FACTOR		4
#define SLOW_MARGIN_NS		(10 * NS_PER_MS)
#define FULL_PERCENT		90
#define FAREWELL_SECONDS	2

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
	struct sample sample = { .sessions = sessions_read(NULL), .ports = ports_read() };

	sample.fabrics = fabrics_read(&sample.ports, &sample.sessions);
	return sample;
}

void sample_free(struct sample *sample)
{
	sessions_free(&sample->sessions);
	free(sample->ports.of);
	free(sample->fabrics);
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

	for_each_session(session, &first->sessions)
		for_each_path(path, session)
			if (faster_path(session, path))
				return NEXT_HEARTBEAT_NS;
	return first->sessions.count ? USUAL_INTERVAL_NS : 0;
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
	else if (!path->stats[STAT_UP])
		examine_down_path(patient);
	else
		examine_up_path(patient, sessions_find(&before->sessions, patient->side,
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
	if (!session->stats[STAT_UP])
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
	examine_count(patient, "handshakes", "max_handshakes");
	examine_count(patient, "sessions", "max_sessions");
	examine_pool(*patient, sessions);
}

/* Built into a kernel's tree, or loaded by hand, the modules are nobody's to rebuild. */
static void examine_modules(const struct patient *patient)
{
	struct names lacking;

	if (!kernels_installed_for())
		return;
	if (!file_exists(patient->side->parameters, "protocol"))
		diagnose(patient, "other_modules", "the loaded rtrs-%s is not the installed one",
			 patient->side->name);
	lacking = kernels_lacking(patient->side);
	if (lacking.count)
		diagnose(patient, "no_modules", "Linux %s has no rnbd-%s for these modules",
			 lacking.of[lacking.count - 1], patient->side->name);
	names_free(&lacking);
}

static void examine_disk(struct findings *findings, const struct disk *disk)
{
	const char *cause = cause_of_disk(disk->state, disk->cause);
	struct drop evidence = { .time = time(NULL), .side = "client", .step = "up" };

	if (!cause)
		return;
	SET_TEXT(evidence.session, disk->session);
	SET_TEXT(evidence.disk, disk->device);
	SET_TEXT(evidence.code, cause);
	SET_TEXT(evidence.reason, *disk->cause ? disk->cause : "closed");
	snprintf(evidence.detail, sizeof(evidence.detail), "%s, the server's %.60s, %s",
		 *disk->name ? disk->name : disk->device, disk->export,
		 streq(disk->state, "failed") ? "has failed" : "is holding");
	findings_add_present(findings, CLIENT, &evidence);
}

static void examine_disks(struct findings *findings)
{
	struct disks disks = disks_read_named();
	const struct disk *disk;

	for_each_of(disk, &disks)
		examine_disk(findings, disk);
	disks_free(&disks);
}

static void examine_side(const struct patient *patient, const struct sample *now)
{
	examine_modules(patient);
	if (!now->ports.count)
		diagnose(patient, "no_device", "this machine has no RDMA device");
	if (patient->side == SERVER)
		examine_server(patient, &now->sessions);
	else
		examine_disks(patient->findings);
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

/* Returns whether the peer dropped @path of the same session, at about the time of @like. */
static bool hung_up(const struct drops *drops, const struct drop *like, const struct path *path)
{
	const struct drop *drop;

	for (drop = drops->of; drop != drops->of + drops->count; drop++)
		if (labs(drop->time - like->time) <= FAREWELL_SECONDS &&
		    streq(drop->reason, like->reason) && streq(drop->session, like->session) &&
		    streq(drop->path, path->name))
			return true;
	return false;
}

/*
 * A client that closes its session just disconnects each path. So that is taken as
 * meant, unless a session of that name has a path which did not go at the same time.
 */
static bool is_farewell(const struct drops *drops, const struct drop *drop,
			const struct sessions *sessions)
{
	const struct session *session = sessions_find(sessions, SERVER, drop->session);
	const struct path *path;

	if (!streq(drop->reason, "peer_disconnect"))
		return false;
	if (session)
		for_each_path(path, session)
			if (!hung_up(drops, drop, path))
				return false;
	return true;
}

/* Frees @drops too. */
static void examine_drops(struct findings *findings, const struct side *side, struct drops drops,
			  const struct sessions *sessions)
{
	size_t i;

	for (i = 0; i < drops.count; i++)
		if (side == CLIENT || !is_farewell(&drops, &drops.of[i], sessions))
			findings_add_past(findings, side, &drops.of[i]);
	free(drops.of);
}

/*
 * Only the log has a client's failed opens, and what newer drops have pushed out
 * of sysfs. Its clock drifts, so it has no say in what is known already.
 */
static void examine_log(struct findings *findings, const struct sessions *sessions)
{
	struct findings logged = { .since = findings->since };
	const struct side *side;

	for_each_side(side)
		if (side_wanted(side))
			examine_drops(&logged, side, drops_logged(side->name), sessions);
	findings_complete(findings, &logged);
	free(logged.of);
}

void examine_past(struct findings *findings, const struct sample *now)
{
	struct patient patient = {};
	struct drop evidence;

	for_each_session(patient.session, &now->sessions) {
		for_each_path(patient.path, patient.session) {
			evidence = about(&patient, patient.path->last_error);
			findings_add_past(findings, patient.session->side, &evidence);
			evidence = about(&patient, patient.path->last_outage);
			findings_add_past(findings, patient.session->side, &evidence);
		}
	}
	if (side_wanted(SERVER))
		examine_drops(findings, SERVER, drops_read(SERVER_FILES, "recent_drops"),
			      &now->sessions);
	examine_log(findings, &now->sessions);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * The doctor's rules for the kernel's records of drops and refusals.
 *
 * A server keeps nothing of a path that is down, and neither side keeps anything of an attempt
 * that failed. So a record also tells of the present, if it is the last word on its subject and
 * that has not come up since.
 */
#include "examine.h"
#include "patient.h"

#define FAREWELL_SECONDS	2
#define LOST_SECONDS		86400

/* Returns whether the peer dropped @path of the same session, at about the time of @like. */
static bool hung_up(const struct drops *drops, const struct drop *like, const struct path *path)
{
	const struct drop *drop;

	for_each_of(drop, drops)
		if (labs(drop->time - like->time) <= FAREWELL_SECONDS &&
		    streq(drop->reason, like->reason) && streq(drop->session, like->session) &&
		    streq(drop->path, path->name))
			return true;
	return false;
}

static const struct session *session_of(const struct patient *patient, const struct drop *drop)
{
	return sessions_find(&patient->survey->sessions, patient->side, drop->session);
}

/*
 * A client that closes its session just disconnects each path. So that is taken as
 * meant, unless a session of that name has a path which did not go at the same time.
 */
static bool is_farewell(const struct patient *patient, const struct drops *drops,
			const struct drop *drop)
{
	const struct session *session = session_of(patient, drop);
	const struct path *path;

	if (patient->side == CLIENT || !streq(drop->reason, "peer_disconnect"))
		return false;
	if (session)
		for_each_path(path, session)
			if (!hung_up(drops, drop, path))
				return false;
	return true;
}

/* A refusal can come before the session has given its name. */
static bool overtakes(const struct patient *patient, const struct drop *later,
		      const struct drop *drop)
{
	bool same_session = streq(later->session, drop->session);

	if (*drop->export || *later->export)
		return same_session && streq(later->export, drop->export);
	if (streq(later->path, drop->path))
		return same_session || !*drop->session || !*later->session;
	/* The whole session has ended in good order. */
	return same_session && !session_of(patient, drop) &&
	       streq(later->reason, patient->side == CLIENT ? "closed" : "peer_disconnect");
}

static bool is_last_word(const struct patient *patient, const struct drops *drops,
			 const struct drop *drop)
{
	const struct drop *later;

	for (later = drop + 1; later != drops->of + drops->count; later++)
		if (overtakes(patient, later, drop))
			return false;
	return true;
}

static bool any_session_has(const struct patient *patient, const char *path)
{
	const struct session *session;

	for_each_session(session, &patient->survey->sessions)
		if (session->side == patient->side && session_path(session, path))
			return true;
	return false;
}

/* A client's own paths, and those that its configuration wants, have rules of their own. */
static bool drop_goes_on(const struct patient *patient, const struct drop *drop)
{
	const struct session *session = session_of(patient, drop);
	time_t age = time(NULL) - drop->time;

	if (session_path(session, drop->path) || cause_is_meant(cause_of(drop)))
		return false;
	if (patient->side == CLIENT)
		return drop_is_recent(drop) &&
		       (age <= MISTAKE_SECONDS || !any_session_has(patient, drop->path)) &&
		       !config_find(survey_wanted(patient->survey, CLIENT), SECTION_SESSION,
				    drop->session);
	/* Advice to reconnect would undo what this server's administrator has just done. */
	if (streq(drop->reason, "evicted"))
		return false;
	if (!*drop->session && any_session_has(patient, drop->path))
		return age <= RETRY_SECONDS;
	/* The attempts to return over a link that is still cut leave no record here. */
	if (streq(drop->step, "up") &&
	    cause_is_among(cause_of(drop), "link_cut link_down no_device rdma_error"))
		return age <= LOST_SECONDS;
	return drop_is_recent(drop);
}

static void examine_drop(const struct patient *patient, const struct drops *drops,
			 const struct drop *drop)
{
	struct drop evidence = *drop->export ? refusal_explain(patient, drop) : *drop;

	if (is_farewell(patient, drops, drop))
		return;
	if ((*drop->export ? refusal_goes_on(patient, drop) : drop_goes_on(patient, drop)) &&
	    is_last_word(patient, drops, drop))
		findings_add_present(patient->findings, patient->side, &evidence);
	else
		findings_add_past(patient->findings, patient->side, &evidence);
}

/* @drops has the oldest first. Frees it too. */
static void examine_drops(const struct patient *patient, struct drops drops)
{
	const struct drop *drop;

	for_each_of(drop, &drops)
		examine_drop(patient, &drops, drop);
	free(drops.of);
}

/*
 * Only the log has a client's failed opens, the refusals of disks, and what newer drops have
 * pushed out of sysfs. Its clock drifts, so it has no say in what is known already.
 */
static void examine_log(struct findings *findings, const struct survey *survey)
{
	struct findings logged = { .since = findings->since };
	struct patient patient = { .findings = &logged, .survey = survey };

	for_each_side(patient.side)
		if (side_wanted(patient.side))
			examine_drops(&patient, drops_logged(patient.side->name));
	findings_complete(findings, &logged);
	free(logged.of);
}

void examine_records(struct findings *findings, const struct survey *survey)
{
	struct patient patient = { .findings = findings, .survey = survey, .side = SERVER };
	struct drop evidence;

	if (side_wanted(SERVER))
		examine_drops(&patient, drops_read(SERVER_FILES, "recent_drops"));
	for_each_session(patient.session, &survey->sessions) {
		for_each_path(patient.path, patient.session) {
			evidence = about(&patient, patient.path->last_error);
			findings_add_past(findings, patient.session->side, &evidence);
			evidence = about(&patient, patient.path->last_outage);
			findings_add_past(findings, patient.session->side, &evidence);
		}
	}
	examine_log(findings, survey);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * The doctor's rules for disks and exports.
 *
 * A server tells a client only "not_found", so that a stranger learns nothing of its exports.
 * The server's doctor can look, and says which of four things is wrong.
 */
#include "patient.h"

static bool has_failed_to_connect(const struct session *session)
{
	const struct path *path;

	for_each_path(path, session)
		if (!session->stats[STAT_UP] &&
		    (path->dir || path->last_error.time || path->drained_by))
			return true;
	return false;
}

static const char *cause_of_absence(const struct survey *survey, const struct disk *disk)
{
	if (*disk->cause)
		return cause_of_disk(disk->state, disk->cause);
	return has_failed_to_connect(sessions_find(&survey->sessions, CLIENT, disk->session)) ?
	       "disk_missing" : "not_tried";
}

static void examine_disk(const struct patient *patient, const struct disk *disk)
{
	struct drop evidence = { .time = time(NULL), .side = "client", .step = "up" };
	const char *cause = *disk->device ? cause_of_disk(disk->state, disk->cause) :
					    cause_of_absence(patient->survey, disk);

	if (!cause)
		return;
	SET_TEXT(evidence.session, disk->session);
	SET_TEXT(evidence.disk, disk->device);
	SET_TEXT(evidence.export, disk->export);
	SET_TEXT(evidence.code, cause);
	SET_TEXT(evidence.reason, *disk->cause ? disk->cause : *disk->device ? "closed" : MISSING);
	snprintf(evidence.detail, sizeof(evidence.detail), "%s %s%s%s", disk_title(disk),
		 !*disk->device ? "is configured, but not mapped" :
		 streq(disk->state, "failed") ? "has failed" : "is holding",
		 *disk->uuid && streq(cause, "disk_changed") ? "; its UUID was " : "",
		 streq(cause, "disk_changed") ? disk->uuid : "");
	findings_add_present(patient->findings, CLIENT, &evidence);
}

void examine_disks(const struct patient *patient)
{
	bool started = is_started(patient->survey, CLIENT);
	const struct disk *disk;

	for_each_of(disk, &patient->survey->disks)
		if (*disk->device || started)
			examine_disk(patient, disk);
}

/* Returns why nobody can open the export, or NULL. */
static const char *cause_of_export(const struct export *export)
{
	if (streq(export->state, "no_device"))
		return "export_no_device";
	return export->enabled ? NULL : "export_paused";
}

static void examine_export(const struct patient *patient, const struct export *before)
{
	const struct export *export = patient->export;
	long long errors = tally_of(&export->stats, "errors");
	long long earlier = before ? tally_of(&before->stats, "errors") : UNKNOWN;

	/* One that is made by hand is paused until it is complete. */
	if (!export->enabled && export->configured)
		diagnose(patient, cause_of_export(export), "the export is %s", export->state);
	else if (export->enabled && cause_of_export(export))
		diagnose(patient, cause_of_export(export), "%s is no block device, or is not there",
			 export->device);
	else if (earlier != UNKNOWN && errors > earlier)
		diagnose(patient, "device_errors", "%s has just failed %lld requests",
			 export->device, errors - earlier);
}

void examine_exports(const struct patient *server, const struct survey *before)
{
	struct patient patient = *server;

	if (is_started(patient.survey, SERVER))
		for_each_of(patient.export, &patient.survey->exports)
			examine_export(&patient, survey_export(before, patient.export->name));
}

static bool is_open(const struct exports *exports, const struct drop *refusal)
{
	const struct opener *opener;

	for_each_of(opener, &exports->openers)
		if (streq(opener->session, refusal->session) &&
		    streq(opener->name, refusal->export))
			return true;
	return false;
}

/* Only these have the same cause whether or not the disk was ever open. */
static bool is_failed_proof(const struct drop *refusal)
{
	return streq(cause_of_disk(MISSING, refusal->reason),
		     cause_of_disk("failed", refusal->reason));
}

/* As after a mistyped name: the session is at work, and has stopped asking. */
static bool is_corrected(const struct patient *patient, const struct drop *refusal)
{
	return streq(refusal->reason, "not_found") &&
	       time(NULL) - refusal->time > MISTAKE_SECONDS &&
	       sessions_find(&patient->survey->sessions, patient->side, refusal->session);
}

/* Whether the refused session still lacks the disk. A client's own disks have other rules. */
bool refusal_goes_on(const struct patient *patient, const struct drop *refusal)
{
	const struct survey *survey = patient->survey;
	bool recent = drop_is_recent(refusal);

	if (patient->side == CLIENT)
		return recent && !survey_disk(survey, refusal->session, refusal->export) &&
		       !is_corrected(patient, refusal);
	if (is_open(&survey->exports, refusal) ||
	    (!survey_export(survey, refusal->export) && is_corrected(patient, refusal)))
		return false;
	/* After a failed proof the client asks no more, and its disk stays failed. */
	return recent || (is_failed_proof(refusal) &&
			  sessions_find(&survey->sessions, SERVER, refusal->session));
}

/* Returns the refusal with its cause. Only while it lasts does the export tell more of that. */
struct drop refusal_explain(const struct patient *patient, const struct drop *refusal)
{
	const struct export *export = survey_export(patient->survey, refusal->export);
	const char *cause = cause_of_disk(MISSING, refusal->reason);
	struct drop evidence = *refusal;

	if (patient->side == SERVER && streq(cause, "not_exported") &&
	    refusal_goes_on(patient, refusal)) {
		cause = !export ? "no_export" : cause_of_export(export) ?: "no_grant";
		/* That is the export's own finding, whoever has asked. */
		if (export && cause_of_export(export))
			*evidence.session = '\0';
	}
	SET_TEXT(evidence.code, cause);
	return evidence;
}

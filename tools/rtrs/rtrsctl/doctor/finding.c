// SPDX-License-Identifier: GPL-2.0
/*
 * What the doctor has found, and what it remembers.
 *
 * The kernel records drops, but a slow path or a stalled backend leaves no trace
 * there once it is over. "doctor --record" keeps those until the next boot, in a
 * file for each side that has the form of the kernel's recent_drops.
 */
#include <sys/stat.h>

#include "finding.h"
#include "util/file.h"

#define RECORDS		"/run/rtrsctl"
#define MAX_RECORDED	1000

static struct finding *find(const struct findings *findings, const struct side *side,
			    const struct drop *evidence)
{
	const struct cause *cause = cause_of(evidence);
	struct finding *finding;

	for_each_finding(finding, findings)
		if (finding->side == side && finding->cause == cause &&
		    streq(finding->first.session, evidence->session) &&
		    streq(finding->first.path, evidence->path) &&
		    streq(finding->first.disk, evidence->disk) &&
		    streq(finding->first.export, evidence->export))
			return finding;
	return NULL;
}

static struct finding *merge(struct findings *findings, const struct side *side,
			     const struct drop *evidence)
{
	struct finding *finding = find(findings, side, evidence);

	if (!finding) {
		finding = APPEND(findings->of, findings->count);
		finding->side = side;
		finding->cause = cause_of(evidence);
		finding->first = *evidence;
		finding->last = *evidence;
	}
	if (evidence->time <= finding->first.time)
		finding->first = *evidence;
	if (evidence->time > finding->last.time)
		finding->last = *evidence;
	return finding;
}

void findings_add_present(struct findings *findings, const struct side *side,
			  const struct drop *evidence)
{
	merge(findings, side, evidence)->present = true;
}

void findings_add_past(struct findings *findings, const struct side *side,
		       const struct drop *evidence)
{
	if (evidence->time > findings->since && !cause_is_meant(cause_of(evidence)))
		merge(findings, side, evidence);
}

/* Adds those of @more that are not there yet, and notes those that it knows to last. */
void findings_complete(struct findings *findings, const struct findings *more)
{
	const struct finding *finding;
	struct finding *known;

	for_each_finding(finding, more) {
		known = find(findings, finding->side, &finding->first);
		if (known)
			known->present |= finding->present;
		else
			*APPEND(findings->of, findings->count) = *finding;
	}
}

static bool is_consequence(const struct finding *finding)
{
	return cause_is_among(finding->cause, "no_path disk_holding disk_missing");
}

static int compare_urgency(const struct finding *a, const struct finding *b)
{
	if (a->present != b->present)
		return b->present - a->present;
	if (a->present)
		return is_consequence(a) - is_consequence(b) ?: a->cause - b->cause;
	return (b->last.time > a->last.time) - (b->last.time < a->last.time);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return compare_urgency(a, b) ?:
	       a->side - b->side ?: strverscmp(a->first.session, b->first.session) ?:
	       strverscmp(a->first.path, b->first.path) ?:
	       strverscmp(a->first.disk, b->first.disk) ?:
	       strverscmp(a->first.export, b->first.export) ?: a->cause - b->cause;
}

/* The present comes first, with causes before their consequences; and then the newest. */
void findings_sort(struct findings *findings)
{
	if (findings->count)
		qsort(findings->of, findings->count, sizeof(*findings->of), compare_findings);
}

void findings_recall(struct findings *findings)
{
	const struct side *side;
	struct drops records;
	size_t i;

	for_each_side(side) {
		if (!side_wanted(side))
			continue;
		records = drops_read(RECORDS, side->name);
		for (i = 0; i < records.count; i++)
			findings_add_past(findings, side, &records.of[i]);
		free(records.of);
	}
}

static int record_side(const struct findings *findings, const struct side *side)
{
	const struct finding *finding;
	char path[PATH_MAX], *text;
	size_t length, count = 0;
	FILE *out = must(open_memstream(&text, &length));
	int status;

	for_each_finding(finding, findings) {
		if (finding->side != side || count++ >= MAX_RECORDED)
			continue;
		drop_print(out, &finding->last);
		drop_print(out, &finding->first);
	}
	must(fclose(out) ? NULL : text);
	status = file_replace(file_path(path, RECORDS, side->name), text);
	free(text);
	return status;
}

/* Replaces the records with @findings, which are sorted. */
int findings_record(const struct findings *findings)
{
	const struct side *side;
	char path[PATH_MAX];
	int status = STATUS_OK;

	if (mkdir(file_path(path, RECORDS, ""), 0755) && errno != EEXIST)
		return fail(STATUS_FAILED, "cannot make %s: %m", path);
	for_each_side(side)
		if (!status && side_wanted(side))
			status = record_side(findings, side);
	return status;
}

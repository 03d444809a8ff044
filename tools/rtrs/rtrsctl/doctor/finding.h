/* SPDX-License-Identifier: GPL-2.0 */
/* What the doctor has found, and what it remembers. */
#ifndef RTRSCTL_DOCTOR_FINDING_H
#define RTRSCTL_DOCTOR_FINDING_H

#include "cause.h"
#include "kernel/side.h"

/**
 * struct finding - one cause, on one side, for one session and path, disk or export, or for none
 * @side: which
 * @cause: what
 * @present: it is so now
 * @first: the earliest evidence, which names the session and the path
 * @last: the latest
 */
struct finding {
	const struct side *side;
	const struct cause *cause;
	bool present;
	struct drop first;
	struct drop last;
};

/* Evidence of the past counts only if it is later than @since. The owner frees the array. */
struct findings {
	struct finding *of;
	size_t count;
	time_t since;
};

#define for_each_finding(finding, findings) \
	for (finding = (findings)->of; finding != (findings)->of + (findings)->count; finding++)

void findings_add_present(struct findings *findings, const struct side *side,
			  const struct drop *evidence);
void findings_add_past(struct findings *findings, const struct side *side,
		       const struct drop *evidence);
void findings_complete(struct findings *findings, const struct findings *more);
void findings_sort(struct findings *findings);
void findings_recall(struct findings *findings);
int findings_record(const struct findings *findings);

#endif /* RTRSCTL_DOCTOR_FINDING_H */

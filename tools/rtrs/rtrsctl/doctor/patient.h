/* SPDX-License-Identifier: GPL-2.0 */
/* What the doctor's rules share. */
#ifndef RTRSCTL_DOCTOR_PATIENT_H
#define RTRSCTL_DOCTOR_PATIENT_H

#include "finding.h"
#include "survey/survey.h"

/* rtrs-client.service tries more often than this to open a session or a disk. */
#define RETRY_SECONDS	10

/* For this long a refusal that is not repeated goes on, though other things work. */
#define MISTAKE_SECONDS	(3 * RETRY_SECONDS)

/**
 * struct patient - what a rule is looking at
 * @findings: where its verdict goes
 * @survey: the machine as it is now
 * @side: always set
 * @session: or NULL
 * @path: or NULL
 * @export: or NULL
 */
struct patient {
	struct findings *findings;
	const struct survey *survey;
	const struct side *side;
	const struct session *session;
	const struct path *path;
	const struct export *export;
};

struct drop about(const struct patient *patient, struct drop evidence);
__printf(3, 4)
void diagnose(const struct patient *patient, const char *cause, const char *format, ...);

/* setup.c */
bool is_started(const struct survey *survey, const struct side *side);
void examine_setup(const struct patient *patient);

/* storage.c */
void examine_disks(const struct patient *patient);
void examine_exports(const struct patient *patient, const struct survey *before);
bool refusal_goes_on(const struct patient *patient, const struct drop *refusal);
struct drop refusal_explain(const struct patient *patient, const struct drop *refusal);

#endif /* RTRSCTL_DOCTOR_PATIENT_H */

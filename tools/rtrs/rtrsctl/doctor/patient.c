// SPDX-License-Identifier: GPL-2.0
/* What the doctor's rules share. */
#include <stdarg.h>

#include "patient.h"

/* Returns @evidence, with the names of what the patient is. */
struct drop about(const struct patient *patient, struct drop evidence)
{
	SET_TEXT(evidence.session, patient->session ? patient->session->label : "");
	SET_TEXT(evidence.export, patient->export ? patient->export->name : "");
	/* The record of a path that is missing has the source that it was tried from. */
	if (!patient->path || patient->path->dir || !*evidence.path)
		SET_TEXT(evidence.path, patient->path ? patient->path->name : "");
	return evidence;
}

/* Notes a fault that is there now. */
void diagnose(const struct patient *patient, const char *cause, const char *format, ...)
{
	struct drop evidence = about(patient, (struct drop){ .time = time(NULL) });
	va_list args;

	SET_TEXT(evidence.reason, cause);
	va_start(args, format);
	vsnprintf(evidence.detail, sizeof(evidence.detail), format, args);
	va_end(args);
	findings_add_present(patient->findings, patient->side, &evidence);
}

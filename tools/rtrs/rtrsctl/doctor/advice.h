/* SPDX-License-Identifier: GPL-2.0 */
/* The commands that cure a finding. */
#ifndef RTRSCTL_DOCTOR_ADVICE_H
#define RTRSCTL_DOCTOR_ADVICE_H

#include "finding.h"
#include "survey/survey.h"

/* Each line is "client# COMMAND" or "server# COMMAND". */
struct names advice_commands(const struct finding *finding, const struct survey *survey);

/* Adds the values that a fact has for a finding: none, one or several. */
void facts_find(struct names *values, const char *fact, const struct finding *finding,
		const struct survey *survey);

#endif /* RTRSCTL_DOCTOR_ADVICE_H */

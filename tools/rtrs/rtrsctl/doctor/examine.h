/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor's rules. */
#ifndef RTRSCTL_DOCTOR_EXAMINE_H
#define RTRSCTL_DOCTOR_EXAMINE_H

#include "fabric.h"
#include "finding.h"
#include "kernel/port.h"
#include "survey/survey.h"

struct sample {
	struct survey survey;
	struct ports ports;
	struct fabric *fabrics;
};

struct sample sample_take(void);
void sample_free(struct sample *sample);
long long sample_interval(const struct sample *first);
void examine_present(struct findings *findings, const struct sample *before,
		     const struct sample *now);
void examine_records(struct findings *findings, const struct survey *survey);

#endif /* RTRSCTL_DOCTOR_EXAMINE_H */

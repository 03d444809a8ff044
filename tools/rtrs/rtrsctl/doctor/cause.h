/* SPDX-License-Identifier: GPL-2.0 */
/* What can be wrong, in plain words. */
#ifndef RTRSCTL_DOCTOR_CAUSE_H
#define RTRSCTL_DOCTOR_CAUSE_H

#include "kernel/drop.h"

/**
 * struct cause - one kind of trouble
 * @name: for scripts; it stays as it is
 * @reasons: the kernel's reasons that mean it, with spaces between them
 * @problem: what is wrong
 * @advice: what to try, in words
 * @commands: the same as patterns for advice.c, if it is the client's finding or the server's
 */
struct cause {
	const char *name;
	const char *reasons;
	const char *problem;
	const char *advice;
	const char *commands[2];
};

const struct cause *cause_of(const struct drop *drop);
bool cause_is_among(const struct cause *cause, const char *names);
bool cause_is_meant(const struct cause *cause);
const char *cause_of_disk(const char *state, const char *reason);

#endif /* RTRSCTL_DOCTOR_CAUSE_H */

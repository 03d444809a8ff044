/* SPDX-License-Identifier: GPL-2.0 */
/* The counters that tell of a lossy, congested or paused fabric. */
#ifndef RTRSCTL_DOCTOR_FABRIC_H
#define RTRSCTL_DOCTOR_FABRIC_H

#include "kernel/port.h"

#define NR_AILMENTS	4
#define MAX_SIGNS	12

enum sign_kind {
	SIGN_SEQUENCE,		/* one of the 28, whatever the device calls it */
	SIGN_DEVICE,		/* a file in hw_counters */
	SIGN_TIMEOUT,		/* the same, but a silent peer raises it too */
	SIGN_PAUSES_RECEIVED,
	SIGN_PAUSES_SENT,
};

struct sign {
	const char *name;
	enum sign_kind kind;
};

/**
 * struct ailment - something that can be wrong with a port's fabric
 * @cause: its name
 * @usual_rate: a working fabric raises each sign by less than this in a second
 * @signs: the plainest first; those left over have no name
 */
struct ailment {
	const char *cause;
	long long usual_rate;
	struct sign signs[MAX_SIGNS];
};

extern const struct ailment ailments[NR_AILMENTS];

/* A port's counts, by ailment and sign, and whether one of its paths awaited a silent peer. */
struct fabric {
	long long counts[NR_AILMENTS][MAX_SIGNS];
	long long time_ns;
	bool silent_peer;
};

struct fabric *fabrics_read(const struct ports *ports, const struct sessions *sessions);
const struct sign *fabric_sign(const struct fabric *before, const struct fabric *now,
			       size_t ailment, long long *rise);

#endif /* RTRSCTL_DOCTOR_FABRIC_H */

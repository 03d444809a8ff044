/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Trials: a correct exchange with the module rtrs-partner, but for some edits.
 * One from the tables has a single edit, and a verdict that must follow from it.
 * One from a seed has random edits, and the other end need only come to no harm.
 */
#ifndef PEER_TRIAL_H
#define PEER_TRIAL_H

#include "tamper.h"

/* The terms on which the other end must serve. */
enum { TRIAL_DEPTH = 12, TRIAL_CHUNK = 32768, TRIAL_USR = 32 };

enum verdict {
	BORNE	= 'B',	/* the path went on working */
	REFUSED	= 'R',	/* it was rejected at the connect */
	DROPPED	= 'D',	/* the other end disconnected */
	STALLED	= 'S',	/* the other end went on waiting */
	PARTED	= 'P',	/* the other end went on, in a way that the peer cannot follow */
	UNTRIED	= '-',
};

/**
 * struct target - a field or a whole message, and what must follow each edit of it
 * @name: for the trials' names
 * @kind: as in &struct edit
 * @nth: the same
 * @place: the same
 * @limit: the same
 * @verdicts: one for each change, from %ZERO for a field and from %TWICE for a message
 */
struct target {
	const char *name;
	enum kind kind;
	unsigned int nth;
	struct place place;
	uint64_t limit;
	const char *verdicts;
};

/* targets.c. The tables end in an empty entry. */
extern const struct target client_targets[], client_v2_targets[], client_native_targets[];
extern const struct target server_targets[], server_v2_targets[], server_native_targets[];

/* A generator of random numbers, which is nothing but its state. */
struct dice {
	uint64_t state;
};

/* trial.c */
uint32_t roll(struct dice *dice, uint32_t sides);
enum verdict verdict_of(struct path *path);
void list_trials(void);
void play_trial(const char *role, const char *protocol, const char *name, struct options options);

/* trial_client.c and trial_server.c. With @dice, the exchange itself is random too. */
enum verdict try_client(const struct options *options, struct dice *dice);
enum verdict try_server(const struct options *options, struct dice *dice);

#endif /* PEER_TRIAL_H */

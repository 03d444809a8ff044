// SPDX-License-Identifier: GPL-2.0
/*
 * Choosing a trial's edits from its name, and judging it. The names are
 * "correct", TARGET=CHANGE, and seed=NUMBER.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "protocol.h"
#include "trial.h"

enum { TIME_LIMIT_SEC = 120, PATIENCE_MS = 1000, MAX_RANDOM_EDITS = 3, NAME_SIZE = 64 };

static const struct part_to_play {
	const char *role;
	const struct protocol *protocol;
	enum verdict (*try)(const struct options *options, struct dice *dice);
	const struct target *tables[2];
} parts[] = {
	{ "client", &v2_protocol,     try_client, { client_targets, client_v2_targets } },
	{ "client", &native_protocol, try_client, { client_targets, client_native_targets } },
	{ "server", &v2_protocol,     try_server, { server_targets, server_v2_targets } },
	{ "server", &native_protocol, try_server, { server_targets, server_native_targets } },
	{}
};

struct trial {
	char name[NAME_SIZE];
	struct edit edit;
	enum verdict verdict;
};

/* A linear congruence with Knuth's constants, of which only the high half is fit for use. */
uint32_t roll(struct dice *dice, uint32_t sides)
{
	dice->state = dice->state * 6364136223846793005 + 1442695040888963407;
	return (dice->state >> 32) * sides >> 32;
}

/* For a path on which the exchange has failed. */
enum verdict verdict_of(struct path *path)
{
	while (path->broken && !path->dropped && !path->stalled)
		path_sleep(path, -1);
	return path->dropped ? DROPPED : path->stalled ? STALLED : PARTED;
}

static struct trial trial_of(const struct target *target, unsigned int index)
{
	enum change change = (target->place.part == WHOLE ? TWICE : ZERO) + index;
	struct trial trial = {
		.edit = { target->kind, target->nth, target->place, target->limit, change, 0 },
		.verdict = target->verdicts[index],
	};

	snprintf(trial.name, sizeof(trial.name), "%s=%s", target->name, change_names[change]);
	return trial;
}

/* Gives trial @nr of a part's tables, or false if they have fewer. */
static bool nth_trial(const struct part_to_play *part, unsigned int nr, struct trial *trial)
{
	for (unsigned int table = 0; table < 2; table++) {
		for (const struct target *target = part->tables[table]; target->name; target++) {
			for (unsigned int i = 0; target->verdicts[i]; i++) {
				if (target->verdicts[i] == UNTRIED || nr--)
					continue;
				*trial = trial_of(target, i);
				return true;
			}
		}
	}
	return false;
}

void list_trials(void)
{
	struct trial trial;

	for (const struct part_to_play *part = parts; part->role; part++) {
		printf("%s %s correct\n", part->role, part->protocol->name);
		for (unsigned int nr = 0; nth_trial(part, nr, &trial); nr++)
			printf("%s %s %s\n", part->role, part->protocol->name, trial.name);
	}
}

/* A trial from the tables, but mostly of a later message, and often with another change. */
static void plan_random_edit(const struct part_to_play *part, struct dice *dice)
{
	unsigned int count = 0;
	struct trial trial;
	struct edit *edit = &trial.edit;

	while (nth_trial(part, count, &trial))
		count++;
	/* Most edits of the first messages end the exchange before it has begun. */
	for (unsigned int tries = 0; tries < 3 && (!tries || edit->kind <= GREETING); tries++)
		nth_trial(part, roll(dice, count), &trial);

	edit->noise = roll(dice, UINT32_MAX);
	edit->nth = roll(dice, edit->kind >= REQUEST ? 6 : 2);
	if (edit->place.part != WHOLE && roll(dice, 2))
		edit->change = NUDGE;
	else if (edit->kind > REJECT && !roll(dice, 2))
		edit->change = roll(dice, 4) ? TWICE + roll(dice, NUDGE - TWICE) :
					       SCRIBBLE + roll(dice, 2);
	printf("edit %.*s, number %u of its kind: %s\n", (int)strcspn(trial.name, "="), trial.name,
	       edit->nth, change_names[edit->change]);
	tamper_plan(*edit);
}

static void play_random(const struct part_to_play *part, uint64_t seed,
			const struct options *options)
{
	/* Neighbouring seeds must not give alike first rolls. */
	struct dice dice = { (seed ^ seed << 32) * 0x9e3779b97f4a7c15 };
	enum verdict verdict;

	patience_ms = PATIENCE_MS;
	for (unsigned int count = 1 + roll(&dice, MAX_RANDOM_EDITS); count; count--)
		plan_random_edit(part, &dice);
	verdict = part->try(options, &dice);
	printf("verdict %c%s\n", verdict, tamper_happened() ? "" : " unedited");
}

static void play_listed(const struct part_to_play *part, const char *name,
			const struct options *options)
{
	struct trial trial = { .name = "correct" };
	enum verdict verdict;

	for (unsigned int nr = 0; strcmp(trial.name, name); nr++)
		if (!nth_trial(part, nr, &trial))
			errx(1, "no such trial");
	if (trial.verdict)
		tamper_plan(trial.edit);
	if (trial.verdict == STALLED)
		patience_ms = PATIENCE_MS;

	verdict = part->try(options, NULL);
	/* The client chooses its tags, so such a field may have had the new value already. */
	if (!tamper_happened())
		trial.verdict = BORNE;
	printf("verdict %c%s\n", verdict, tamper_happened() ? "" : " unedited");
	if (verdict != trial.verdict)
		errx(1, "expected the verdict %c", trial.verdict);
}

/* Ends the process. */
void play_trial(const char *role, const char *protocol, const char *name, struct options options)
{
	const struct part_to_play *part = parts;
	char session[NAME_SIZE];
	uint64_t seed;

	while (part->role && (strcmp(part->role, role) || strcmp(part->protocol->name, protocol)))
		part++;
	if (!part->role)
		errx(1, "no such role or protocol");
	snprintf(session, sizeof(session), "trial%d", getpid());
	options.session = session;
	options.protocol = part->protocol;

	alarm(TIME_LIMIT_SEC);
	if (sscanf(name, "seed=%" SCNu64, &seed) == 1)
		play_random(part, seed, &options);
	else
		play_listed(part, name, &options);
	/* A server's thread may still be using @options, and the libraries. */
	_exit(0);
}

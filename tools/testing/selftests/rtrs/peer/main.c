// SPDX-License-Identifier: GPL-2.0
/*
 * rtrs-peer: an RTRS client and server in user space, which break the protocol
 * in named ways, for the lab's tests of the modules in its guests.
 *
 * "rtrs-peer list" prints the scenarios, and "rtrs-peer trials" the trials that
 * are not random. Without arguments, it plays one for each line of its input,
 * which spares an emulator the loading of a program:
 *
 *	client PROTOCOL SCENARIO ADDRESS PORT SIBLING_ADDRESS SESSION DEVICE SPARE_ADDRESS
 *	server PROTOCOL SCENARIO ADDRESS PORT
 *	client|server PROTOCOL TRIAL ADDRESS PORT SIBLING_ADDRESS
 *
 * Each runs in a process of its own, and ends with the line "passed" if the
 * other end did what it must, or else "failed". Only trials have a time limit.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "peer.h"
#include "protocol.h"
#include "trial.h"

enum {
	ROLE, PROTOCOL, SCENARIO, ADDRESS, PORT, SIBLING_ADDRESS, SESSION, DEVICE, SPARE_ADDRESS,
	NR_WORDS
};

static const struct role {
	const char *name;
	unsigned int nr_words;
	void (*play)(const struct scenario *scenario, const struct options *options);
} client = { "client", NR_WORDS, play_client }, server = { "server", PORT + 1, play_server };

static const struct table {
	const struct role *role;
	const struct protocol *protocol;
	const struct scenario *scenarios;
} tables[] = {
	{ &client, &v2_protocol,	client_scenarios },
	{ &client, &v2_protocol,	client_v2_scenarios },
	{ &client, &native_protocol,	client_scenarios },
	{ &client, &native_protocol,	client_native_scenarios },
	{ &client, &native_protocol,	client_auth_scenarios },
	{ &server, &v2_protocol,	server_scenarios },
	{ &server, &v2_protocol,	server_v2_scenarios },
	{ &server, &native_protocol,	server_scenarios },
	{ &server, &native_protocol,	server_native_scenarios },
	{ &server, &native_protocol,	server_auth_scenarios },
	{}
};

static void list(void)
{
	for (const struct table *table = tables; table->role; table++)
		for (const struct scenario *each = table->scenarios; each->name; each++)
			printf("%s %s %s\n", table->role->name, table->protocol->name, each->name);
}

static const struct scenario *find(const struct table *table, char **words, unsigned int count)
{
	if (count != table->role->nr_words || strcmp(words[ROLE], table->role->name) ||
	    strcmp(words[PROTOCOL], table->protocol->name))
		return NULL;
	for (const struct scenario *each = table->scenarios; each->name; each++)
		if (!strcmp(words[SCENARIO], each->name))
			return each;
	return NULL;
}

static void play(char *line)
{
	char *words[NR_WORDS] = {};
	unsigned int count = 0;

	for (char *word = strtok(line, "\n "); word; word = strtok(NULL, "\n ")) {
		expect(count < NR_WORDS);
		words[count++] = word;
	}
	if (count == SIBLING_ADDRESS + 1)
		play_trial(words[ROLE], words[PROTOCOL], words[SCENARIO], (struct options){
			.address = words[ADDRESS], .port = words[PORT],
			.sibling_address = words[SIBLING_ADDRESS],
		});
	for (const struct table *table = tables; table->role; table++) {
		const struct scenario *scenario = find(table, words, count);
		struct options options = {
			table->protocol, words[ADDRESS], words[PORT], words[SIBLING_ADDRESS],
			words[SESSION], words[DEVICE], words[SPARE_ADDRESS]
		};

		if (scenario) {
			table->role->play(scenario, &options);
			return;
		}
	}
	errx(1, "no such scenario, or the wrong number of words");
}

static bool passes(char *line)
{
	pid_t child = fork();
	int status;

	expect(child >= 0);
	if (!child) {
		play(line);
		exit(0);
	}
	expect(waitpid(child, &status, 0) == child);
	return !status;
}

int main(int argc, char **argv)
{
	bool failed = false;
	char line[512];

	if (argc == 2 && !strcmp(argv[1], "list")) {
		list();
		return 0;
	}
	if (argc == 2 && !strcmp(argv[1], "trials")) {
		list_trials();
		return 0;
	}
	if (argc != 1)
		errx(2, "usage: rtrs-peer [list|trials]");

	/* A child that exits must not move the input that it shares. */
	setbuf(stdin, NULL);
	setlinebuf(stdout);
	/* This loads the providers, once for all children. */
	expect(ibv_get_device_list(NULL));
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		bool passed = passes(line);

		puts(passed ? "passed" : "failed");
		failed |= !passed;
	}
	return failed;
}

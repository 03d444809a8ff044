// SPDX-License-Identifier: GPL-2.0
/*
 * Playing a scenario as a client.
 *
 * The session has two paths. The scenario is played on one, and the other, its
 * sibling, must work before and after.
 */
#include <stdio.h>
#include <string.h>

#include "peer.h"
#include "protocol.h"
#include "rnbd.h"

static struct path *open_sibling(const struct options *options)
{
	struct path *sibling = path_new(options);

	sibling->address = options->sibling_address;
	expect(path_connect(sibling));
	sibling->protocol->introduce(sibling);
	return sibling;
}

static void play(const struct scenario *scenario, struct path *path)
{
	if (scenario->prepare)
		scenario->prepare(path);
	if (!path_connect(path)) {
		expect(scenario->moment == AT_CONNECT);
		printf("rejected %d\n", path->response.error);
		return;
	}
	expect(scenario->moment != AT_CONNECT);
	if (scenario->moment != AT_HANDSHAKE)
		path->protocol->introduce(path);
	scenario->act(path);
	if (scenario->moment == HARMLESS) {
		rnbd_greet(path);
		puts("waiting to be disconnected");
	}
	path_await_drop(path);
}

void play_client(const struct scenario *scenario, const struct options *options)
{
	struct path *sibling = open_sibling(options), *path = path_new(options);
	struct request req;

	path->sibling = sibling;
	memcpy(path->connect.session_uuid, sibling->connect.session_uuid,
	       sizeof(path->connect.session_uuid));
	play(scenario, path);

	/* Scenarios use slot 0, and may leave it busy. */
	req = rnbd_greeting(sibling);
	req.slot = 1;
	rnbd_call(&req);
}

// SPDX-License-Identifier: GPL-2.0
/* Playing a scenario as the server of one path, until the client drops it. */
#include <stdio.h>

#include "peer.h"
#include "protocol.h"
#include "rnbd.h"

static void serve(const struct scenario *scenario, struct path *path)
{
	const struct request *req = &path->request;

	while (path->protocol->take(path)) {
		rnbd_run(req);
		if (scenario->act && !req->write && req->len == MAX_DATA) {
			scenario->act(path);
			return;
		}
		path->protocol->answer(req);
	}
}

void play_server(const struct scenario *scenario, const struct options *options)
{
	struct path *path = path_new(options);
	struct rdma_cm_id *listener = path_listen(path);

	if (scenario->prepare)
		scenario->prepare(path);
	puts("listening");
	expect(path_accept(path) == (scenario->moment != AT_CONNECT));
	expect(!rdma_destroy_id(listener));
	if (scenario->moment == AT_HANDSHAKE) {
		scenario->act(path);
	} else if (scenario->moment != AT_CONNECT) {
		path->protocol->greet(path);
		serve(scenario, path);
	}
	path_await_drop(path);
}

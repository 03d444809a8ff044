/* SPDX-License-Identifier: GPL-2.0 */
/* Scenarios, and the two roles that play them. */
#ifndef PEER_PEER_H
#define PEER_PEER_H

#include "path.h"

/* When a scenario departs from the protocol, and so what must follow. */
enum moment {
	HARMLESS,	/* never: the path must go on working */
	AT_CONNECT,	/* the connect must fail */
	AT_HANDSHAKE,	/* its act replaces the handshake, and the path must be dropped */
	WHEN_UP,	/* its act follows the handshake, and the path must be dropped */
};

/*
 * Both functions are optional. The first alters the path's terms before it
 * connects. A server that is up acts in place of its first answer to a read of
 * the whole disk, which is then the path's request. Tables end in an empty entry.
 */
struct scenario {
	const char *name;
	enum moment moment;
	void (*prepare)(struct path *path);
	void (*act)(struct path *path);
};

extern const struct scenario client_scenarios[], client_v2_scenarios[], client_native_scenarios[];
extern const struct scenario server_scenarios[], server_v2_scenarios[], server_native_scenarios[];
extern const struct scenario client_auth_scenarios[], server_auth_scenarios[];

void play_client(const struct scenario *scenario, const struct options *options);
void play_server(const struct scenario *scenario, const struct options *options);

#endif /* PEER_PEER_H */

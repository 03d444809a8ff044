/* SPDX-License-Identifier: GPL-2.0 */
/* The [session] that leads to a server, found or made from the addresses that were typed. */
#ifndef RTRSCTL_CONFIG_PEER_H
#define RTRSCTL_CONFIG_PEER_H

#include "edit.h"

/**
 * struct peer - a server, as a command was told of it
 * @paths: to it, of addresses
 * @port: its port, or 0 if none was given
 * @identity: that of the key for it, or empty
 */
struct peer {
	struct names paths;
	int port;
	char identity[MAX_NAME + 1];
};

int peer_read(struct peer *peer, char * const *texts);
const struct section *peer_find_session(const struct peer *peer, const struct config *config);
void peer_name_session(char name[MAX_NAME + 1], const struct peer *peer,
		       const struct config *config);
int peer_describe(const struct peer *peer, struct edit *edit, const char *session);
bool peer_find_paths(struct edit *edit, const char *name);

#endif /* RTRSCTL_CONFIG_PEER_H */

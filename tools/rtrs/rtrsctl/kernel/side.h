/* SPDX-License-Identifier: GPL-2.0 */
/* The client and the server, and where their files are. */
#ifndef RTRSCTL_KERNEL_SIDE_H
#define RTRSCTL_KERNEL_SIDE_H

#include "commands/command.h"

/**
 * struct side - one of the two modules
 * @name: "client" or "server"
 * @sessions: the directory of its sessions
 * @parameters: that of its parameters
 * @chosen: set by the option that names it
 */
struct side {
	const char *name;
	const char *sessions;
	const char *parameters;
	const char *chosen;
};

extern struct side sides[2];
extern const struct opt side_options[];

#define CLIENT	(&sides[0])
#define SERVER	(&sides[1])

/* The server's drops and totals. The client has no such directory. */
#define SERVER_FILES "/sys/kernel/rtrs-server"

#define for_each_side(side) for (side = CLIENT; side <= SERVER; side++)

bool side_wanted(const struct side *side);
bool side_loaded(const struct side *side);

#endif /* RTRSCTL_KERNEL_SIDE_H */

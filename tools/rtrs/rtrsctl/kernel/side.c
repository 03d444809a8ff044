// SPDX-License-Identifier: GPL-2.0
/* The client and the server, and where their files are. */
#include "side.h"
#include "util/file.h"

#define SIDE(side) {						\
	.name		= #side,				\
	.sessions	= "/sys/class/rtrs-" #side,		\
	.parameters	= "/sys/module/rtrs_" #side "/parameters", \
}

struct side sides[2] = { SIDE(client), SIDE(server) };

const struct opt side_options[] = {
	{ 'C', "client", NULL, &CLIENT->chosen, "only the client's side" },
	{ 'S', "server", NULL, &SERVER->chosen, "only the server's side" },
	{}
};

bool side_wanted(const struct side *side)
{
	return side->chosen || (!CLIENT->chosen && !SERVER->chosen);
}

bool side_loaded(const struct side *side)
{
	return file_exists(side->sessions, "");
}

// SPDX-License-Identifier: GPL-2.0
/* The server's scenarios that are the same in both protocols. */
#include <errno.h>

#include "faults.h"
#include "peer.h"

static void reject(struct path *path)
{
	path->response.error = -EBUSY;
}

static void wrong_magic(struct path *path)
{
	path->response.magic++;
}

static void no_depth(struct path *path)
{
	path->response.queue_depth = 0;
}

static void other_depth(struct path *path)
{
	path->response.queue_depth--;
}

const struct scenario server_scenarios[] = {
	{ "correct",		HARMLESS,	NULL,		NULL },
	{ "reject",		AT_CONNECT,	reject,		NULL },
	{ "wrong-magic",	AT_CONNECT,	wrong_magic,	NULL },
	{ "no-depth",		AT_CONNECT,	no_depth,	NULL },
	{ "other-depth",	HARMLESS,	other_depth,	NULL },
	{ "oversized-send",	WHEN_UP,	NULL,		send_oversized },
	{ "no-receives",	WHEN_UP,	starve,		NULL },
	{}
};

/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A model of the rules that make the native protocol run a request at most
 * once, and in order: slots, epochs, instances, resuming, and the holding and
 * the takeover of a name.
 *
 * "make test T=model" runs it. Each NO_... switch takes one rule out; client.pml
 * and server.pml list theirs. To see what goes wrong then, in a copy of this
 * directory:
 *
 *	spin -DCONNECTS=2 -DNO_INSTANCE -run slots.pml
 *	spin -DCONNECTS=2 -DNO_INSTANCE -k slots.pml.trail -p slots.pml
 *
 * The network is the state of each connection. Whatever is on its way may wait
 * for any time, be overtaken, or never arrive. Either end may drop a connection
 * at any moment, and the other need not notice. One connection stands for all
 * those of a path, and a reconnect is a new one, beside which the server may
 * keep the old. A write stands for all that must not run twice.
 *
 * Taken for granted: the peer follows the protocol, random numbers do not
 * repeat, sequence numbers do not wrap, and a restart of the server stops what
 * its backend was running.
 */
#define PATHS	2
#define SLOTS	2

/* The bounds of the search: how many of each there are in one run. */
#ifndef CONNECTS
#define CONNECTS 3
#endif
#ifndef REQUESTS
#define REQUESTS 2
#endif

/* A write runs at most once. */
#define AT_MOST_ONCE	1
/* A write never runs after, or beside, a request submitted after its outcome was reported. */
#define IN_ORDER	2
/* An answer is the first run's result, unless that was a read that succeeded; that has its data. */
#define SAME_RESULT	4
/* A read never lands in pages that were given back. */
#define OWN_PAGES	8
/* The server never discards or refuses the copy that the client waits for. */
#define ANSWERED	16
/*
 * No hello costs the client a session that works; only an earlier load of its module can
 * cost it one that is cut off.
 */
#define UNDISTURBED	32

/* -DCHECKED=IN_ORDER, for one, checks that property alone. */
#ifndef CHECKED
#define CHECKED		63
#endif
#define require(property, holds) assert(!(CHECKED & property) || (holds))

#define BIT(n)		(1 << (n))

/* What has become of something. Zero is none: not there yet, or gone. */
mtype = {
	CONNECTING, UP, FAILING, ABANDONED,	/* an end of a connection */
	SENT, HELD, DATA, REPLY,		/* a copy */
	LIVE, ENDING,				/* a server's session */
	RUNNING, DONE, DONE_READ		/* a server's slot */
};

/* A result that must not change is told from every other request's. */
#define RESULT_OF(req)	(req + 1)
#define WITH_DATA	(REQUESTS + 1)

/* One attempt at a request, and then the answer to it. */
typedef Copy {
	mtype stage;
	byte result;
	byte id;
	byte seq;
	byte attempt;
	bool exposed		/* its region's key works */
};

typedef Connection {
	mtype client;
	mtype server;
	byte module;		/* stands for the client id */
	byte epoch;
	bool welcomed;
	byte instance;		/* in the welcome; also the index of the server's session */
	Copy copy[SLOTS]
};

Connection conn[CONNECTS];

/* What only an observer knows. Requests have ids, and a set has a bit for each. */
byte writes;
byte reported;			/* writes whose outcome the client has reported */
byte follows[REQUESTS];		/* those that were reported when this one was submitted */
byte overtaken;			/* those that a request which follows them has run after */
byte settled;			/* writes that have begun, and reads that have failed */
byte running;

/* Scratch, which never outlives a step. */
hidden byte i, j, n, may_hold;

inline forget_copy(c, s)
{
	conn[c].copy[s].stage = 0;
	conn[c].copy[s].result = 0;
	conn[c].copy[s].id = 0;
	conn[c].copy[s].seq = 0;
	conn[c].copy[s].attempt = 0;
	conn[c].copy[s].exposed = false
}

/* Forgets what neither end can see any more, so that equal states are found equal. */
inline tidy(c)
{
	for (j : 0 .. SLOTS - 1) {
		if
		:: conn[c].copy[j].stage == SENT && !conn[c].server -> forget_copy(c, j)
		:: conn[c].copy[j].stage == HELD && !(conn[c].server && conn[c].client) ->
			forget_copy(c, j)
		:: (conn[c].copy[j].stage == DATA || conn[c].copy[j].stage == REPLY) &&
		   !conn[c].client -> forget_copy(c, j)
		:: else
		fi
	}
	if
	:: conn[c].client != CONNECTING && conn[c].server != CONNECTING ->
		conn[c].module = 0;
		conn[c].epoch = 0;
		conn[c].welcomed = false;
		conn[c].instance = (conn[c].server -> conn[c].instance : 0)
	:: else
	fi
}

#include "client.pml"
#include "server.pml"

init
{
	byte c, s;

	atomic {
		run client_module();
		run server_module();
		for (c : 0 .. CONNECTS - 1) {
			run client_path(c);
			run server_path(c);
			for (s : 0 .. SLOTS - 1) {
				run client_slot(c, s);
				run server_slot(c, s)
			}
		}
	}
}

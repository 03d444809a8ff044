/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The client's half of slots.pml. Its rules, by the switch that takes each out:
 *
 * NO_NEXT_SEQ		Each use of a slot takes the next sequence number.
 * NO_NEXT_ATTEMPT	Each resend takes the next attempt number.
 * NO_FAILOVER		No outcome is made up while a path of the request's epoch is up.
 * NO_NEW_EPOCH		When no path is up, and none is waited for, a higher epoch begins.
 * NO_FAIL_OLD		A request of an older epoch is failed, and never resent.
 * NO_FRESH_HANDSHAKE	A handshake that began in an older epoch brings no path up.
 * NO_INSTANCE		A path joins those that are up only if its instance is theirs.
 * NO_HOLD		Nor is an outcome made up while the session waits to resume.
 * NO_RESUME_INSTANCE	Only a path that has reached the same instance resumes it.
 * NO_EXPIRY_EPOCH	When that wait is given up, a higher epoch begins.
 * NO_REVOKE		The server cannot reach the pages of an attempt that was given up.
 * NO_IGNORE		A reply to an attempt that was given up does not count.
 *
 * The last two are each kept twice over: by draining the old path, and by
 * deregistering the region or checking the reply's connection. So their
 * switches take two guards out.
 */
#ifdef NO_REVOKE
#define NO_DRAIN
#define NO_DEREG
#endif
#ifdef NO_IGNORE
#define NO_DRAIN
#define NO_LATEST
#endif

typedef Permit {
	bool busy;
	byte seq;
	byte id;
	byte attempt;
	byte epoch;
	byte via		/* the connection of the latest attempt, or ON_HOLD */
};

Permit permit[SLOTS];
byte module, epoch, instance;
byte paths, paths_up;
byte connects, submitted;
bool resuming;

#define ON_HOLD		CONNECTS
#define in_epoch	(paths_up || resuming)
#define awaited(c, s)	(permit[s].busy && permit[s].via == c)
#define hears(c)	(conn[c].client && conn[c].client != CONNECTING)

inline send(c, s)
{
	permit[s].via = c;
	conn[c].copy[s].stage = SENT;
	conn[c].copy[s].id = permit[s].id;
	conn[c].copy[s].seq = permit[s].seq;
	conn[c].copy[s].attempt = permit[s].attempt;
	conn[c].copy[s].exposed = !(writes & BIT(permit[s].id));
	tidy(c)
}

inline submit(c, s, write)
{
	writes = writes | write << submitted;
	follows[submitted] = reported;
	permit[s].busy = true;
	permit[s].id = submitted;
	permit[s].epoch = epoch;
#ifndef NO_NEXT_SEQ
	permit[s].seq++;
#endif
	submitted++;
	send(c, s)
}

inline release(s)
{
	permit[s].busy = false;
	permit[s].id = 0;
	permit[s].attempt = 0;
	permit[s].epoch = 0;
	permit[s].via = 0
}

inline confirm(s)
{
	reported = reported | (writes & BIT(permit[s].id));
	release(s)
}

inline fail_over(s)
{
	n = CONNECTS;
#ifndef NO_FAILOVER
	for (j : 0 .. CONNECTS - 1) {
		n = (conn[j].client == UP -> j : n)
	}
#endif
	may_hold = resuming;
#ifdef NO_HOLD
	may_hold = false;
#endif
#ifndef NO_FAIL_OLD
	n = (permit[s].epoch == epoch -> n : CONNECTS);
	may_hold = may_hold && permit[s].epoch == epoch;
#endif
	if
	:: n == CONNECTS && may_hold -> permit[s].via = ON_HOLD
	:: n == CONNECTS && !may_hold -> confirm(s)
	:: else ->
#ifndef NO_NEXT_ATTEMPT
		permit[s].attempt++;
#endif
		send(n, s)
	fi
}

/* The wait is over, one way or the other. */
inline let_go()
{
	resuming = false;
	for (i : 0 .. SLOTS - 1) {
		if
		:: permit[i].busy && permit[i].via == ON_HOLD -> fail_over(i)
		:: else
		fi
	}
}

inline give_up_waiting()
{
#if !defined(NO_EXPIRY_EPOCH) && !defined(NO_NEW_EPOCH)
	epoch++;
#endif
	let_go();
	instance = 0
}

inline give_up_connect(c)
{
	conn[c].client = 0;
	paths--;
	tidy(c)
}

inline take_welcome(c)
{
	n = true;
#ifndef NO_FRESH_HANDSHAKE
	n = n && conn[c].epoch == epoch;
#endif
#ifndef NO_INSTANCE
	n = n && (!paths_up || conn[c].instance == instance);
#endif
#ifndef NO_RESUME_INSTANCE
	n = n && (!resuming || conn[c].instance == instance);
#endif
	if
	:: n ->
		conn[c].client = UP;
		instance = conn[c].instance;
		paths_up++;
		let_go();
		tidy(c)
	:: else -> give_up_connect(c)
	fi
}

inline tear_down(c)
{
#ifdef NO_DRAIN
	conn[c].client = ABANDONED;
#else
	conn[c].client = 0;
#endif
	paths--;
	for (i : 0 .. SLOTS - 1) {
#ifndef NO_DEREG
		conn[c].copy[i].exposed = false;
#endif
		if
		:: awaited(c, i) -> fail_over(i)
		:: else
		fi
	}
	tidy(c)
}

inline drop_path(c, wait)
{
	conn[c].client = FAILING;
	paths_up--;
	if
	:: !paths_up && wait -> resuming = true
	:: !paths_up && !wait ->
#ifndef NO_NEW_EPOCH
		epoch++;
#endif
		instance = 0
	:: else
	fi;
	/* With no request to move, nothing can tell how long the teardown takes. */
	if
	:: !awaited(c, 0) && !awaited(c, 1) -> tear_down(c)
	:: else
	fi
}

#define carries_current(c, s)	(permit[s].busy && permit[s].id == conn[c].copy[s].id)
#define due(req)		(settled & BIT(req) -> RESULT_OF(req) : WITH_DATA)

inline take_data(c, s)
{
	require(OWN_PAGES, carries_current(c, s));
	conn[c].copy[s].result = WITH_DATA;
	conn[c].copy[s].stage = REPLY
}

inline take_reply(c, s)
{
	if
#ifdef NO_LATEST
	:: carries_current(c, s) ->
#else
	:: awaited(c, s) ->
#endif
		require(SAME_RESULT, conn[c].copy[s].result == due(permit[s].id));
		confirm(s)
	:: else
	fi;
	forget_copy(c, s)
}

/*
 * A new load of the module. Closing a session and opening it again needs no
 * step of its own: it drops every path, and so begins an epoch. Whatever is
 * submitted afterwards must follow the writes that were in flight.
 */
inline restart_client()
{
	for (i : 0 .. CONNECTS - 1) {
		conn[i].client = 0;
		tidy(i)
	}
	for (i : 0 .. SLOTS - 1) {
		if
		:: permit[i].busy -> confirm(i)
		:: else
		fi;
		permit[i].seq = 0
	}
	resuming = false;
	module++;
	epoch = 0;
	instance = 0;
	paths = 0;
	paths_up = 0
}

#define has_work	(submitted < REQUESTS || permit[0].busy || permit[1].busy)

proctype client_module()
{
end:	do
	:: d_step {
		has_work && connects < CONNECTS && paths < PATHS ->
		conn[connects].client = CONNECTING;
		conn[connects].server = CONNECTING;
		conn[connects].module = module;
		conn[connects].epoch = epoch;
		connects++;
		paths++
	}
	:: d_step {
		!module && connects && connects < CONNECTS && submitted < REQUESTS ->
		restart_client()
	}
	:: d_step { resuming -> give_up_waiting() }
	od
}

proctype client_path(byte c)
{
end:	do
	:: d_step { conn[c].client == CONNECTING && conn[c].welcomed -> take_welcome(c) }
	:: d_step { conn[c].client == CONNECTING -> give_up_connect(c) }
	:: d_step { conn[c].client == UP -> drop_path(c, false) }
	:: d_step { conn[c].client == UP && paths_up == 1 -> drop_path(c, true) }
	:: d_step { conn[c].client == FAILING -> tear_down(c) }
	od
}

/* The slots are alike, so the first request may as well take the first. */
#define may_submit(c, s) \
	(conn[c].client == UP && !permit[s].busy && submitted < REQUESTS && s <= submitted)

proctype client_slot(byte c; byte s)
{
end:	do
	:: d_step { may_submit(c, s) -> submit(c, s, true) }
	:: d_step { may_submit(c, s) -> submit(c, s, false) }
	:: d_step {
		hears(c) && conn[c].copy[s].stage == DATA && conn[c].copy[s].exposed ->
		take_data(c, s)
	}
	:: d_step { hears(c) && conn[c].copy[s].stage == REPLY -> take_reply(c, s) }
	od
}

/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The server's half of slots.pml. Its rules, by the switch that takes each out:
 *
 * NO_DROP_OLDER	A copy with an older sequence number is dropped.
 * NO_DROP_OVERTAKEN	So is one with the same number and no higher attempt.
 * NO_REDIRECT		A resend of a running request gets that run's answer.
 * NO_REPLAY		A resend of a finished request does not run.
 * NO_KEEP_RESULT	It gets the result that was kept.
 * NO_KEEP_FAILURE	That goes for a read that failed too.
 * NO_RERUN		A resend of a read that succeeded reads the data again.
 * NO_AWAIT_DRAIN	A name passes on only once its holder's connections have drained,
 * NO_AWAIT_RUNNING	and its requests have finished.
 * NO_REFUSE_LOWER	A lower epoch does not supersede the holder.
 * NO_KEEP_SLOTS	A session that waits for its client keeps its slots.
 * NO_PROBE		Another client id takes a name over only if the holder answers no ping,
 * NO_SAME_ADDRESS	and only from the holder's address.
 * NO_TAKEOVER_WAIT	It waits for the name like any other.
 */
typedef Slot {
	mtype state;
	byte result;
	byte id;
	byte seq;
	byte attempt;
	byte via		/* the connection to answer on, while it runs */
};

typedef Session {
	mtype state;
	byte module;
	byte epoch;
	byte paths;
	Slot slot[SLOTS]
};

/* A session takes the index of the connection that creates it, so no instance repeats. */
Session sess[CONNECTS];
bool held;
byte holder;

inline start(req)
{
	require(AT_MOST_ONCE, !(settled & writes & BIT(req)));
	require(IN_ORDER, !(overtaken & BIT(req)) && !(running & follows[req]));
	settled = settled | (writes & BIT(req));
	overtaken = overtaken | follows[req];
	running = running | BIT(req)
}

inline answer(c, s, what, next)
{
	if
	:: conn[c].copy[s].stage == HELD ->
		conn[c].copy[s].result = what;
		conn[c].copy[s].stage = next
	:: else
	fi
}

inline discard(c, s)
{
	require(ANSWERED, !(awaited(c, s) && conn[c].server));
	forget_copy(c, s)
}

#define it	conn[c].copy[s]
#define last	sess[conn[c].instance].slot[s]

inline claim(c, s)
{
	last.id = it.id;
	last.seq = it.seq;
	last.attempt = it.attempt;
	it.stage = HELD
}

inline run_copy(c, s)
{
	claim(c, s);
	last.state = RUNNING;
	last.result = 0;
	last.via = c;
	start(it.id)
}

inline redirect(c, s)
{
#ifdef NO_REDIRECT
	discard(c, s)
#else
	discard(last.via, s);
	claim(c, s);
	last.via = c
#endif
}

inline replay(c, s)
{
#if defined(NO_REPLAY)
	run_copy(c, s)
#elif defined(NO_KEEP_RESULT)
	claim(c, s);
	answer(c, s, 0, REPLY)
#else
	claim(c, s);
	answer(c, s, last.result, REPLY)
#endif
}

/* As rtrs_slot_judge() does. A d_step takes the first choice that is open. */
inline judge(c, s)
{
	if
	:: !last.state -> run_copy(c, s)
	:: it.seq > last.seq && last.state == RUNNING ->
		/* A violation, which a client that follows the rules is never accused of. */
		require(ANSWERED, false);
		forget_copy(c, s)
	:: it.seq > last.seq -> run_copy(c, s)
#ifdef NO_DROP_OLDER
	:: it.seq < last.seq && last.state != RUNNING -> run_copy(c, s)
#endif
	:: it.seq < last.seq -> discard(c, s)
#ifndef NO_DROP_OVERTAKEN
	:: it.attempt <= last.attempt -> discard(c, s)
#endif
	:: last.state == RUNNING -> redirect(c, s)
#ifndef NO_RERUN
	:: last.state == DONE_READ -> run_copy(c, s)
#endif
	:: else -> replay(c, s)
	fi;
	tidy(c)
}

#undef it
#undef last

#define job	sess[k].slot[s]

inline finish(k, s, verdict, message)
{
	running = running & ~BIT(job.id);
	job.state = verdict;
	answer(job.via, s, job.result, message);
	job.via = 0
}

/* A write ends, well or badly, or a read fails. */
inline finish_for_good(k, s)
{
	settled = settled | BIT(job.id);
	job.result = RESULT_OF(job.id);
#ifdef NO_KEEP_FAILURE
	finish(k, s, (writes & BIT(job.id) -> DONE : DONE_READ), REPLY)
#else
	finish(k, s, DONE, REPLY)
#endif
}

#undef job

inline welcome(c)
{
	conn[c].server = UP;
	conn[c].welcomed = true;
	conn[c].instance = holder;
	sess[holder].paths++;
	tidy(c)
}

inline create_session(c)
{
	held = true;
	holder = c;
	sess[c].state = LIVE;
	sess[c].module = conn[c].module;
	sess[c].epoch = conn[c].epoch;
	welcome(c)
}

inline supersede()
{
	require(UNDISTURBED, !(in_epoch && instance == holder));
	sess[holder].state = ENDING
}

#define works(c)	(conn[c].client == UP && conn[c].server == UP && conn[c].instance == holder)
#define answers_ping	(works(0) || works(1) || works(CONNECTS - 1))

inline take_over()
{
	require(UNDISTURBED, !answers_ping);
	sess[holder].state = ENDING;
#ifdef NO_TAKEOVER_WAIT
	held = false;
	holder = 0
#endif
}

/* Drops a path, and drains it. A session without one waits, perhaps for no time at all. */
inline close_path(c)
{
	n = conn[c].instance;
	sess[n].paths--;
#ifdef NO_KEEP_SLOTS
	for (j : 0 .. SLOTS - 1) {
		sess[n].slot[j].state = (sess[n].paths -> sess[n].slot[j].state : 0)
	}
#endif
	conn[c].server = 0;
	tidy(c)
}

inline forget_session(k)
{
	for (j : 0 .. SLOTS - 1) {
		sess[k].slot[j].state = 0;
		sess[k].slot[j].result = 0;
		sess[k].slot[j].id = 0;
		sess[k].slot[j].seq = 0;
		sess[k].slot[j].attempt = 0;
		sess[k].slot[j].via = 0
	}
	sess[k].state = 0;
	sess[k].module = 0;
	sess[k].epoch = 0
}

#define drained(k)	(!sess[k].paths)
#define idle(k)		(sess[k].slot[0].state != RUNNING && sess[k].slot[1].state != RUNNING)

#if defined(NO_AWAIT_DRAIN)
#define may_pass_name	idle(holder)
#elif defined(NO_AWAIT_RUNNING)
#define may_pass_name	drained(holder)
#else
#define may_pass_name	(drained(holder) && idle(holder))
#endif

inline free_name()
{
	if
	:: drained(holder) && idle(holder) -> forget_session(holder)
	:: else
	fi;
	held = false;
	holder = 0
}

inline expire()
{
	sess[holder].state = ENDING
}

inline restart_server()
{
	for (i : 0 .. CONNECTS - 1) {
		if
		:: conn[i].server == UP -> close_path(i)
		:: else
		fi
	}
	for (i : 0 .. CONNECTS - 1) {
		forget_session(i)
	}
	running = 0;
	held = false;
	holder = 0
}

proctype server_module()
{
end:	do
	:: d_step { held && sess[holder].state == ENDING && may_pass_name -> free_name() }
	:: d_step { held && sess[holder].state == LIVE && drained(holder) -> expire() }
	:: d_step { held -> restart_server() }
#ifdef NO_SAME_ADDRESS
	/* A hello from another machine, which is otherwise refused. */
	:: d_step { held && sess[holder].state == LIVE && !answers_ping -> supersede() }
#endif
	od
}

#define same_client(c)	(conn[c].module == sess[holder].module)
#define same_session(c)	(same_client(c) && conn[c].epoch == sess[holder].epoch)

#if defined(NO_REFUSE_LOWER)
#define supersedes(c)	(same_client(c) && !same_session(c))
#else
#define supersedes(c)	(same_client(c) && conn[c].epoch > sess[holder].epoch)
#endif

#ifdef NO_PROBE
#define takes_over(c)	(!same_client(c))
#else
#define takes_over(c)	(!same_client(c) && !answers_ping)
#endif

#define meets_holder(c)	(conn[c].server == CONNECTING && held && sess[holder].state == LIVE)

/* A hello that none of these admits waits. To refuse it is as if it waited for ever. */
proctype server_path(byte c)
{
end:	do
	:: d_step { conn[c].server == CONNECTING && !held -> create_session(c) }
	:: d_step { meets_holder(c) && same_session(c) -> welcome(c) }
	:: d_step { meets_holder(c) && supersedes(c) -> supersede() }
	:: d_step { meets_holder(c) && takes_over(c) -> take_over() }
	:: d_step { conn[c].server == UP -> close_path(c) }
	od
}

/* Slot s of connection c, and of the session that c created. */
proctype server_slot(byte c; byte s)
{
end:	do
	:: d_step { conn[c].copy[s].stage == SENT -> judge(c, s) }
	:: d_step { sess[c].slot[s].state == RUNNING -> finish_for_good(c, s) }
	:: d_step {
		sess[c].slot[s].state == RUNNING && !(writes & BIT(sess[c].slot[s].id)) ->
		finish(c, s, DONE_READ, DATA)
	}
	od
}

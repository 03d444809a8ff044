/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A model of the rules that let an RNBD disk hold its requests, open its
 * device again, and send them anew. The four proofs, by the switch that takes
 * each out:
 *
 * NO_IDENTITY		A reopen must find the device that the client had.
 * NO_AWAIT_OLD		No open passes until an old opener's I/O has ended.
 * NO_TOKEN		A writer's reopen must present the device's token.
 * NO_CACHE_ID		And its cache id, unless the client has nothing unflushed.
 *
 * The rules that these rest on:
 *
 * NO_DURABLE_TOKEN	A fresh writer's token is durable before it writes.
 * NO_MARK_UNCLEAN	So is the mark that the record is not clean, for any writer.
 * NO_NEW_CACHE_ID	A record that is loaded unclean gets a new cache id.
 * NO_LAST_FLUSH	A writer's close flushes before it marks the record clean.
 * NO_MARK_CLEAN	It does mark the record clean.
 * NO_FLUSH_ORDER	A flush covers only the writes that were answered before it began.
 *
 * "make test T=model" runs it. To see what goes wrong without a rule, in a copy
 * of this directory:
 *
 *	spin -DNO_TOKEN -run reopen.pml
 *	spin -DNO_TOKEN -k reopen.pml.trail -p reopen.pml
 *
 * The client is a reader or a writer. It has one read or write, and one flush,
 * in flight. Either end may give the session up at any moment, and the other
 * need not notice. The server may lose power between any two steps, and with it
 * the devices' caches. While it is down, the exported name may move to another
 * device. A standby may open the export whenever it is free.
 *
 * Only a reader needs the identity: another device never has a writer's token.
 *
 * Taken for granted: random numbers do not repeat, a record is written whole or
 * not at all, and a flush works. Sizes and shared writers are left out.
 */

/* The bounds of the search: how many of each there are in one run. */
#ifndef REQUESTS
#define REQUESTS 2
#endif
#ifndef OUTAGES
#define OUTAGES	2
#endif
#ifndef BOOTS
#define BOOTS	2
#endif

/* The client's I/O runs only on the device that it first opened. */
#define SAME_DEVICE	1
/* No write lands after one that was issued later. */
#define IN_ORDER	2
/* The client does not write once a standby has written since its first open. */
#define SOLE_WRITER	4
/* When a flush succeeds, all writes that were answered before it began are durable. */
#define NOT_LOST	8
/* A reopen fails only for a swap, a standby, or a power cut with writes unflushed. */
#define RIDES_THROUGH	16

#ifndef CHECKED
#define CHECKED		31
#endif
#define require(property, holds) assert(!(CHECKED & property) || (holds))

#define BIT(n)		(1 << (n))
/* The standby's token, and the number of its write, which is issued after the client's. */
#define STANDBYS	(REQUESTS + 1)
#define CLIENTS		1

mtype = {
	OPEN, HOLDING, ADMITTED, FAILED,	/* the disk; ADMITTED has an answer on its way */
	QUEUED, SENT, RUNNING, ANSWERED,	/* a request */
	CLIENT, STANDBY, DRAINING, FLUSHED	/* the device's opener, and the steps of its close */
};

typedef Record {
	byte token;
	byte cache_id;
	bool clean = true
};

/* Each write has a block of its own, and each block a bit. */
typedef Device {
	byte cached;
	byte durable;
	Record stored;
	Record loaded
};

/* The client, whose first open has just been answered. */
bool writer;
mtype disk = OPEN;
byte cache_id, new_cache_id;
mtype request, flush;
byte issued;
byte unflushed, covered;

/* The server. An old copy is one whose answer nobody waits for. */
Device device[2];
bit named, opened;
bool up = true;
mtype opener = CLIENT;
bool linked = true;		/* the opener belongs to the client's present session */
mtype old_state;
byte old_copy;

/* What only the checks know. */
byte outages, boots, landed, answered, promised;
bool standby_opened, power_cut;

#define running	((linked && request == RUNNING) || old_state == RUNNING)

#ifdef NO_AWAIT_OLD
#define vacant	(!opener || opener == DRAINING)
#else
#define vacant	(!opener)
#endif

#ifdef NO_IDENTITY
#define same_device true
#else
#define same_device (named == 0)
#endif

#ifdef NO_TOKEN
#define same_token true
#else
#define same_token (device[named].loaded.token == CLIENTS)
#endif

#ifdef NO_CACHE_ID
#define same_cache true
#else
#define same_cache (device[named].loaded.cache_id == cache_id || !unflushed)
#endif

inline store(d)
{
	device[d].stored.token = device[d].loaded.token;
	device[d].stored.cache_id = device[d].loaded.cache_id;
	device[d].stored.clean = device[d].loaded.clean
}

inline load(d)
{
	device[d].loaded.token = device[d].stored.token;
	device[d].loaded.cache_id = device[d].stored.cache_id;
	device[d].loaded.clean = device[d].stored.clean;
#ifndef NO_NEW_CACHE_ID
	if
	:: !device[d].loaded.clean -> device[d].loaded.cache_id = boots
	:: else
	fi
#endif
}

inline begin_writing(d)
{
#ifndef NO_MARK_UNCLEAN
	device[d].loaded.clean = false;
#endif
	store(d)
}

inline land(number)
{
	require(SAME_DEVICE, opened == 0);
	if
	:: writer ->
		require(IN_ORDER, number >= landed);
		require(SOLE_WRITER, landed != STANDBYS);
		landed = number;
		device[opened].cached = device[opened].cached | BIT(number)
	:: else
	fi
}

/* The session breaks. What the server has, or may still get, becomes an old copy. */
inline unlink()
{
	if
	:: linked && (request == SENT || request == RUNNING) && old_state != RUNNING ->
		old_state = request;
		old_copy = issued
	:: else
	fi;
	linked = false
}

inline power_off()
{
	unlink();
	up = false;
	opener = 0;
	old_state = 0;
	old_copy = 0;
	device[0].cached = device[0].durable;
	device[1].cached = device[1].durable;
	boots++
}

inline reopen()
{
	if
	:: same_device && (!writer || (same_token && same_cache)) ->
		opener = CLIENT;
		opened = named;
		linked = true;
		if
		:: writer -> begin_writing(named)
		:: else
		fi;
		new_cache_id = device[named].loaded.cache_id;
		power_cut = false;
		disk = ADMITTED
	:: else ->
		require(RIDES_THROUGH, named || standby_opened || (power_cut && unflushed));
		disk = FAILED
	fi
}

init {
	if
	:: d_step { writer = true; device[0].loaded.token = CLIENTS; begin_writing(0) }
	:: skip
	fi;
end:	do
	/* The client's I/O. */
	:: d_step { !request && issued < REQUESTS -> issued++; request = QUEUED }
	:: d_step { writer && !flush -> flush = QUEUED; promised = answered; covered = unflushed }
	:: d_step { disk == OPEN && request == QUEUED -> request = SENT }
	:: d_step { disk == OPEN && flush == QUEUED -> flush = SENT }
	:: d_step {
		request == ANSWERED ->
		request = 0;
		answered = answered | (writer << issued);
		unflushed = unflushed | (writer << issued)
	}
	:: d_step {
		flush == ANSWERED ->
		require(NOT_LOST, !(promised & ~device[0].durable));
#ifdef NO_FLUSH_ORDER
		covered = unflushed;
#endif
		unflushed = unflushed & ~covered;
		flush = 0;
		covered = 0;
		promised = 0
	}

	/* It holds, and opens the device again. */
	:: d_step {
		(disk == OPEN || disk == ADMITTED) && outages < OUTAGES ->
		outages++;
		unlink();
		disk = HOLDING;
		request = (request -> QUEUED : 0);
		flush = (flush -> QUEUED : 0)
	}
	:: d_step { disk == HOLDING && up && vacant -> reopen() }
	:: d_step { disk == ADMITTED -> cache_id = new_cache_id; disk = OPEN }

	/* The server's I/O, and the device's own writeback. */
	:: d_step { linked && request == SENT -> request = RUNNING }
	:: d_step { linked && request == RUNNING -> land(issued); request = ANSWERED }
	:: d_step { opener == CLIENT && !linked && old_state == SENT -> old_state = RUNNING }
	:: d_step { old_state == RUNNING -> land(old_copy); old_state = 0; old_copy = 0 }
	:: d_step {
		linked && flush == SENT ->
		device[opened].durable = device[opened].cached;
		flush = ANSWERED
	}
	:: device[opened].durable = device[opened].cached

	/* It closes the device: for a lost session, a reopen, a planned stop, or on request. */
	:: d_step {
		opener == CLIENT || opener == STANDBY ->
		unlink();
		opener = DRAINING;
		if
		:: old_state == SENT -> old_state = 0; old_copy = 0
		:: else
		fi
	}
	:: d_step {
		opener == DRAINING && !running ->
#ifndef NO_LAST_FLUSH
		device[opened].durable = device[opened].cached;
#endif
		opener = FLUSHED
	}
	:: d_step {
		opener == FLUSHED ->
#ifndef NO_MARK_CLEAN
		device[opened].loaded.clean = true;
#endif
		store(opened);
		opener = 0
	}

	/* The standby. */
	:: d_step {
		writer && up && vacant && !standby_opened ->
		standby_opened = true;
		opener = STANDBY;
		opened = named;
		device[named].loaded.token = STANDBYS;
#ifdef NO_DURABLE_TOKEN
		device[named].stored.clean = false
#else
		begin_writing(named)
#endif
	}
	:: d_step { opener == STANDBY && opened == 0 -> landed = STANDBYS }

	/* The server's machine. With the device closed, a power cut is a planned reboot. */
	:: d_step { up && boots < BOOTS -> power_cut = power_cut || opener; power_off() }
	:: d_step { !up -> named = !named }
	:: d_step { !up -> load(0); load(1); up = true }
	od
}

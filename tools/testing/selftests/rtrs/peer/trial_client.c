// SPDX-License-Identifier: GPL-2.0
/*
 * A trial's exchange, as a client.
 *
 * It does not wait for the answers to requests that may have been edited. A
 * server takes each connection's requests in order, so it has borne them if it
 * answers the probes that follow.
 */
#include <string.h>

#include "protocol.h"
#include "trial.h"

enum { PROBE_SLOT = TRIAL_DEPTH - 2, NR_MOVES = 12, NR_PATHS = 2 };

/* The partner answers late if a user message starts with 0. */
static uint8_t prompt[MAX_HEADER];
static const uint8_t tardy[MAX_HEADER];

/* The window is as large as can be, so that it hides no length that the server should refuse. */
static void submit(struct conn *conn, struct request req)
{
	uint32_t len = req.len;

	req.conn = conn;
	req.data = conn->path->memory->data;
	req.usr = req.usr ?: prompt;
	if (req.exposed) {
		req.len = MAX_DATA;
		conn_expose(&req);
		req.len = len;
	}
	conn->path->protocol->submit(&req);
}

static bool probe(struct conn *conn)
{
	static uint32_t seq;

	submit(conn, (struct request){ .slot = PROBE_SLOT, .seq = ++seq, .write = true });
	return conn->path->protocol->collect(conn->path, PROBE_SLOT);
}

/* A small reply may pass a transfer that is about to fail, so one probe would not do. */
static enum verdict conclude(struct path *path)
{
	if (probe(io_conn(path)) && probe(path->conns) && probe(io_conn(path)))
		return BORNE;
	return verdict_of(path);
}

static enum verdict open_path(struct path *path)
{
	if (!path_connect(path))
		return path->response.error ? REFUSED : DROPPED;
	expect(path->response.queue_depth == TRIAL_DEPTH);
	expect(path->response.max_io_size + path->response.max_hdr_size == TRIAL_CHUNK);
	return path->protocol->introduce(path) ? BORNE : verdict_of(path);
}

/* The tables name these requests by their order. */
static enum verdict fixed_exchange(struct path *path)
{
	static const struct request requests[] = {
		{ .slot = TRIAL_DEPTH - 1, .write = true, .len = 64, .usr_len = TRIAL_USR },
		{ .slot = 1, .len = NATIVE_LONG_INLINE_MAX, .usr_len = MAX_HEADER },
		{ .slot = 2, .write = true, .exposed = true, .len = 64, .usr_len = TRIAL_USR },
		{ .slot = 3, .exposed = true, .len = 64, .usr_len = TRIAL_USR },
	};

	path->protocol->ping(path);
	for (unsigned int i = 0; i < sizeof(requests) / sizeof(*requests); i++) {
		struct request req = requests[i];

		req.seq = 1;
		req.attempt = 1;
		/* On v2 the header needs room in the chunk too. */
		if (path->protocol == &v2_protocol && req.len > NATIVE_INLINE_MAX)
			req.len = NATIVE_INLINE_MAX;
		submit(io_conn(path), req);
	}
	return conclude(path);
}

/* A session that is played at random: its paths, and each slot's latest request. */
struct game {
	struct path *paths[NR_PATHS];
	bool up[NR_PATHS];
	struct request sent[PROBE_SLOT];
	unsigned int nr_sent;
};

static struct request random_request(struct dice *dice, uint16_t slot, uint32_t seq)
{
	static const uint32_t lens[] = { 1, 64, 4096, NATIVE_INLINE_MAX,
					 NATIVE_LONG_INLINE_MAX + 1 };
	static const uint16_t usr_lens[] = { 0, 1, TRIAL_USR, TRIAL_USR, 273, MAX_HEADER };
	struct request req = { .slot = slot, .seq = seq };

	req.len = lens[roll(dice, sizeof(lens) / sizeof(*lens))];
	req.usr_len = usr_lens[roll(dice, sizeof(usr_lens) / sizeof(*usr_lens))];
	req.usr = roll(dice, 2) ? prompt : tardy;
	req.write = roll(dice, 2);
	req.admin = !roll(dice, 3);
	req.exposed = !roll(dice, 3);
	return req;
}

/* Connects a further path, or one anew that the server may still hold. */
static void connect_path(struct game *game, unsigned int nr)
{
	const struct path *model = game->paths[nr] ?: game->paths[0];
	struct path *path = path_new(model->options);

	path->connect = model->connect;
	path->connect.recon_cnt++;
	if (!game->paths[nr])
		path_new_uuid(path->connect.path_uuid);
	if (nr)
		path->address = path->options->sibling_address;
	game->paths[nr] = path;
	game->up[nr] = open_path(path) == BORNE;
}

static void send_request(struct game *game, struct conn *conn, struct dice *dice)
{
	unsigned int slot = game->nr_sent % PROBE_SLOT;

	if (game->nr_sent && !roll(dice, 3)) {
		slot = roll(dice, slot ?: PROBE_SLOT);
		game->sent[slot].attempt++;
	} else {
		game->sent[slot] = random_request(dice, slot, ++game->nr_sent);
	}
	submit(conn, game->sent[slot]);
}

static void move(struct game *game, struct dice dice)
{
	unsigned int nr = !roll(&dice, 4), choice = roll(&dice, 16);
	struct conn *conn;

	if (!game->up[nr] && !game->up[!nr]) {
		connect_path(game, nr);
		return;
	}
	if (choice < 2) {
		connect_path(game, game->paths[1] ? nr : 1);
		return;
	}
	nr ^= !game->up[nr];
	conn = &game->paths[nr]->conns[!!roll(&dice, 4)];
	if (choice == 2)
		path_hang_up(conn->path);
	else if (choice == 3)
		conn->path->protocol->ping(conn->path);
	else if (choice < 7)
		probe(conn);
	else
		send_request(game, conn, &dice);
	game->up[nr] = !conn->path->dropped && !conn->path->broken && !conn->path->stalled;
}

/* Each move has dice of its own, so that how one turns out does not alter the next. */
static enum verdict random_exchange(struct path *path, struct dice *dice)
{
	struct game game = { .paths = { path }, .up = { true } };

	for (unsigned int i = 0; i < NR_MOVES && (game.up[0] || game.up[1] || i < NR_MOVES / 2);
	     i++)
		move(&game, (struct dice){ roll(dice, UINT32_MAX) });
	if (!game.up[0] && !game.up[1])
		return verdict_of(path);
	return conclude(game.paths[!game.up[0]]);
}

enum verdict try_client(const struct options *options, struct dice *dice)
{
	struct path *path = path_new(options);
	enum verdict verdict = open_path(path);

	memset(prompt, UINT8_MAX, sizeof(prompt));
	if (verdict != BORNE)
		return verdict;
	return dice ? random_exchange(path, dice) : fixed_exchange(path);
}

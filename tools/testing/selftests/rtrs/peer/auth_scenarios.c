// SPDX-License-Identifier: GPL-2.0
/*
 * The scenarios of authentication, in both roles.
 *
 * A client plays them in a session of its own, beside the sibling's. Where that
 * session has an owner, the owner's path must still work afterwards.
 */
#include <stdio.h>
#include <string.h>

#include "auth.h"
#include "faults.h"
#include "peer.h"
#include "protocol.h"
#include "rnbd.h"

#define OWN_KEY		"owner:1"
#define OTHER_KEY	"other:1"
#define READING_TIME_MS	900

static struct handshake owner;

/* The path becomes the next attempt of one that is up, with all that an onlooker could learn. */
static void copy_owner(struct path *path)
{
	struct path *first = path_new(path->options);

	expect(path_connect(first));
	owner = auth_begin(first, OWN_KEY);
	expect(auth_introduce(&owner));
	path->connect = first->connect;
	path->connect.recon_cnt++;
}

static void outdate_owner(struct path *path)
{
	copy_owner(path);
	other_session(path);
	path->connect.epoch++;
}

static void precede_owner(struct path *path)
{
	copy_owner(path);
	path->connect.recon_cnt -= 2;
}

/* A stranger without a key has begun the session that the path is about to. */
static void plant(struct path *path)
{
	struct path *first = path_new(path->options);

	first->address = path->options->sibling_address;
	expect(path_connect(first));
	owner = auth_begin(first, NULL);
	expect(auth_introduce(&owner));
	path->connect = first->connect;
	path_new_uuid(path->connect.path_uuid);
}

/* The session needs a second path, since this peer does not ask the server to wait for it. */
static void replace(struct path *path)
{
	struct path *second = path_new(path->options);
	struct handshake shake;

	second->address = path->options->sibling_address;
	second->connect = path->connect;
	path_new_uuid(second->connect.path_uuid);
	expect(path_connect(second));
	shake = auth_begin(second, OWN_KEY);
	expect(auth_introduce(&shake));

	shake = auth_begin(path, OWN_KEY);
	rnbd_greet(owner.path);
	expect(auth_introduce(&shake));
	path_await_drop(owner.path);
	path_hang_up(path);
}

static void intrude(struct path *path, const char *key_name)
{
	struct handshake shake = auth_begin(path, key_name);

	expect(!auth_introduce(&shake));
	rnbd_greet(owner.path);
}

static void no_key(struct path *path)
{
	intrude(path, NULL);
}

static void other_key(struct path *path)
{
	intrude(path, OTHER_KEY);
}

static void own_key(struct path *path)
{
	intrude(path, OWN_KEY);
}

static void replay(struct path *path)
{
	struct handshake shake = auth_begin(path, OWN_KEY);

	auth_send_hello(&shake);
	auth_make_proof(&shake);
	shake.proof = owner.proof;
	auth_send_proof(&shake);
	expect(!auth_take_welcome(&shake));
	rnbd_greet(owner.path);
}

/* As if somebody on the way had changed what the client holds at this offset. */
static void alter(struct path *path, size_t offset)
{
	struct handshake shake = auth_begin(path, OWN_KEY);

	auth_send_hello(&shake);
	((uint8_t *)&shake)[offset] ^= 0x80;
	auth_make_proof(&shake);
	auth_send_proof(&shake);
	expect(!auth_take_welcome(&shake));
}

static void altered_offer(struct path *path)
{
	alter(path, offsetof(struct handshake, connect.protocols));
}

static void altered_accept(struct path *path)
{
	alter(path, offsetof(struct handshake, response.queue_depth));
}

static void altered_features(struct path *path)
{
	alter(path, offsetof(struct handshake, hello.features));
}

static void relayed(struct path *path)
{
	alter(path, offsetof(struct handshake, ends[0][15]));
}

/* The path has the UUID of the sibling's session, which has no identity. */
static void other_name(struct path *path)
{
	struct handshake shake = auth_begin(path, NULL);

	expect(!auth_introduce(&shake));
}

/* A client that is slow to read the same refusal must not hear of a disconnect first. */
static void slow_reader(struct path *path)
{
	struct handshake shake = auth_begin(path, NULL);
	long began_ms = now_ms();

	auth_send_hello(&shake);
	path_await_drop(path);
	expect(now_ms() - began_ms >= READING_TIME_MS);
}

static void unasked_proof(struct path *path)
{
	struct handshake shake = auth_begin(path, OWN_KEY);

	auth_send_proof(&shake);
}

static void short_proof(struct path *path)
{
	struct handshake shake = auth_begin(path, OWN_KEY);

	auth_send_hello(&shake);
	auth_make_proof(&shake);
	native_send(path->conns, NATIVE_PROOF, &shake.proof, sizeof(shake.proof) - 1, 0);
}

static void endless_key_name(struct path *path)
{
	struct handshake shake = auth_begin(path, OWN_KEY);

	auth_send_hello(&shake);
	auth_make_proof(&shake);
	memset(strchr(shake.proof.key_name, '\0'), '1',
	       sizeof(shake.proof.key_name) - strlen(OWN_KEY));
	auth_send_proof(&shake);
}

/* Withholds its proof until a line of input comes, and then leaves a second path silent. */
static void stall(struct path *path)
{
	struct handshake shake = auth_begin(path, OWN_KEY);
	struct path *silent = path_new(path->options);

	auth_send_hello(&shake);
	auth_make_proof(&shake);
	puts("challenged");
	expect(getchar() == '\n');
	path_hang_up(path);
	path_connect(silent);
	path_await_drop(silent);
}

static void on_demand(struct path *path)
{
	other_session(path);
	path->connect.flags |= CM_ON_DEMAND;
	path->connect.cid_num = 4;
}

/* Returns a path of its own that has asked for a connection of @shake's, so that it fails alone. */
static struct path *knock(const struct handshake *shake, const uint8_t *key, unsigned int cid,
			  unsigned int signed_cid, uint32_t serial)
{
	struct path *other = path_new(shake->path->options);

	other->connect = shake->connect;
	if (key)
		auth_make_ticket(key, signed_cid, serial, other->connect.path_uuid);
	else
		other->connect.flags &= ~CM_ON_DEMAND;
	path_connect_one(other, cid);
	return other;
}

/* An onlooker knows the path's UUID and its used tickets. None of that is of any use. */
static void tickets(struct path *path)
{
	struct handshake shake = auth_begin(path, OWN_KEY);
	uint8_t uuid[MAC_SIZE] = {};
	struct path *late;

	memcpy(uuid, path->connect.path_uuid, sizeof(path->connect.path_uuid));
	expect(path->response.conns == path->connect.cid_num);
	expect(knock(&shake, NULL, 1, 1, 1)->dropped);
	expect(knock(&shake, uuid, 1, 1, 1)->dropped);
	expect(auth_introduce(&shake));
	expect(knock(&shake, NULL, 1, 1, 1)->dropped);
	expect(knock(&shake, uuid, 1, 1, 1)->dropped);
	expect(knock(&shake, shake.ticket_key, 1, 2, 1)->dropped);

	late = knock(&shake, shake.ticket_key, 2, 2, 2);
	expect(!late->dropped);
	expect(knock(&shake, shake.ticket_key, 2, 2, 3)->dropped);
	rdma_disconnect(late->conns[2].id);
	path_await_drop(late);
	expect(knock(&shake, shake.ticket_key, 2, 2, 3)->dropped);
	expect(!knock(&shake, shake.ticket_key, 2, 2, 4)->dropped);

	auth_make_ticket(shake.ticket_key, 1, 5, path->connect.path_uuid);
	expect(path_connect_one(path, 1));
	rnbd_greet(path);
	path_hang_up(path);
}

/* The reply would not fit a message of the control connection. */
static void long_lean_read(struct path *path)
{
	struct handshake shake = auth_begin(path, OWN_KEY);
	struct request req;

	expect(auth_introduce(&shake));
	req = rnbd_greeting(path);
	req.conn = path->conns;
	req.len = 8192;
	path->protocol->submit(&req);
}

const struct scenario client_auth_scenarios[] = {
	{ "replace-with-key",	 AT_HANDSHAKE,	copy_owner,	replace },
	{ "replace-without-key", AT_HANDSHAKE,	copy_owner,	no_key },
	{ "replace-as-other",	 AT_HANDSHAKE,	copy_owner,	other_key },
	{ "replace-by-earlier",	 AT_HANDSHAKE,	precede_owner,	own_key },
	{ "outdate-without-key", AT_HANDSHAKE,	outdate_owner,	no_key },
	{ "outdate-as-other",	 AT_HANDSHAKE,	outdate_owner,	other_key },
	{ "planted-session",	 AT_HANDSHAKE,	plant,		own_key },
	{ "replayed-proof",	 AT_HANDSHAKE,	copy_owner,	replay },
	{ "altered-offer",	 AT_HANDSHAKE,	other_session,	altered_offer },
	{ "altered-accept",	 AT_HANDSHAKE,	other_session,	altered_accept },
	{ "altered-features",	 AT_HANDSHAKE,	other_session,	altered_features },
	{ "relayed-proof",	 AT_HANDSHAKE,	other_session,	relayed },
	{ "other-name",		 AT_HANDSHAKE,	NULL,		other_name },
	{ "slow-reader",	 AT_HANDSHAKE,	NULL,		slow_reader },
	{ "unasked-proof",	 AT_HANDSHAKE,	other_session,	unasked_proof },
	{ "short-proof",	 AT_HANDSHAKE,	other_session,	short_proof },
	{ "endless-key-name",	 AT_HANDSHAKE,	other_session,	endless_key_name },
	{ "tickets",		 AT_HANDSHAKE,	on_demand,	tickets },
	{ "long-lean-read",	 AT_HANDSHAKE,	on_demand,	long_lean_read },
	{ "stall",		 AT_HANDSHAKE,	other_session,	stall },
	{}
};

static void accept_as_mainline(struct path *path)
{
	path->response.extension = 0;
}

static void send_welcome(struct path *path, const uint8_t *mac)
{
	struct {
		struct native_welcome welcome;
		uint8_t mac[MAC_SIZE];
	} records = { .welcome = { .features = NATIVE_AUTH, .instance = 1 } };

	memcpy(records.mac, mac, MAC_SIZE);
	native_send(path->conns, NATIVE_WELCOME, &records, sizeof(records), 0);
}

static void send_challenge(struct path *path, uint16_t len)
{
	static const uint8_t challenge[NONCE_SIZE];

	expect(native_receive(path, NATIVE_HELLO));
	native_send(path->conns, NATIVE_CHALLENGE, challenge, len, 0);
}

static void no_challenge(struct path *path)
{
	expect(path->protocol->greet(path));
}

static void short_challenge(struct path *path)
{
	send_challenge(path, NONCE_SIZE - 1);
}

static void reflect(struct path *path)
{
	const struct native_proof *proof;

	send_challenge(path, NONCE_SIZE);
	proof = native_receive(path, NATIVE_PROOF);
	expect(proof);
	send_welcome(path, proof->mac);
}

const struct scenario server_auth_scenarios[] = {
	{ "falls-back-to-v2",	AT_CONNECT,	accept_as_mainline,	NULL },
	{ "no-challenge",	AT_HANDSHAKE,	NULL,			no_challenge },
	{ "short-challenge",	AT_HANDSHAKE,	NULL,			short_challenge },
	{ "reflected-proof",	AT_HANDSHAKE,	NULL,			reflect },
	{}
};

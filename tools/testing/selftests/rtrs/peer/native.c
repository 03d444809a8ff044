// SPDX-License-Identifier: GPL-2.0
/*
 * The native protocol, with a fixed window of credits and one record in each
 * message that it sends. It also holds the other end to the credits it was given.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "protocol.h"
#include "tamper.h"

enum {
	EPOCH		= 2,
	INSTANCE	= 1,	/* fixed, so that two processes can serve one session */
	READS_AT_ONCE	= 1,
};

static uint32_t grant(struct conn *conn)
{
	conn->granted = conn->received + NATIVE_CREDITS;
	return conn->granted;
}

static int credits(const struct conn *conn)
{
	return conn->may_send - conn->sent;
}

/* Accounts for a message, answers a ping, and grants credits before they run out. */
static bool receive_any(struct path *path, struct message *message)
{
	const struct native_header *header = (void *)message->data;
	struct native_header control = { .type = NATIVE_CONTROL };
	struct conn *conn;

	if (!path_receive(path, message))
		return false;
	conn = message->conn;
	if (!agreed(message->len >= sizeof(*header) + header->records_len))
		return false;
	expect(conn->received++ < conn->granted || misleading);
	expect(header->grant >= conn->may_send);
	conn->may_send = header->grant;

	if (header->flags & NATIVE_PING)
		control.flags = NATIVE_PONG;
	if ((control.flags || conn->granted - conn->received <= NATIVE_RESERVE) && credits(conn)) {
		control.grant = grant(conn);
		conn_send(conn, &control, sizeof(control));
	}
	return true;
}

static bool receive_next(struct path *path)
{
	struct message *first = path->unread;

	if (!first)
		return receive_any(path, &path->message);
	path->message = *first;
	path->unread = first->next;
	free(first);
	return true;
}

/* Returns the records of the next message that has any, or NULL if the path has failed. */
const void *native_receive(struct path *path, uint8_t type)
{
	struct native_header *header = (void *)path->message.data;

	do {
		if (!receive_next(path))
			return NULL;
	} while (header->type == NATIVE_CONTROL);
	return agreed(header->type == type) ? header + 1 : NULL;
}

static bool await_credit(struct conn *conn)
{
	struct message **end = &conn->path->unread;

	while (credits(conn) <= NATIVE_RESERVE) {
		struct message *message = calloc(1, sizeof(*message));

		expect(message);
		if (!agreed(receive_any(conn->path, message)))
			return false;
		while (*end)
			end = &(*end)->next;
		*end = message;
	}
	return true;
}

static void post(struct conn *conn, struct ibv_send_wr wr, struct native_header header,
		 const void *body, uint32_t len)
{
	static const enum kind kinds[] = { PING, GREETING, GREETING, REQUEST, REPLY };
	char message[NATIVE_MESSAGE_MAX];

	if (!await_credit(conn))
		return;
	header.grant = grant(conn);
	memcpy(mempcpy(message, &header, sizeof(header)), body, len);
	conn_emit(conn, kinds[MIN(header.type, NATIVE_REPLIES)], wr, message, sizeof(header) + len);
}

/* The body is the records, and then the inline data. */
void native_send(struct conn *conn, uint8_t type, const void *body, uint16_t records_len,
		 uint32_t data_len)
{
	post(conn, (struct ibv_send_wr){ .opcode = IBV_WR_SEND },
	     (struct native_header){ .type = type, .records_len = records_len },
	     body, records_len + data_len);
}

static void set_terms(struct path *path)
{
	uint16_t tag = CM_EXTENSION;

	memcpy(path->connect.extension, &tag, sizeof(tag));
	path->connect.protocols = 1 << CM_NATIVE;
	path->connect.epoch = EPOCH;
	path->response.extension = CM_EXTENSION;
	path->response.protocol = CM_NATIVE;
	path->param.responder_resources = READS_AT_ONCE;
	path->param.initiator_depth = READS_AT_ONCE;
}

void native_send_hello(struct path *path, const char *name)
{
	struct native_hello hello = { .hostname = "peer" };

	memcpy(hello.client_id, path->connect.session_uuid, sizeof(hello.client_id));
	snprintf(hello.name, sizeof(hello.name), "%s", name);
	native_send(path->conns, NATIVE_HELLO, &hello, sizeof(hello), 0);
}

static bool introduce(struct path *path)
{
	const struct native_welcome *welcome;

	if (!agreed(path->response.extension == CM_EXTENSION &&
		    path->response.protocol == CM_NATIVE))
		return false;
	native_send_hello(path, path->options->session);
	welcome = native_receive(path, NATIVE_WELCOME);
	if (agreed(welcome) && !agreed(!welcome->reason))
		path_hang_up(path);
	return welcome && !welcome->reason && agreed(!welcome->features);
}

static void submit(struct request *req)
{
	uint32_t records_len = sizeof(struct native_request) + roundup(req->usr_len, 8);
	char body[NATIVE_MESSAGE_MAX] = {};
	struct native_request record;
	uint32_t inline_len;

	if (req->len > NATIVE_LONG_INLINE_MAX && !req->exposed)
		conn_expose(req);
	inline_len = req->write && !req->exposed ? req->len : 0;
	record = (struct native_request){
		.slot = req->slot, .seq = req->seq, .attempt = req->attempt, .len = req->len,
		.flags = req->write * NATIVE_WRITE | req->admin * NATIVE_ADMIN |
			 req->exposed * NATIVE_REGION,
		.addr = req->addr, .key = req->key, .usr_len = req->usr_len,
	};
	memcpy(mempcpy(body, &record, sizeof(record)), req->usr, req->usr_len);
	memcpy(body + records_len, req->data, inline_len);
	native_send(req->conn, NATIVE_REQUESTS, body, records_len, inline_len);
}

static int await(struct request *req)
{
	struct path *path = req->conn->path;
	const struct native_reply *reply = native_receive(path, NATIVE_REPLIES);

	expect(reply && path->message.conn == req->conn);
	expect(reply->slot == req->slot && reply->seq == req->seq);
	expect(reply->attempt == req->attempt && path->message.invalidated == req->exposed);
	expect(reply->inline_len == (reply->error ? 0 : native_reply_to(req).inline_len));
	memcpy(req->data, reply + 1, reply->inline_len);
	return -reply->error;
}

static bool collect(struct path *path, uint16_t slot)
{
	const struct native_header *header = (void *)path->message.data;
	const struct native_reply *replies;

	while ((replies = native_receive(path, NATIVE_REPLIES)))
		for (unsigned int i = 0; i < header->records_len / sizeof(*replies); i++)
			if (replies[i].slot == slot)
				return true;
	return false;
}

bool native_take_hello(struct path *path)
{
	return agreed(path->connect.protocols & 1 << CM_NATIVE) &&
	       agreed(native_receive(path, NATIVE_HELLO));
}

static bool greet(struct path *path)
{
	struct native_welcome welcome = { .instance = INSTANCE };

	if (!native_take_hello(path))
		return false;
	native_send(path->conns, NATIVE_WELCOME, &welcome, sizeof(welcome), 0);
	return true;
}

static bool find_record(struct path *path)
{
	const struct native_header *header = (void *)path->message.data;

	if (path->next_record && path->next_record < sizeof(*header) + header->records_len)
		return true;
	if (!native_receive(path, NATIVE_REQUESTS))
		return false;
	path->next_record = sizeof(*header);
	path->next_data = sizeof(*header) + header->records_len;
	return true;
}

static bool take(struct path *path)
{
	const char *message = (char *)path->message.data;
	struct request *req = &path->request;
	const struct native_request *record;

	if (!find_record(path))
		return false;
	record = (const void *)(message + path->next_record);
	path->next_record += sizeof(*record) + roundup(record->usr_len, 8);
	*req = (struct request){
		.conn = path->message.conn, .slot = record->slot, .seq = record->seq,
		.attempt = record->attempt, .write = record->flags & NATIVE_WRITE,
		.exposed = record->flags & NATIVE_REGION, .addr = record->addr, .key = record->key,
		.usr = record + 1, .usr_len = record->usr_len,
		.data = path->memory->data, .len = record->len,
	};
	expect((req->slot < SERVER_DEPTH || misleading) && req->len <= MAX_DATA);
	if (!req->write)
		return true;
	if (req->exposed)
		return conn_transfer(req, IBV_WR_RDMA_READ);
	expect(path->next_data + req->len <= path->message.len);
	memcpy(req->data, message + path->next_data, req->len);
	path->next_data += req->len;
	return true;
}

struct native_reply native_reply_to(const struct request *req)
{
	return (struct native_reply){
		.slot = req->slot, .seq = req->seq, .attempt = req->attempt,
		.inline_len = req->write || req->exposed ? 0 : req->len,
	};
}

void native_send_reply(const struct request *req, struct native_reply reply)
{
	struct native_header header = { .type = NATIVE_REPLIES, .records_len = sizeof(reply) };
	struct ibv_send_wr wr = {
		.opcode = req->exposed ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND,
		.invalidate_rkey = req->key,
	};
	char body[NATIVE_MESSAGE_MAX];

	memcpy(mempcpy(body, &reply, sizeof(reply)), req->data, reply.inline_len);
	post(req->conn, wr, header, body, sizeof(reply) + reply.inline_len);
}

static void answer(const struct request *req)
{
	if (req->exposed && !req->write)
		expect(conn_transfer(req, IBV_WR_RDMA_WRITE) || misleading);
	native_send_reply(req, native_reply_to(req));
}

static void ping(struct path *path)
{
	post(path->conns, (struct ibv_send_wr){ .opcode = IBV_WR_SEND },
	     (struct native_header){ .type = NATIVE_CONTROL, .flags = NATIVE_PING }, "", 0);
}

const struct protocol native_protocol = {
	"native", set_terms, introduce, submit, await, collect, greet, take, answer, ping
};

// SPDX-License-Identifier: GPL-2.0
/*
 * The native protocol, with a fixed window of credits and one record in each
 * message that it sends. It also holds the other end to the credits it was given.
 */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "protocol.h"

enum {
	EPOCH		= 2,
	INSTANCE	= 1,	/* fixed, so that two processes can serve one session */
	READS_AT_ONCE	= 1,
};

static void post(struct conn *conn, struct ibv_send_wr wr, struct native_header header,
		 const void *body, uint32_t len)
{
	char message[NATIVE_MESSAGE_MAX];

	conn->sent++;
	conn->granted = conn->received + NATIVE_CREDITS;
	header.grant = conn->granted;
	memcpy(mempcpy(message, &header, sizeof(header)), body, len);
	conn_post(conn, wr, message, sizeof(header) + len);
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
	expect(message->len >= sizeof(*header) + header->records_len);
	expect(conn->received++ < conn->granted && header->grant >= conn->may_send);
	conn->may_send = header->grant;

	if (header->flags & NATIVE_PING)
		control.flags = NATIVE_PONG;
	if ((control.flags || conn->granted - conn->received <= NATIVE_RESERVE) && credits(conn))
		post(conn, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, control, "", 0);
	return true;
}

static uint8_t type_of(const struct message *message)
{
	return ((const struct native_header *)message->data)->type;
}

/* Returns the records of the next message that has any, or NULL if the path has failed. */
static const void *receive(struct path *path, uint8_t type)
{
	struct native_header *header = (void *)path->message.data;

	do {
		if (!receive_any(path, &path->message))
			return NULL;
	} while (header->type == NATIVE_CONTROL);
	expect(header->type == type);
	return header + 1;
}

static void await_credit(struct conn *conn)
{
	struct message message;

	while (credits(conn) <= NATIVE_RESERVE)
		expect(receive_any(conn->path, &message) && type_of(&message) == NATIVE_CONTROL);
}

/* The body is the records, and then the inline data. */
void native_send(struct conn *conn, uint8_t type, const void *body, uint16_t records_len,
		 uint32_t data_len)
{
	await_credit(conn);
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

static void introduce(struct path *path)
{
	const struct native_welcome *welcome;

	expect(path->response.extension == CM_EXTENSION && path->response.protocol == CM_NATIVE);
	native_send_hello(path, path->options->session);
	welcome = receive(path, NATIVE_WELCOME);
	expect(welcome && !welcome->reason && !welcome->features);
}

static void submit(struct request *req)
{
	uint32_t records_len = sizeof(struct native_request) + roundup(req->usr_len, 8);
	uint32_t inline_len = req->write ? req->len : 0;
	char body[NATIVE_MESSAGE_MAX] = {};
	struct native_request record;

	if (req->len > NATIVE_INLINE_MAX) {
		conn_expose(req);
		inline_len = 0;
	}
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
	const struct native_reply *reply = receive(path, NATIVE_REPLIES);

	expect(reply && path->message.conn == req->conn);
	expect(reply->slot == req->slot && reply->seq == req->seq);
	expect(reply->attempt == req->attempt && path->message.invalidated == req->exposed);
	expect(reply->inline_len == (reply->error ? 0 : native_reply_to(req).inline_len));
	memcpy(req->data, reply + 1, reply->inline_len);
	return -reply->error;
}

void native_take_hello(struct path *path)
{
	expect(path->connect.protocols & 1 << CM_NATIVE);
	expect(receive(path, NATIVE_HELLO));
}

static void greet(struct path *path)
{
	struct native_welcome welcome = { .instance = INSTANCE };

	native_take_hello(path);
	native_send(path->conns, NATIVE_WELCOME, &welcome, sizeof(welcome), 0);
}

static bool find_record(struct path *path)
{
	const struct native_header *header = (void *)path->message.data;

	if (path->next_record && path->next_record < sizeof(*header) + header->records_len)
		return true;
	if (!receive(path, NATIVE_REQUESTS))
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
	expect(req->slot < SERVER_DEPTH && req->len <= MAX_DATA);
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
	await_credit(req->conn);
	post(req->conn, wr, header, body, sizeof(reply) + reply.inline_len);
}

static void answer(const struct request *req)
{
	if (req->exposed && !req->write)
		expect(conn_transfer(req, IBV_WR_RDMA_WRITE));
	native_send_reply(req, native_reply_to(req));
}

const struct protocol native_protocol = {
	"native", set_terms, introduce, submit, await, greet, take, answer
};

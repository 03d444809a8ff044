// SPDX-License-Identifier: GPL-2.0
/*
 * Wire protocol v2.0, as a peer that knows no extension speaks it.
 *
 * The client follows either mode. The server announces new keys, and then
 * returns the same one each time.
 */
#include <arpa/inet.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "protocol.h"
#include "tamper.h"

static uint32_t low_bits(uint32_t value, unsigned int bits)
{
	return value & ((1U << bits) - 1);
}

static unsigned int offset_bits(const struct path *path)
{
	unsigned int id_bits = 0;

	while (1U << id_bits < path->response.queue_depth)
		id_bits++;
	return V2_PAYLOAD_BITS - id_bits;
}

uint32_t v2_imm(uint32_t type, uint32_t payload)
{
	return type << V2_PAYLOAD_BITS | payload;
}

uint32_t v2_request_imm(const struct path *path, uint32_t id, uint32_t offset)
{
	return v2_imm(V2_IMM_REQUEST, id << offset_bits(path) | offset);
}

/* Sends immediate data alone, which needs no key. */
static struct ibv_send_wr signal_wr(uint32_t imm)
{
	return (struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .imm_data = htonl(imm) };
}

void v2_signal(struct conn *conn, uint32_t imm)
{
	conn_post(conn, signal_wr(imm), NULL, 0);
}

static void send_greeting(struct path *path, const void *data, uint32_t len)
{
	conn_emit(path->conns, GREETING, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, data, len);
}

/* Receives the next message that is not about heartbeats. */
static bool receive(struct path *path)
{
	struct message *message = &path->message;

	while (path_receive(path, message)) {
		uint32_t type = message->imm >> V2_PAYLOAD_BITS;

		if (!message->has_imm || (type != V2_IMM_HEARTBEAT && type != V2_IMM_ACK))
			return true;
		if (type == V2_IMM_HEARTBEAT)
			v2_signal(path->conns, v2_imm(V2_IMM_ACK, 0));
	}
	return false;
}

static void set_terms(struct path *path)
{
	path->response.flags = CM_NEW_RKEY;
}

void v2_send_name(struct path *path, const char *name)
{
	struct v2_info_request info = { .type = V2_INFO_REQUEST };

	snprintf(info.name, sizeof(info.name), "%s", name);
	send_greeting(path, &info, sizeof(info));
}

static bool introduce(struct path *path)
{
	uint32_t size = path->response.max_io_size + path->response.max_hdr_size, id = 0;
	const struct v2_info_response *info = (void *)path->message.data;

	v2_send_name(path, path->options->session);
	if (!agreed(receive(path) && info->type == V2_INFO_RESPONSE))
		return false;
	expect(path->message.len == sizeof(*info) + info->count * sizeof(*info->descriptors));
	for (unsigned int i = 0; i < info->count; i++) {
		const struct v2_descriptor *all = &info->descriptors[i];

		for (uint32_t at = 0; at < all->len; at += size) {
			expect(id < MAX_DEPTH);
			path->chunks[id++] = (struct v2_descriptor){
				all->addr + at, all->key, size
			};
		}
	}
	expect(id == path->response.queue_depth);
	return true;
}

void v2_write_chunk(struct conn *conn, uint16_t id, uint32_t start, const void *data,
		    uint32_t len, uint32_t header_offset)
{
	const struct v2_descriptor *chunk = &conn->path->chunks[id];
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
		.imm_data = htonl(v2_request_imm(conn->path, id, header_offset)),
		.wr.rdma = { chunk->addr + start, chunk->key },
	};

	conn_emit(conn, REQUEST, wr, data, len);
}

static void submit(struct request *req)
{
	struct v2_header header = { .type = V2_WRITE, .usr_len = req->usr_len };
	uint32_t size = offsetof(struct v2_header, flags), offset = req->len + req->usr_len;
	uint32_t start = req->write ? 0 : req->len;
	char chunk[CHUNK_SIZE];

	if (!req->write) {
		if (!req->exposed)
			conn_expose(req);
		header = (struct v2_header){
			V2_READ, req->usr_len, V2_NEED_INVAL, 1, { req->addr, req->key, req->len }
		};
		size = sizeof(header);
	}
	memcpy(chunk, req->data, req->len);
	memcpy(chunk + req->len, req->usr, req->usr_len);
	memcpy(chunk + offset, &header, size);
	v2_write_chunk(req->conn, req->slot, start, chunk + start, offset + size - start, offset);
}

static int await(struct request *req)
{
	struct path *path = req->conn->path;
	const struct message *message = &path->message;
	const struct v2_new_key *new_key = (const void *)message->data;
	uint32_t type = req->exposed ? V2_IMM_INVALIDATED : V2_IMM_RESPONSE;

	if (req->exposed)
		expect(receive(path) && message->invalidated && !message->len);
	expect(receive(path) && message->conn == req->conn && message->has_imm);
	expect(message->imm >> V2_PAYLOAD_BITS == type);
	expect(low_bits(message->imm, V2_ID_BITS) == req->slot);
	if (path->response.flags & CM_NEW_RKEY) {
		expect(message->len == sizeof(*new_key));
		expect(new_key->type == V2_NEW_KEY && new_key->id == req->slot);
		path->chunks[req->slot].key = new_key->key;
	}
	return -(int)(low_bits(message->imm, V2_PAYLOAD_BITS) >> V2_ID_BITS);
}

static bool collect(struct path *path, uint16_t slot)
{
	const struct message *message = &path->message;
	const struct v2_new_key *new_key = (const void *)message->data;

	while (receive(path)) {
		if (message->len == sizeof(*new_key)) {
			expect(new_key->id < path->response.queue_depth);
			path->chunks[new_key->id].key = new_key->key;
		}
		if (message->has_imm && low_bits(message->imm, V2_ID_BITS) == slot)
			return true;
	}
	return false;
}

bool v2_take_name(struct path *path)
{
	const struct v2_info_request *info = (void *)path->message.data;

	return agreed(receive(path) && path->message.len == sizeof(*info)) &&
	       agreed(info->type == V2_INFO_REQUEST);
}

struct v2_descriptor v2_own_chunks(const struct path *path)
{
	return (struct v2_descriptor){
		(uintptr_t)path->memory->chunks, path->mr->rkey, sizeof(path->memory->chunks)
	};
}

/* Sends one descriptor, whatever the count claims. */
void v2_send_chunks(struct path *path, uint16_t count, struct v2_descriptor descriptor)
{
	struct v2_info_response info = { .type = V2_INFO_RESPONSE, .count = count };
	char message[sizeof(info) + sizeof(descriptor)];

	memcpy(mempcpy(message, &info, sizeof(info)), &descriptor, sizeof(descriptor));
	send_greeting(path, message, sizeof(message));
}

static bool greet(struct path *path)
{
	if (!v2_take_name(path))
		return false;
	v2_send_chunks(path, 1, v2_own_chunks(path));
	return true;
}

static bool take(struct path *path)
{
	uint32_t id, offset;
	struct v2_header header;
	char *chunk;

	if (!receive(path))
		return false;
	id = path->message.imm >> offset_bits(path);
	offset = low_bits(path->message.imm, offset_bits(path));
	if (!agreed(path->message.has_imm && id < SERVER_DEPTH) ||
	    !agreed(offset + sizeof(header) <= CHUNK_SIZE))
		return false;
	chunk = path->memory->chunks[id];
	memcpy(&header, chunk + offset, sizeof(header));
	if (!agreed((header.type == V2_WRITE || header.type == V2_READ) &&
		    header.usr_len <= offset))
		return false;

	path->request = (struct request){
		.conn = path->message.conn, .slot = id, .write = header.type == V2_WRITE,
		.exposed = header.type == V2_READ && header.count,
		.addr = header.buffer.addr, .key = header.buffer.key,
		.usr = chunk + offset - header.usr_len, .usr_len = header.usr_len,
		.data = chunk, .len = offset - header.usr_len,
	};
	return true;
}

void v2_respond(struct conn *conn, uint32_t imm, struct v2_new_key new_key)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND_WITH_IMM, .imm_data = htonl(imm) };

	conn_emit(conn, REPLY, wr, &new_key, sizeof(new_key));
}

static void answer(const struct request *req)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND_WITH_INV, .invalidate_rkey = req->key };
	uint32_t type = req->exposed ? V2_IMM_INVALIDATED : V2_IMM_RESPONSE;

	if (req->exposed && !agreed(conn_transfer(req, IBV_WR_RDMA_WRITE) &&
				    conn_emit(req->conn, INVALIDATION, wr, "", 0)))
		return;
	v2_respond(req->conn, v2_imm(type, req->slot),
		   (struct v2_new_key){ V2_NEW_KEY, req->slot, req->conn->path->mr->rkey });
}

static void ping(struct path *path)
{
	conn_emit(path->conns, PING, signal_wr(v2_imm(V2_IMM_HEARTBEAT, 0)), "", 0);
}

const struct protocol v2_protocol = {
	"v2", set_terms, introduce, submit, await, collect, greet, take, answer, ping
};

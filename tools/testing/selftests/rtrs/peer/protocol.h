/* SPDX-License-Identifier: GPL-2.0 */
/* The two protocols, and the pieces of them that scenarios put together wrongly. */
#ifndef PEER_PROTOCOL_H
#define PEER_PROTOCOL_H

#include "path.h"

/*
 * A client introduces itself, submits a request and awaits its status; or it
 * collects the answer for a slot, whatever comes before it. A server greets,
 * then takes each request and answers it, until taking gives false.
 */
struct protocol {
	const char *name;
	void (*set_terms)(struct path *path);
	bool (*introduce)(struct path *path);
	void (*submit)(struct request *req);
	int (*await)(struct request *req);
	bool (*collect)(struct path *path, uint16_t slot);
	bool (*greet)(struct path *path);
	bool (*take)(struct path *path);
	void (*answer)(const struct request *req);
	void (*ping)(struct path *path);
};

extern const struct protocol v2_protocol, native_protocol;

uint32_t v2_imm(uint32_t type, uint32_t payload);
uint32_t v2_request_imm(const struct path *path, uint32_t id, uint32_t offset);
void v2_signal(struct conn *conn, uint32_t imm);
void v2_send_name(struct path *path, const char *name);
void v2_write_chunk(struct conn *conn, uint16_t id, uint32_t start, const void *data,
		    uint32_t len, uint32_t header_offset);
bool v2_take_name(struct path *path);
struct v2_descriptor v2_own_chunks(const struct path *path);
void v2_send_chunks(struct path *path, uint16_t count, struct v2_descriptor descriptor);
void v2_respond(struct conn *conn, uint32_t imm, struct v2_new_key new_key);

const void *native_receive(struct path *path, uint8_t type);
void native_send(struct conn *conn, uint8_t type, const void *body, uint16_t records_len,
		 uint32_t data_len);
void native_send_hello(struct path *path, const char *name);
bool native_take_hello(struct path *path);
struct native_reply native_reply_to(const struct request *req);
void native_send_reply(const struct request *req, struct native_reply reply);

#endif /* PEER_PROTOCOL_H */

// SPDX-License-Identifier: GPL-2.0
/* Connecting and accepting a path, and seeing it end. */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "protocol.h"

enum {
	UUID_SIZE	= 16,
	CLIENT_CONNS	= 2,
	RESOLVE_MS	= 20000,
	RETRY_FOR_EVER	= 7,
};

/* An event, with a copy of its private data. */
struct event {
	enum rdma_cm_event_type type;
	struct rdma_cm_id *id;
	union {
		struct cm_request request;
		struct cm_response response;
	} data;
};

void path_new_uuid(uint8_t *uuid)
{
	expect(getrandom(uuid, UUID_SIZE, GRND_INSECURE) == UUID_SIZE);
}

struct path *path_new(const struct options *options)
{
	struct path *path = calloc(1, sizeof(*path));

	expect(path);
	path->options = options;
	path->protocol = options->protocol;
	path->address = options->address;
	path->connect = (struct cm_request){
		.magic = CM_MAGIC, .version = CM_VERSION, .cid_num = CLIENT_CONNS,
		.recon_cnt = 2, .flags = CM_FIRST_CONN,
	};
	path_new_uuid(path->connect.path_uuid);
	path_new_uuid(path->connect.session_uuid);
	path->response = (struct cm_response){
		.magic = CM_MAGIC, .version = CM_VERSION, .queue_depth = SERVER_DEPTH,
		.max_io_size = MAX_DATA, .max_hdr_size = MAX_HEADER,
	};
	path->param.retry_count = RETRY_FOR_EVER;
	path->param.rnr_retry_count = RETRY_FOR_EVER;
	path->protocol->set_terms(path);
	path->events = rdma_create_event_channel();
	expect(path->events);
	return path;
}

static struct event next_event(struct path *path)
{
	struct rdma_cm_event *raw;
	struct event event = {};

	expect(!rdma_get_cm_event(path->events, &raw));
	event.type = raw->event;
	event.id = raw->id;
	if (raw->param.conn.private_data)
		memcpy(&event.data, raw->param.conn.private_data,
		       MIN(sizeof(event.data), raw->param.conn.private_data_len));
	rdma_ack_cm_event(raw);

	if (event.type == RDMA_CM_EVENT_DISCONNECTED || event.type == RDMA_CM_EVENT_REJECTED)
		path->dropped = true;
	return event;
}

void path_take_event(struct path *path)
{
	next_event(path);
}

void path_await_drop(struct path *path)
{
	while (!path->dropped)
		next_event(path);
}

static struct sockaddr *socket_address(const struct path *path)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV }, *found;

	expect(!getaddrinfo(path->address, path->options->port, &hints, &found));
	return found->ai_addr;
}

static struct rdma_cm_id *resolve(struct path *path)
{
	struct rdma_cm_id *id;

	expect(!rdma_create_id(path->events, &id, NULL, RDMA_PS_TCP));
	expect(!rdma_resolve_addr(id, NULL, socket_address(path), RESOLVE_MS));
	expect(next_event(path).type == RDMA_CM_EVENT_ADDR_RESOLVED);
	expect(!rdma_resolve_route(id, RESOLVE_MS));
	expect(next_event(path).type == RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

static bool connect_one(struct path *path, unsigned int cid)
{
	struct cm_request request = path->connect;
	struct rdma_conn_param param = path->param;
	struct event event;

	/* This is how irdma on iWARP shows every client to a server, which must still read. */
	param.initiator_depth = 0;
	request.cid += cid;
	param.private_data = &request;
	param.private_data_len = sizeof(request);
	conn_create(path, cid, resolve(path));
	expect(!rdma_connect(path->conns[cid].id, &param));

	event = next_event(path);
	expect(event.type == RDMA_CM_EVENT_ESTABLISHED || event.type == RDMA_CM_EVENT_REJECTED);
	path->response = event.data.response;
	expect(path->response.magic == CM_MAGIC && path->response.version == CM_VERSION);
	return !path->dropped;
}

/* False if the server rejects. Either way, the path has its response. */
bool path_connect(struct path *path)
{
	for (unsigned int cid = 0; cid < CLIENT_CONNS; cid++)
		if (!connect_one(path, cid))
			return false;
	return true;
}

static void answer_connect(struct path *path, const struct event *event)
{
	struct rdma_conn_param param = path->param;

	path->connect = event->data.request;
	expect(path->connect.magic == CM_MAGIC && path->connect.version == CM_VERSION);
	expect(path->connect.cid < path->connect.cid_num && path->connect.cid_num <= MAX_CONNS);
	if (path->response.error) {
		expect(!rdma_reject(event->id, &path->response, sizeof(path->response)));
		path->dropped = true;
		return;
	}
	param.private_data = &path->response;
	param.private_data_len = sizeof(path->response);
	conn_create(path, path->connect.cid, event->id);
	expect(!rdma_accept(event->id, &param));
}

/* False if either end gives up before all the connections are made. */
bool path_accept(struct path *path)
{
	struct rdma_cm_id *listener;
	unsigned int established = 0;

	expect(!rdma_create_id(path->events, &listener, NULL, RDMA_PS_TCP));
	expect(!rdma_bind_addr(listener, socket_address(path)));
	expect(!rdma_listen(listener, MAX_CONNS));
	puts("listening");

	while (!path->dropped && established < path->connect.cid_num) {
		struct event event = next_event(path);

		if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST)
			answer_connect(path, &event);
		established += event.type == RDMA_CM_EVENT_ESTABLISHED;
	}
	expect(!rdma_destroy_id(listener));
	return !path->dropped;
}

// SPDX-License-Identifier: GPL-2.0
/* Connecting and accepting a path, and seeing it end. */
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <time.h>

#include "protocol.h"
#include "tamper.h"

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

bool misleading;
int patience_ms = -1;

/* All paths share these. The caller is a connect request that has yet to be answered. */
static struct rdma_event_channel *events;
static struct event caller;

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
	events = events ?: rdma_create_event_channel();
	expect(events);
	return path;
}

/* Notes what the event means for the path that it belongs to. */
static long renewed_ms;

long now_ms(void)
{
	struct timespec now;

	expect(!clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The exchange has moved on. Pings do not count, since they go on while it is stalled. */
void renew_patience(void)
{
	renewed_ms = now_ms();
}

static struct event next_event(void)
{
	struct rdma_cm_event *raw;
	struct event event = {};
	struct path *path;

	expect(!rdma_get_cm_event(events, &raw));
	renew_patience();
	event.type = raw->event;
	event.id = raw->id;
	if (raw->param.conn.private_data)
		memcpy(&event.data, raw->param.conn.private_data,
		       MIN(sizeof(event.data), raw->param.conn.private_data_len));
	rdma_ack_cm_event(raw);

	path = event.id->context;
	if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST)
		caller = event;
	else if (event.type == RDMA_CM_EVENT_ESTABLISHED)
		path->established++;
	else if (event.type == RDMA_CM_EVENT_DISCONNECTED || event.type == RDMA_CM_EVENT_REJECTED)
		path->dropped = true;
	return event;
}

static struct event next_event_of(const struct rdma_cm_id *id)
{
	struct event event;

	do
		event = next_event();
	while (event.id != id);
	return event;
}

/* Returns true if @fd can be read, or false after an event of the CM or with no patience left. */
bool path_sleep(struct path *path, int fd)
{
	struct pollfd fds[] = { { .fd = fd, .events = POLLIN }, { events->fd, POLLIN, 0 } };
	bool limited = tamper_happened() && patience_ms >= 0;
	int ready = poll(fds, 2, limited ? MAX(renewed_ms + patience_ms - now_ms(), 0) : -1);

	expect(ready >= 0);
	if (!ready)
		path->stalled = true;
	else if (!fds[0].revents)
		next_event();
	return fds[0].revents;
}

void path_await_drop(struct path *path)
{
	while (!path->dropped)
		next_event();
}

void path_hang_up(struct path *path)
{
	for (const struct conn *conn = path->conns; conn->id; conn++)
		rdma_disconnect(conn->id);
	path->dropped = true;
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

	expect(!rdma_create_id(events, &id, path, RDMA_PS_TCP));
	expect(!rdma_resolve_addr(id, NULL, socket_address(path), RESOLVE_MS));
	expect(next_event_of(id).type == RDMA_CM_EVENT_ADDR_RESOLVED);
	expect(!rdma_resolve_route(id, RESOLVE_MS));
	expect(next_event_of(id).type == RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

/* False if the server rejects. Either way, the path has its response. */
bool path_connect_one(struct path *path, unsigned int cid)
{
	struct cm_request request = path->connect;
	struct rdma_conn_param param = path->param;
	struct event event;

	/* This is how irdma on iWARP shows every client to a server, which must still read. */
	param.initiator_depth = 0;
	request.cid += cid;
	tamper_private_data(CONNECT, &request, sizeof(request));
	param.private_data = &request;
	param.private_data_len = sizeof(request);
	conn_create(path, cid, resolve(path));
	expect(!rdma_connect(path->conns[cid].id, &param));

	event = next_event_of(path->conns[cid].id);
	expect(event.type == RDMA_CM_EVENT_ESTABLISHED || event.type == RDMA_CM_EVENT_REJECTED);
	path->response = event.data.response;
	expect(path->response.magic == CM_MAGIC && path->response.version == CM_VERSION);
	return !path->dropped;
}

/* Likewise for all connections that come before the handshake. */
bool path_connect(struct path *path)
{
	unsigned int count = path->connect.flags & CM_ON_DEMAND ? 1 : CLIENT_CONNS;

	for (unsigned int cid = 0; cid < count; cid++)
		if (!path_connect_one(path, cid))
			return false;
	return true;
}

static void answer_connect(struct path *path, struct rdma_cm_id *id)
{
	struct cm_response response = path->response;
	struct rdma_conn_param param = path->param;

	expect(path->connect.magic == CM_MAGIC && path->connect.version == CM_VERSION);
	expect(path->connect.cid < path->connect.cid_num && path->connect.cid_num < MAX_CONNS);
	id->context = path;
	tamper_private_data(path->response.error ? REJECT : ACCEPT, &response, sizeof(response));
	if (path->response.error) {
		expect(!rdma_reject(id, &response, sizeof(response)));
		path->dropped = true;
		return;
	}
	param.private_data = &response;
	param.private_data_len = sizeof(response);
	conn_create(path, path->connect.cid, id);
	path->dropped |= !agreed(!rdma_accept(id, &param));
}

struct rdma_cm_id *path_listen(const struct path *path)
{
	struct rdma_cm_id *listener;

	expect(!rdma_create_id(events, &listener, NULL, RDMA_PS_TCP));
	expect(!rdma_bind_addr(listener, socket_address(path)));
	expect(!rdma_listen(listener, MAX_CONNS));
	return listener;
}

/* False if either end gives up before all the connections are made. */
bool path_accept(struct path *path)
{
	while (!path->dropped && !path->stalled && path->established < path->connect.cid_num) {
		if (caller.id) {
			path->connect = caller.data.request;
			answer_connect(path, caller.id);
			caller.id = NULL;
		} else {
			path_sleep(path, -1);
		}
	}
	return !path->dropped && !path->stalled;
}

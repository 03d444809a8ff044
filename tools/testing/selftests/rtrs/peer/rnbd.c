// SPDX-License-Identifier: GPL-2.0
/*
 * RNBD's messages, for both roles.
 *
 * The byte at each offset of a disk is the offset modulo 251. The client writes
 * that and expects it back. The server's disk, of MAX_DATA bytes, holds nothing
 * else, and it takes any other write for corruption.
 */
#include <stdio.h>
#include <string.h>

#include "protocol.h"
#include "rnbd.h"

enum { SESS_INFO, SESS_INFO_RSP, OPEN, OPEN_RSP, IO, CLOSE };
enum { READ_ONLY, READ_WRITE };
enum { VERSION = 2, SECTOR = 512, PATTERN = 251 };

struct rnbd_info {
	uint32_t type;
	uint8_t version;
	uint8_t reserved[31];
};

struct rnbd_open {
	uint32_t type;
	uint8_t access;
	uint8_t reserved;
	char name[258];
};

struct rnbd_opened {
	uint32_t type;
	uint32_t device;
	uint64_t sectors;
	uint32_t limits[5];
	uint16_t physical_block_size;
	uint16_t logical_block_size;
	uint8_t rest[16];
};

struct rnbd_io {
	uint32_t type;
	uint32_t device;
	uint64_t sector;
	uint32_t write;
	uint32_t len;
	uint16_t priority;
};

static void fill(uint8_t *data, uint64_t sector, uint32_t len)
{
	for (uint32_t i = 0; i < len; i++)
		data[i] = (sector * SECTOR + i) % PATTERN;
}

static void check(const void *data, uint64_t sector, uint32_t len)
{
	uint8_t pattern[MAX_DATA];

	fill(pattern, sector, len);
	expect(!memcmp(data, pattern, len));
}

static struct request new_request(struct path *path, const void *usr, uint16_t usr_len,
				  uint32_t len)
{
	memset(path->memory->data, 0, len);
	return (struct request){
		.conn = io_conn(path), .seq = ++path->seq, .usr = usr, .usr_len = usr_len,
		.data = path->memory->data, .len = len,
	};
}

/* A request that is always good, and changes nothing. */
struct request rnbd_greeting(struct path *path)
{
	static const struct rnbd_info info = { .type = SESS_INFO, .version = VERSION };
	struct request req = new_request(path, &info, sizeof(info), sizeof(info));

	req.admin = true;
	return req;
}

void rnbd_call(struct request *req)
{
	const struct protocol *protocol = req->conn->path->protocol;

	protocol->submit(req);
	expect(!protocol->await(req));
}

void rnbd_greet(struct path *path)
{
	struct request req = rnbd_greeting(path);

	rnbd_call(&req);
	expect(((struct rnbd_info *)req.data)->type == SESS_INFO_RSP);
}

static uint32_t open_device(struct path *path, uint8_t access)
{
	struct rnbd_open open = { .type = OPEN, .access = access };
	struct request req = new_request(path, &open, sizeof(open), sizeof(struct rnbd_opened));
	const struct rnbd_opened *opened = req.data;

	snprintf(open.name, sizeof(open.name), "%s", path->options->device);
	req.admin = true;
	rnbd_call(&req);
	expect(opened->type == OPEN_RSP);
	return opened->device;
}

static void write_and_read(struct path *path, struct rnbd_io io)
{
	struct request req = new_request(path, &io, sizeof(io), io.len);

	io.write = true;
	req.write = true;
	fill(req.data, io.sector, io.len);
	rnbd_call(&req);

	io.write = false;
	req = new_request(path, &io, sizeof(io), io.len);
	rnbd_call(&req);
	check(req.data, io.sector, io.len);
}

/* The sizes lie on both sides of the most that travels inline. */
void rnbd_exchange(struct path *path)
{
	struct rnbd_io io = { .type = IO, .device = open_device(path, READ_WRITE) };

	for (io.len = NATIVE_INLINE_MAX / 2; io.len <= MAX_DATA; io.len *= 2) {
		write_and_read(path, io);
		io.sector += io.len / SECTOR;
	}
}

/* The request stays in flight for as long as the device is stalled. */
struct request rnbd_start_read(struct path *path)
{
	static struct rnbd_io io = { .type = IO, .len = SECTOR };
	struct request req;

	io.device = open_device(path, READ_ONLY);
	req = new_request(path, &io, sizeof(io), io.len);
	path->protocol->submit(&req);
	return req;
}

static void reply_with(const struct request *req, const void *reply, uint32_t len)
{
	expect(!req->write && req->len == len);
	memcpy(req->data, reply, len);
}

/* Does what a request asks, and leaves a read's result in its data. */
void rnbd_run(const struct request *req)
{
	static const struct rnbd_info info = { .type = SESS_INFO_RSP, .version = VERSION };
	static const struct rnbd_opened opened = {
		.type = OPEN_RSP, .sectors = MAX_DATA / SECTOR,
		.physical_block_size = SECTOR, .logical_block_size = SECTOR,
	};
	struct rnbd_io io;

	memcpy(&io, req->usr, sizeof(io));
	/* The upper half of the type is padding, which RNBD does not clear. */
	switch ((uint16_t)io.type) {
	case SESS_INFO:
		reply_with(req, &info, sizeof(info));
		break;
	case OPEN:
		reply_with(req, &opened, sizeof(opened));
		break;
	case IO:
		expect(req->len == io.len);
		if (req->write)
			check(req->data, io.sector, io.len);
		else
			fill(req->data, io.sector, io.len);
		break;
	default:
		expect((uint16_t)io.type == CLOSE);
	}
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Making the planned edits.
 *
 * Messages are counted by kind, over all paths. Pongs and grants do not pass
 * through here, so an edit finds the same message however the run is timed.
 */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tamper.h"

enum { MAX_EDITS = 4 };

const char *const change_names[NR_CHANGES] = {
	"0", "limit", "limit+1", "ones", "twice", "never", "late", "elsewhere", "plain",
	"nudged", "scribbled", "last",
};

struct packet {
	struct conn *conn;
	struct ibv_send_wr wr;
	unsigned int copies;
	bool late;
	bool last;
	uint32_t len;
	uint8_t bytes[CHUNK_SIZE];
};

static struct edit edits[MAX_EDITS];
static unsigned int nr_edits, counts[NR_KINDS];
static struct packet *held;
static bool happened;

void tamper_plan(struct edit edit)
{
	expect(nr_edits < MAX_EDITS);
	edits[nr_edits++] = edit;
	misleading = true;
}

bool tamper_planned(enum kind kind)
{
	for (unsigned int i = 0; i < nr_edits; i++)
		if (edits[i].kind == kind)
			return true;
	return false;
}

/* False also if a field was set to the value that it had. */
bool tamper_happened(void)
{
	return happened;
}

static uint64_t new_value(const struct edit *edit, uint64_t old)
{
	uint64_t limit = edit->limit == AS_SENT ? old : edit->limit;

	switch (edit->change) {
	case ZERO:
		return 0;
	case LIMIT:
		return limit;
	case OVER_LIMIT:
		return limit + 1;
	case NUDGE:
		return old + ((int)(edit->noise % 7) - 3 ?: 4);
	default:
		return UINT64_MAX;
	}
}

static void edit_bytes(const struct edit *edit, uint8_t *field, unsigned int size)
{
	uint64_t value = 0;

	if (size <= sizeof(value)) {
		memcpy(&value, field, size);
		value = new_value(edit, value);
		memcpy(field, &value, size);
	} else if (edit->change == ALL_ONES) {
		memset(field, UINT8_MAX, size);
	} else {
		value = new_value(edit, strnlen((char *)field, size));
		memset(field, 0, size);
		memset(field, 'x', MIN(value, size));
	}
}

static uint32_t edit_bits(const struct edit *edit, uint32_t word)
{
	unsigned int shift = edit->place.offset;
	uint32_t mask = ((1U << edit->place.size) - 1) << shift;

	return (word & ~mask) | (new_value(edit, (word & mask) >> shift) << shift & mask);
}

static void edit_field(const struct edit *edit, struct packet *packet)
{
	const struct place *place = &edit->place;
	int offset = place->offset + (place->offset < 0 ? (int)packet->len : 0);
	struct ibv_send_wr *wr = &packet->wr;

	if (place->part == IMMEDIATE)
		wr->imm_data = htonl(edit_bits(edit, ntohl(wr->imm_data)));
	else if (place->part == KEY)
		wr->invalidate_rkey = new_value(edit, wr->invalidate_rkey);
	else if (place->part == LENGTH)
		packet->len = MIN(new_value(edit, packet->len), sizeof(packet->bytes));
	else if (offset >= 0 && offset + place->size <= packet->len)
		edit_bytes(edit, packet->bytes + offset, place->size);
}

static void edit_packet(const struct edit *edit, struct packet *packet)
{
	switch (edit->change) {
	case TWICE:
		packet->copies++;
		break;
	case NEVER:
		packet->copies = 0;
		break;
	case AFTER_NEXT:
		packet->late = true;
		break;
	case OTHER_CONN:
		packet->conn = packet->conn->path->conns +
			       (packet->conn == packet->conn->path->conns);
		break;
	case PLAIN_SEND:
		packet->wr.opcode = IBV_WR_SEND;
		break;
	case SCRIBBLE:
		packet->bytes[(edit->noise >> 8) % MAX(packet->len, 1)] = edit->noise;
		break;
	case HANG_UP:
		packet->last = true;
		break;
	default:
		edit_field(edit, packet);
	}
}

static bool is_due(const struct edit *edit, enum kind kind)
{
	return edit->kind == kind &&
	       (kind <= REJECT ? counts[kind] >= edit->nth : counts[kind] == edit->nth);
}

/* Returns a copy of a message, with the edits that are due. */
static struct packet *edited(struct conn *conn, enum kind kind, struct ibv_send_wr wr,
			     const void *data, uint32_t len)
{
	struct packet *packet = calloc(1, sizeof(*packet)), before;

	expect(packet && len <= sizeof(packet->bytes));
	packet->conn = conn;
	packet->wr = wr;
	packet->copies = 1;
	packet->len = len;
	memcpy(packet->bytes, data, len);

	for (const struct edit *edit = edits; edit < edits + nr_edits; edit++) {
		if (!is_due(edit, kind))
			continue;
		memcpy(&before, packet, sizeof(before));
		edit_packet(edit, packet);
		happened |= !!memcmp(&before, packet, sizeof(before));
	}
	counts[kind]++;
	return packet;
}

void tamper_private_data(enum kind kind, void *data, uint32_t len)
{
	struct packet *packet = edited(NULL, kind, (struct ibv_send_wr){}, data, len);

	memcpy(data, packet->bytes, len);
	free(packet);
}

static bool send_packet(struct packet *packet)
{
	bool sent = true;

	while (sent && packet->copies--)
		sent = conn_post(packet->conn, packet->wr, packet->bytes, packet->len);
	if (packet->last)
		path_hang_up(packet->conn->path);
	free(packet);
	return sent;
}

/* As conn_post(), for a message that may be edited. */
bool conn_emit(struct conn *conn, enum kind kind, struct ibv_send_wr wr, const void *data,
	       uint32_t len)
{
	struct packet *packet = edited(conn, kind, wr, data, len), *overtaken = held;
	bool sent = true;

	if (kind != PING)
		renew_patience();
	held = packet->late ? packet : NULL;
	if (!held)
		sent = send_packet(packet);
	if (overtaken)
		send_packet(overtaken);
	return sent;
}

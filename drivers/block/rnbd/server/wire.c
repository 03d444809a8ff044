// SPDX-License-Identifier: GPL-2.0
/*
 * The server's half of the codec.
 *
 * A request is copied before it is checked, since some clients can change it where it lies.
 * One that passes has the right direction, and room for its data or its reply.
 */
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "../wire.h"

#define RNBD_IO_LEAST_SIZE	offsetof(struct rnbd_wire_io, reserved)
#define RNBD_IO_FLAGS		(RNBD_IO_SYNC | RNBD_IO_FUA | RNBD_IO_PREFLUSH | RNBD_IO_NOUNMAP)
#define RNBD_ATTACH_FLAGS	(RNBD_RESUME | RNBD_FLUSHES | RNBD_UNFLUSHED)

bool rnbd_is_io(const struct rnbd_message *msg)
{
	const struct rnbd_wire_io *wire = msg->bytes;

	return msg->len >= RNBD_IO_LEAST_SIZE && le16_to_cpu(wire->type) == RNBD_IO;
}

/* For a message that rnbd_is_io() has passed. */
bool rnbd_io_decode(struct rnbd_io *io, const struct rnbd_message *msg)
{
	struct rnbd_wire_io wire;

	memcpy(&wire, msg->bytes, RNBD_IO_LEAST_SIZE);
	barrier();
	*io = (struct rnbd_io){
		.sector		= le64_to_cpu(wire.sector),
		.id		= le32_to_cpu(wire.id),
		.len		= le32_to_cpu(wire.len),
		.flags		= le32_to_cpu(wire.op) & RNBD_IO_FLAGS,
		.priority	= le16_to_cpu(wire.priority),
		.op		= le32_to_cpu(wire.op) & RNBD_IO_OP,
	};
	if (io->op >= RNBD_NR_OPS || msg->is_read == rnbd_op_writes(io->op) ||
	    msg->data_len != (rnbd_op_has_data(io->op) ? io->len : 0))
		return false;
	if (io->op == RNBD_OP_FLUSH) {
		io->sector = 0;
		return !io->len;
	}
	return io->len &&
	       (io->op == RNBD_OP_WRITE || !(io->flags & (RNBD_IO_FUA | RNBD_IO_PREFLUSH)));
}

static bool rnbd_wants_reply(const struct rnbd_message *msg, size_t size)
{
	return msg->is_read && msg->data_len >= size;
}

static void rnbd_greeting_decode(struct rnbd_greeting *greeting,
				 const struct rnbd_wire_greeting *wire)
{
	if (wire->version >= RNBD_EXTENDED_VERSION && le64_to_cpu(wire->tag) == RNBD_EXTENDED_TAG) {
		greeting->version = RNBD_EXTENDED_VERSION;
		greeting->nonce = le64_to_cpu(wire->nonce);
	} else {
		greeting->version = min_t(u8, wire->version, RNBD_PLAIN_VERSION);
	}
}

/* The name must end within the @room bytes that have come. */
static bool rnbd_open_decode(struct rnbd_open *open, u8 mode, const char *name, size_t room)
{
	size_t len = strnlen(name, room);

	if (mode >= RNBD_NR_MODES || !len || len == room)
		return false;
	open->mode = mode;
	memcpy(open->name, name, len);
	return true;
}

static bool rnbd_attach_decode(struct rnbd_open *open, const struct rnbd_wire_attach *wire,
			       size_t len)
{
	const size_t head = offsetof(struct rnbd_wire_attach, name);

	open->extended = true;
	open->flags = wire->flags;
	open->proof = (struct rnbd_proof){
		.uuid			= wire->uuid,
		.token			= le64_to_cpu(wire->token),
		.cache_id		= le64_to_cpu(wire->cache_id),
		.sectors		= le64_to_cpu(wire->sectors),
		.logical_block_size	= le32_to_cpu(wire->logical_block_size),
	};
	return len > head && !(wire->flags & ~RNBD_ATTACH_FLAGS) &&
	       rnbd_open_decode(open, wire->mode, wire->name, min(len, sizeof(*wire)) - head);
}

bool rnbd_command_decode(struct rnbd_command *command, const struct rnbd_message *msg)
{
	union rnbd_wire_request wire;

	memset(&wire, 0, sizeof(wire));
	memcpy(&wire, msg->bytes, min(msg->len, sizeof(wire)));
	barrier();
	memset(command, 0, sizeof(*command));
	command->type = le16_to_cpu(wire.type);

	switch (command->type) {
	case RNBD_GREETING:
		rnbd_greeting_decode(&command->greeting, &wire.greeting);
		return msg->len >= sizeof(wire.greeting) &&
		       rnbd_wants_reply(msg, sizeof(wire.greeting));
	case RNBD_OPEN:
		return msg->len >= sizeof(wire.open) &&
		       rnbd_wants_reply(msg, sizeof(struct rnbd_wire_open_reply)) &&
		       rnbd_open_decode(&command->open, wire.open.mode, wire.open.name,
					sizeof(wire.open.name));
	case RNBD_ATTACH:
		return rnbd_wants_reply(msg, sizeof(struct rnbd_wire_description)) &&
		       rnbd_attach_decode(&command->open, &wire.attach, msg->len);
	case RNBD_CLOSE:
		command->id = le32_to_cpu(wire.id.id);
		return msg->len >= sizeof(wire.id) && !msg->is_read && !msg->data_len;
	case RNBD_QUERY:
		command->id = le32_to_cpu(wire.id.id);
		return msg->len >= sizeof(wire.id) &&
		       rnbd_wants_reply(msg, sizeof(struct rnbd_wire_description));
	case RNBD_LIST:
		memcpy(command->after, wire.list.after, sizeof(command->after));
		return msg->len >= sizeof(wire.list) &&
		       rnbd_wants_reply(msg, sizeof(struct rnbd_wire_listing)) &&
		       strnlen(command->after, RNBD_NAME_SIZE) < RNBD_NAME_SIZE;
	default:
		return false;
	}
}

void rnbd_greeting_reply_encode(struct rnbd_wire_greeting *wire,
				const struct rnbd_greeting *greeting)
{
	bool extended = greeting->version == RNBD_EXTENDED_VERSION;

	*wire = (struct rnbd_wire_greeting){
		.type		= cpu_to_le16(RNBD_GREETING_REPLY),
		.version	= greeting->version,
		.tag		= cpu_to_le64(extended ? RNBD_EXTENDED_TAG : 0),
		.nonce		= cpu_to_le64(greeting->nonce),
	};
}

/* The logical block size must fit. Erasing is not offered, since it crashes mainline's client. */
void rnbd_open_reply_encode(struct rnbd_wire_open_reply *wire,
			    const struct rnbd_description *device)
{
	*wire = (struct rnbd_wire_open_reply){
		.type			= cpu_to_le16(RNBD_OPEN_REPLY),
		.id			= cpu_to_le32(device->id),
		.sectors		= cpu_to_le64(device->proof.sectors),
		/* The block layer here splits what is too much for the device. */
		.max_sectors		= cpu_to_le32(U32_MAX / RNBD_SECTOR_SIZE),
		.max_segments		= cpu_to_le16(U16_MAX),
		.max_zeroes_sectors	= cpu_to_le32(device->max_zeroes_sectors),
		.max_discard_sectors	= cpu_to_le32(device->max_discard_sectors),
		.discard_granularity	= cpu_to_le32(device->discard_granularity),
		.discard_alignment	= cpu_to_le32(device->discard_alignment),
		.physical_block_size	= cpu_to_le16(min_t(u32, device->physical_block_size,
							    SZ_32K)),
		.logical_block_size	= cpu_to_le16(device->proof.logical_block_size),
		.features		= device->features & (RNBD_HAS_FUA | RNBD_HAS_CACHE),
	};
}

/* @device is not read if there is a @reason. */
void rnbd_description_encode(struct rnbd_wire_description *wire, enum rnbd_reason reason,
			     const struct rnbd_description *device)
{
	static const struct rnbd_description none;

	if (reason)
		device = &none;
	*wire = (struct rnbd_wire_description){
		.type			= cpu_to_le16(RNBD_DESCRIPTION),
		.reason			= cpu_to_le16(reason),
		.id			= cpu_to_le32(device->id),
		.sectors		= cpu_to_le64(device->proof.sectors),
		.uuid			= device->proof.uuid,
		.token			= cpu_to_le64(device->proof.token),
		.cache_id		= cpu_to_le64(device->proof.cache_id),
		.features		= cpu_to_le32(device->features),
		.logical_block_size	= cpu_to_le32(device->proof.logical_block_size),
		.physical_block_size	= cpu_to_le32(device->physical_block_size),
		.alignment_offset	= cpu_to_le32(device->alignment_offset),
		.io_min			= cpu_to_le32(device->io_min),
		.io_opt			= cpu_to_le32(device->io_opt),
		.max_discard_sectors	= cpu_to_le32(device->max_discard_sectors),
		.discard_granularity	= cpu_to_le32(device->discard_granularity),
		.discard_alignment	= cpu_to_le32(device->discard_alignment),
		.max_zeroes_sectors	= cpu_to_le32(device->max_zeroes_sectors),
		.max_erase_sectors	= cpu_to_le32(device->max_erase_sectors),
	};
}

/* @wire is not the request's own buffer, where some clients could change its counts. */
void rnbd_listing_init(struct rnbd_wire_listing *wire)
{
	memset(wire, 0, sizeof(*wire));
	wire->type = cpu_to_le16(RNBD_LISTING);
}

/* Returns whether adding @name would change the listing of those @after that name. */
bool rnbd_listing_wants(const struct rnbd_wire_listing *wire, const char *after, const char *name)
{
	return strlen(name) < RNBD_NAME_SIZE && strcmp(name, after) > 0 &&
	       (!(wire->flags & RNBD_MORE_EXPORTS) ||
		strcmp(name, wire->exports[RNBD_LISTED_EXPORTS - 1].name) < 0);
}

/* Names that it wants may come in any order. It keeps the lowest, sorted. */
void rnbd_listing_add(struct rnbd_wire_listing *wire, const char *name, enum rnbd_access access)
{
	unsigned int at = wire->nr_exports;

	if (at == RNBD_LISTED_EXPORTS)
		wire->flags |= RNBD_MORE_EXPORTS;
	else
		wire->nr_exports++;
	for (; at && strcmp(name, wire->exports[at - 1].name) < 0; at--)
		if (at < RNBD_LISTED_EXPORTS)
			wire->exports[at] = wire->exports[at - 1];
	if (at == RNBD_LISTED_EXPORTS)
		return;
	wire->exports[at] = (struct rnbd_wire_export){ .access = access };
	memcpy(wire->exports[at].name, name, strlen(name));
}

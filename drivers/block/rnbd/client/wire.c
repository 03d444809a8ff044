// SPDX-License-Identifier: GPL-2.0
/* The client's half of the codec. What it decodes is safe to give to the block layer. */
#include <linux/log2.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "../wire.h"

#define RNBD_MAX_LOGICAL_BLOCK	SZ_64K
#define RNBD_MAX_HINT		SZ_1G

size_t rnbd_greeting_encode(struct rnbd_wire_greeting *wire, u64 nonce)
{
	*wire = (struct rnbd_wire_greeting){
		.type		= cpu_to_le16(RNBD_GREETING),
		.version	= RNBD_EXTENDED_VERSION,
		.tag		= cpu_to_le64(RNBD_EXTENDED_TAG),
		.nonce		= cpu_to_le64(nonce),
	};
	return sizeof(*wire);
}

/* A plain server may return our own bytes, from an earlier use of its buffer, but not its type. */
bool rnbd_greeting_reply_is_extended(const struct rnbd_wire_greeting *wire, u64 nonce)
{
	return le16_to_cpu(wire->type) == RNBD_GREETING_REPLY &&
	       wire->version == RNBD_EXTENDED_VERSION &&
	       le64_to_cpu(wire->tag) == RNBD_EXTENDED_TAG && le64_to_cpu(wire->nonce) == nonce;
}

size_t rnbd_open_encode(union rnbd_wire_request *wire, const struct rnbd_open *open)
{
	size_t name_size = strlen(open->name) + 1;

	if (!open->extended) {
		wire->open = (struct rnbd_wire_open){
			.type = cpu_to_le16(RNBD_OPEN), .mode = open->mode
		};
		memcpy(wire->open.name, open->name, name_size);
		return sizeof(wire->open);
	}
	wire->attach = (struct rnbd_wire_attach){
		.type			= cpu_to_le16(RNBD_ATTACH),
		.mode			= open->mode,
		.flags			= open->flags,
		.logical_block_size	= cpu_to_le32(open->proof.logical_block_size),
		.sectors		= cpu_to_le64(open->proof.sectors),
		.uuid			= open->proof.uuid,
		.token			= cpu_to_le64(open->proof.token),
		.cache_id		= cpu_to_le64(open->proof.cache_id),
	};
	memcpy(wire->attach.name, open->name, name_size);
	return offsetof(struct rnbd_wire_attach, name) + name_size;
}

size_t rnbd_id_encode(struct rnbd_wire_id *wire, enum rnbd_type type, u32 id)
{
	*wire = (struct rnbd_wire_id){ .type = cpu_to_le16(type), .id = cpu_to_le32(id) };
	return sizeof(*wire);
}

size_t rnbd_list_encode(struct rnbd_wire_list *wire, const char *after)
{
	*wire = (struct rnbd_wire_list){ .type = cpu_to_le16(RNBD_LIST) };
	memcpy(wire->after, after, strlen(after));
	return sizeof(*wire);
}

void rnbd_io_encode(struct rnbd_wire_io *wire, const struct rnbd_io *io)
{
	*wire = (struct rnbd_wire_io){
		.type		= cpu_to_le16(RNBD_IO),
		.id		= cpu_to_le32(io->id),
		.sector		= cpu_to_le64(io->sector),
		.op		= cpu_to_le32(io->op | io->flags),
		.len		= cpu_to_le32(io->len),
		.priority	= cpu_to_le16(io->priority),
	};
}

/* A hint that makes no sense is left out. */
static u32 rnbd_hint(u32 bytes, u32 block)
{
	return bytes <= RNBD_MAX_HINT && !(bytes % block) ? bytes : 0;
}

/* A request's length is whole blocks, in 32 bits of bytes. */
static u32 rnbd_range_limit(u32 sectors, u32 block)
{
	sectors = min_t(u32, sectors, U32_MAX / RNBD_SECTOR_SIZE);
	return sectors - sectors % (block / RNBD_SECTOR_SIZE);
}

static enum rnbd_reason rnbd_description_check(struct rnbd_description *device)
{
	u32 block = device->proof.logical_block_size;

	if (block < RNBD_SECTOR_SIZE || block > RNBD_MAX_LOGICAL_BLOCK || !is_power_of_2(block) ||
	    device->proof.sectors > S64_MAX / RNBD_SECTOR_SIZE)
		return RNBD_BAD_REPLY;

	if (!rnbd_hint(device->physical_block_size, block) ||
	    !is_power_of_2(device->physical_block_size))
		device->physical_block_size = block;
	device->alignment_offset = rnbd_hint(device->alignment_offset, block) %
				   device->physical_block_size;
	device->io_min = rnbd_hint(device->io_min, block);
	device->io_opt = rnbd_hint(device->io_opt, block);
	device->discard_granularity = rnbd_hint(device->discard_granularity, block) ?: block;
	device->discard_alignment = rnbd_hint(device->discard_alignment, block) %
				    device->discard_granularity;
	device->max_discard_sectors = rnbd_range_limit(device->max_discard_sectors, block);
	if (device->max_discard_sectors < device->discard_granularity / RNBD_SECTOR_SIZE)
		device->max_discard_sectors = 0;
	device->max_zeroes_sectors = rnbd_range_limit(device->max_zeroes_sectors, block);
	device->max_erase_sectors = rnbd_range_limit(device->max_erase_sectors, block);
	return RNBD_NONE;
}

/* Even if the reply is refused, @device has the id that must be closed. */
enum rnbd_reason rnbd_open_reply_decode(struct rnbd_description *device,
					const struct rnbd_wire_open_reply *wire)
{
	*device = (struct rnbd_description){
		.proof.sectors		= le64_to_cpu(wire->sectors),
		.proof.logical_block_size = le16_to_cpu(wire->logical_block_size),
		.id			= le32_to_cpu(wire->id),
		.features		= wire->features & (RNBD_HAS_FUA | RNBD_HAS_CACHE),
		.physical_block_size	= le16_to_cpu(wire->physical_block_size),
		.max_discard_sectors	= le32_to_cpu(wire->max_discard_sectors),
		.discard_granularity	= le32_to_cpu(wire->discard_granularity),
		.discard_alignment	= le32_to_cpu(wire->discard_alignment),
		.max_zeroes_sectors	= le32_to_cpu(wire->max_zeroes_sectors),
		.max_erase_sectors	= wire->can_erase ?
					  le32_to_cpu(wire->max_discard_sectors) : 0,
	};
	return rnbd_description_check(device);
}

/* Likewise. A refusal for a reason that we do not know is %RNBD_OPEN_FAILED. */
enum rnbd_reason rnbd_description_decode(struct rnbd_description *device,
					 const struct rnbd_wire_description *wire)
{
	u16 reason = le16_to_cpu(wire->reason);

	*device = (struct rnbd_description){
		.proof.uuid		= wire->uuid,
		.proof.token		= le64_to_cpu(wire->token),
		.proof.cache_id		= le64_to_cpu(wire->cache_id),
		.proof.sectors		= le64_to_cpu(wire->sectors),
		.proof.logical_block_size = le32_to_cpu(wire->logical_block_size),
		.id			= le32_to_cpu(wire->id),
		.features		= le32_to_cpu(wire->features),
		.physical_block_size	= le32_to_cpu(wire->physical_block_size),
		.alignment_offset	= le32_to_cpu(wire->alignment_offset),
		.io_min			= le32_to_cpu(wire->io_min),
		.io_opt			= le32_to_cpu(wire->io_opt),
		.max_discard_sectors	= le32_to_cpu(wire->max_discard_sectors),
		.discard_granularity	= le32_to_cpu(wire->discard_granularity),
		.discard_alignment	= le32_to_cpu(wire->discard_alignment),
		.max_zeroes_sectors	= le32_to_cpu(wire->max_zeroes_sectors),
		.max_erase_sectors	= le32_to_cpu(wire->max_erase_sectors),
	};
	if (le16_to_cpu(wire->type) != RNBD_DESCRIPTION)
		return RNBD_BAD_REPLY;
	if (reason)
		return reason < RNBD_NR_SERVER_REASONS ? reason : RNBD_OPEN_FAILED;
	return rnbd_description_check(device);
}

/* Names must rise, and only a full listing may promise more, so that asking comes to an end. */
bool rnbd_listing_check(const struct rnbd_wire_listing *wire, const char *after)
{
	const struct rnbd_wire_export *export;

	if (le16_to_cpu(wire->type) != RNBD_LISTING || wire->nr_addresses > RNBD_LISTED_ADDRESSES ||
	    wire->nr_exports > RNBD_LISTED_EXPORTS ||
	    (wire->flags & RNBD_MORE_EXPORTS && wire->nr_exports != RNBD_LISTED_EXPORTS))
		return false;
	for (export = wire->exports; export != wire->exports + wire->nr_exports; export++) {
		if (export->access < RNBD_ACCESS_READ || export->access > RNBD_ACCESS_SHARED ||
		    strnlen(export->name, RNBD_NAME_SIZE) == RNBD_NAME_SIZE ||
		    strcmp(export->name, after) <= 0)
			return false;
		after = export->name;
	}
	return true;
}

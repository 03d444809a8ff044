// SPDX-License-Identifier: GPL-2.0
/*
 * The fuzzer of RNBD's codec. What one end accepts is safe to act on, and comes
 * through the other end's encoder unchanged, with zeros in every unused byte.
 */
#include <linux/sizes.h>

#include "fuzz.h"
#include "rnbd/wire.h"

#define STALE	0xa5
#define NONCE	9

#define IS_ZERO(member)	is_zero(&(member), sizeof(member))

static bool is_zero(const void *data, size_t len)
{
	const u8 *bytes = data;

	while (len && !bytes[len - 1])
		len--;
	return !len;
}

/* A request's input is its direction, the length of its data, and the message. */
static struct rnbd_message delivered(const void *data, size_t len)
{
	struct rnbd_message msg;

	msg.is_read = take(&data, &len, 1) & 1;
	msg.data_len = take(&data, &len, 4);
	msg.bytes = data;
	msg.len = len;
	return msg;
}

static void check_io(const struct rnbd_io *io, const struct rnbd_message *msg)
{
	switch (io->op) {
	case RNBD_OP_READ:
	case RNBD_OP_WRITE:
		require(msg->is_read == (io->op == RNBD_OP_READ));
		require(io->len && io->len == msg->data_len);
		break;
	case RNBD_OP_FLUSH:
		require(msg->is_read && !msg->data_len && !io->len && !io->sector);
		break;
	default:
		require(io->op < RNBD_NR_OPS && !msg->is_read && !msg->data_len && io->len);
	}
	require(!(io->flags & ~GENMASK(11, 8)));
	if (io->flags & (RNBD_IO_FUA | RNBD_IO_PREFLUSH))
		require(io->op == RNBD_OP_WRITE || io->op == RNBD_OP_FLUSH);
}

static bool io_request(const void *data, size_t len)
{
	struct rnbd_message msg = delivered(data, len);
	const struct rnbd_wire_io *sent = msg.bytes;
	struct rnbd_wire_io wire;
	struct rnbd_io io, again;

	if (!rnbd_is_io(&msg) || !rnbd_io_decode(&io, &msg))
		return false;
	check_io(&io, &msg);

	memset(&wire, STALE, sizeof(wire));
	rnbd_io_encode(&wire, &io);
	require(SAME(&wire, sent, type) && SAME(&wire, sent, id));
	require(io.op == RNBD_OP_FLUSH || SAME(&wire, sent, sector));
	require(wire.op == (sent->op & GENMASK(11, 0)) && SAME_SPAN(&wire, sent, len, reserved));
	require(!wire.pad && IS_ZERO(wire.reserved));
	msg.bytes = &wire;
	msg.len = sizeof(wire);
	require(rnbd_is_io(&msg) && rnbd_io_decode(&again, &msg));
	require(SAME_SPAN(&io, &again, sector, op) && io.op == again.op);
	return true;
}

static void check_greeting(const struct rnbd_greeting *greeting, const struct rnbd_message *msg)
{
	const struct rnbd_wire_greeting *sent = msg->bytes;
	struct rnbd_wire_greeting reply;
	bool extended;

	require(msg->len >= sizeof(*sent) && msg->is_read && msg->data_len >= sizeof(reply));
	extended = sent->version >= RNBD_EXTENDED_VERSION && sent->tag == RNBD_EXTENDED_TAG;

	memset(&reply, STALE, sizeof(reply));
	rnbd_greeting_reply_encode(&reply, greeting);
	require(rnbd_greeting_reply_is_extended(&reply, sent->nonce) == extended);
	require(!rnbd_greeting_reply_is_extended(&reply, sent->nonce + 1));
	require(!reply.pad && IS_ZERO(reply.reserved) && IS_ZERO(reply.reserved2));
	require(extended || (reply.version == min(sent->version, 2) && !reply.tag && !reply.nonce));
}

static void check_open(const struct rnbd_command *command, struct rnbd_message msg)
{
	const struct rnbd_open *open = &command->open;
	size_t name_len = strnlen(open->name, sizeof(open->name));
	union rnbd_wire_request wire;
	struct rnbd_command again;
	size_t len;

	require(name_len && name_len < sizeof(open->name) && open->mode < RNBD_NR_MODES);
	require(open->extended == (command->type == RNBD_ATTACH) && open->flags <= 7);
	require(msg.is_read && msg.data_len >= (open->extended ? 128 : 56));

	memset(&wire, STALE, sizeof(wire));
	len = rnbd_open_encode(&wire, open);
	require(len <= msg.len);
	if (open->extended) {
		require(!memcmp(&wire, msg.bytes, len));
	} else {
		const struct rnbd_wire_open *sent = msg.bytes;

		require(wire.open.mode == sent->mode && !strcmp(wire.open.name, sent->name));
		require(!wire.open.pad && !wire.open.reserved && IS_ZERO(wire.open.reserved2));
		require(is_zero(wire.open.name + name_len, sizeof(wire.open.name) - name_len));
		require(!open->flags && SAME_SPAN(&open->proof, &(struct rnbd_proof){}, uuid,
						  logical_block_size));
	}
	msg.bytes = &wire;
	msg.len = len;
	require(rnbd_command_decode(&again, &msg));
	require(SAME_SPAN(open, &again.open, name, proof));
}

static void check_id(const struct rnbd_command *command, const struct rnbd_message *msg)
{
	const struct rnbd_wire_id *sent = msg->bytes;
	struct rnbd_wire_id wire;

	memset(&wire, STALE, sizeof(wire));
	require(rnbd_id_encode(&wire, command->type, command->id) <= msg->len);
	require(SAME(&wire, sent, type) && SAME(&wire, sent, id) && !wire.pad);
}

static void check_list(const struct rnbd_command *command, const struct rnbd_message *msg)
{
	const struct rnbd_wire_list *sent = msg->bytes;
	size_t len = strnlen(command->after, sizeof(command->after));
	struct rnbd_wire_list wire;

	require(msg->is_read && msg->data_len >= sizeof(struct rnbd_wire_listing));
	require(len < sizeof(command->after));
	memset(&wire, STALE, sizeof(wire));
	require(rnbd_list_encode(&wire, command->after) <= msg->len);
	require(SAME(&wire, sent, type) && !strcmp(wire.after, sent->after));
	require(!wire.pad && !wire.reserved && is_zero(wire.after + len, sizeof(wire.after) - len));
}

static bool command_request(const void *data, size_t len)
{
	struct rnbd_message msg = delivered(data, len);
	struct rnbd_command command;

	memset(&command, STALE, sizeof(command));
	if (!rnbd_command_decode(&command, &msg))
		return false;
	require(!rnbd_is_io(&msg));
	switch (command.type) {
	case RNBD_GREETING:
		check_greeting(&command.greeting, &msg);
		break;
	case RNBD_OPEN:
	case RNBD_ATTACH:
		check_open(&command, msg);
		break;
	case RNBD_CLOSE:
		require(!msg.is_read && !msg.data_len);
		check_id(&command, &msg);
		break;
	case RNBD_LIST:
		check_list(&command, &msg);
		break;
	default:
		require(command.type == RNBD_QUERY && msg.is_read && msg.data_len >= 128);
		check_id(&command, &msg);
	}
	return true;
}

static bool greeting_reply(const void *data, size_t len)
{
	const struct rnbd_wire_greeting *reply = data;
	struct rnbd_wire_greeting sent;

	if (len < sizeof(*reply))
		return false;

	/* A plain server's buffer may still hold the greeting itself. */
	memset(&sent, STALE, sizeof(sent));
	require(rnbd_greeting_encode(&sent, reply->nonce) == sizeof(sent));
	require(!rnbd_greeting_reply_is_extended(&sent, reply->nonce));
	require(!sent.pad && IS_ZERO(sent.reserved) && IS_ZERO(sent.reserved2));

	if (!rnbd_greeting_reply_is_extended(reply, NONCE))
		return false;
	require(SAME(reply, &sent, version) && SAME(reply, &sent, tag) && reply->nonce == NONCE);
	return true;
}

static bool is_range_limit(u64 sectors, u32 block)
{
	return sectors * RNBD_SECTOR_SIZE <= U32_MAX && !(sectors * RNBD_SECTOR_SIZE % block);
}

/* What the block layer takes for granted. */
static void check_device(const struct rnbd_description *device)
{
	u32 block = device->proof.logical_block_size, physical = device->physical_block_size;
	u32 granularity = device->discard_granularity;

	require(is_power_of_2(block) && block >= 512 && block <= SZ_64K);
	require(device->proof.sectors < BIT_ULL(54));
	require(is_power_of_2(physical) && physical >= block && physical <= SZ_1G);
	require(device->alignment_offset < physical && !(device->alignment_offset % block));
	require(device->io_min <= SZ_1G && !(device->io_min % block));
	require(device->io_opt <= SZ_1G && !(device->io_opt % block));
	require(granularity && granularity <= SZ_1G && !(granularity % block));
	require(device->discard_alignment < granularity && !(device->discard_alignment % block));
	require(is_range_limit(device->max_discard_sectors, block));
	require(!device->max_discard_sectors || device->max_discard_sectors >= granularity / 512);
	require(is_range_limit(device->max_zeroes_sectors, block));
	require(is_range_limit(device->max_erase_sectors, block));
}

static void check_same_device(const struct rnbd_description *a, const struct rnbd_description *b)
{
	require(SAME_SPAN(&a->proof, &b->proof, uuid, logical_block_size));
	require(rnbd_judge_device(&a->proof, &b->proof) == RNBD_NONE);
	require(SAME_SPAN(a, b, id, max_erase_sectors));
}

static bool open_reply(const void *data, size_t len)
{
	const struct rnbd_wire_open_reply *sent = data;
	struct rnbd_description device, again;
	struct rnbd_wire_open_reply wire;
	enum rnbd_reason reason;

	if (len < sizeof(wire))
		return false;
	reason = rnbd_open_reply_decode(&device, sent);
	require(device.id == sent->id && (!reason || reason == RNBD_BAD_REPLY));
	if (reason)
		return false;
	check_device(&device);
	require(device.features <= 3 && (sent->can_erase || !device.max_erase_sectors));

	memset(&wire, STALE, sizeof(wire));
	rnbd_open_reply_encode(&wire, &device);
	require(SAME_SPAN(&wire, sent, id, max_sectors) && SAME(&wire, sent, logical_block_size));
	require(!wire.pad && !wire.can_erase && !wire.unused && IS_ZERO(wire.reserved));
	require(!rnbd_open_reply_decode(&again, &wire));
	check_same_device(&device, &again);
	return true;
}

/* Any device that a plain client may open survives the fields of 16 bits. */
static void check_plain_form(const struct rnbd_description *device)
{
	struct rnbd_wire_open_reply wire;
	struct rnbd_description plain;

	if (device->proof.logical_block_size > U16_MAX)
		return;
	rnbd_open_reply_encode(&wire, device);
	require(!rnbd_open_reply_decode(&plain, &wire) && !wire.can_erase);
	require(plain.proof.logical_block_size == device->proof.logical_block_size);
	require(plain.physical_block_size == min(device->physical_block_size, SZ_32K));
}

static bool description(const void *data, size_t len)
{
	const struct rnbd_wire_description *sent = data;
	struct rnbd_description device, again;
	struct rnbd_wire_description wire;
	enum rnbd_reason reason;

	if (len < sizeof(wire))
		return false;
	reason = rnbd_description_decode(&device, sent);
	require(device.id == sent->id);
	if (reason == RNBD_BAD_REPLY)
		return false;
	require(reason < RNBD_NR_SERVER_REASONS && !reason == !sent->reason);

	memset(&wire, STALE, sizeof(wire));
	rnbd_description_encode(&wire, reason, &device);
	require(rnbd_description_decode(&again, &wire) == reason && IS_ZERO(wire.reserved));
	if (reason) {
		require(is_zero(&wire.id, sizeof(wire) - offsetof(typeof(wire), id)));
		return false;
	}
	check_device(&device);
	require(SAME_SPAN(&wire, sent, type, physical_block_size));
	check_same_device(&device, &again);
	require(SAME(&device, &again, max_erase_sectors));
	check_plain_form(&device);
	return true;
}

/* A listing that passes can be printed, and a server that had its exports would send them so. */
static bool listing(const void *data, size_t len)
{
	struct rnbd_wire_listing sent, wire;
	const struct rnbd_wire_export *export;
	unsigned int i;

	memcpy_and_pad(&sent, sizeof(sent), data, len, 0);
	if (!rnbd_listing_check(&sent, ""))
		return false;
	require(sent.nr_addresses <= RNBD_LISTED_ADDRESSES);
	require(sent.nr_exports <= RNBD_LISTED_EXPORTS);

	rnbd_listing_init(&wire);
	for (i = sent.nr_exports; i--;) {
		export = &sent.exports[i];
		require(memchr(export->name, 0, sizeof(export->name)));
		require(export->access >= 1 && export->access <= 3);
		require(rnbd_listing_wants(&wire, "", export->name));
		rnbd_listing_add(&wire, export->name, export->access);
	}
	for (i = 0; i < sent.nr_exports; i++)
		require(!strcmp(wire.exports[i].name, sent.exports[i].name));
	require(!sent.nr_exports || !rnbd_listing_check(&sent, sent.exports->name));
	return true;
}

/* Each byte of the input is an export's name. Asking page by page gives each once, in order. */
static bool pages(const void *data, size_t len)
{
	bool exists[256] = {}, seen[256];
	struct rnbd_wire_listing wire;
	const u8 *names = data;
	char after[2] = "";
	size_t i;

	do {
		rnbd_listing_init(&wire);
		memset(seen, 0, sizeof(seen));
		for (i = 0; i < len; i++) {
			char name[2] = { names[i] };

			if (!seen[names[i]] && rnbd_listing_wants(&wire, after, name))
				rnbd_listing_add(&wire, name, RNBD_ACCESS_READ);
			seen[names[i]] = true;
		}
		require(rnbd_listing_check(&wire, after));
		for (i = 0; i < wire.nr_exports; i++) {
			*after = *wire.exports[i].name;
			exists[(u8)*after] = true;
		}
	} while (wire.flags & RNBD_MORE_EXPORTS);
	require(!memcmp(exists + 1, seen + 1, sizeof(seen) - 1));
	/* A zero is the empty name, which is never listed. */
	require(!exists[0]);
	return !seen[0];
}

const struct subject subjects[] = {
	{ 'i', io_request },
	{ 'c', command_request },
	{ 'g', greeting_reply },
	{ 'o', open_reply },
	{ 'd', description },
	{ 'l', listing },
	{ 'p', pages },
	{}
};

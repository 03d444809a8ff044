/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RNBD's messages.
 *
 * A request is the user message of an RTRS request, and a reply is the data of that read.
 * A plain peer, such as mainline's, leaves reserved bytes uninitialised, so only the
 * version in a greeting, with its tag, shows that a peer has the extended messages.
 */
#ifndef RNBD_WIRE_H
#define RNBD_WIRE_H

#include <asm/byteorder.h>
#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/uuid.h>

#include "reason.h"

#define RNBD_DEFAULT_PORT	1234
#define RNBD_NAME_SIZE		255	/* of a device's or a session's, with the terminator */
#define RNBD_MAX_DISKS		16384	/* in a session */
#define RNBD_SECTOR_SIZE	512

#define RNBD_PLAIN_VERSION	2
#define RNBD_EXTENDED_VERSION	128
#define RNBD_EXTENDED_TAG	0x7478652b44424e52ULL	/* "RNBD+ext" */

enum rnbd_type {
	RNBD_GREETING,
	RNBD_GREETING_REPLY,
	RNBD_OPEN,
	RNBD_OPEN_REPLY,
	RNBD_IO,
	RNBD_CLOSE,
	RNBD_ATTACH = 0x100,	/* the extended open */
	RNBD_QUERY,
	RNBD_DESCRIPTION,	/* answers both */
	RNBD_LIST,
	RNBD_LISTING,
};

enum rnbd_mode {
	RNBD_MODE_RO,
	RNBD_MODE_RW,
	RNBD_MODE_MIGRATION,
	RNBD_NR_MODES
};

#define RNBD_MODE_NAMES { "ro", "rw", "migration" }

/* What a grant gives. */
enum rnbd_access {
	RNBD_ACCESS_NONE,
	RNBD_ACCESS_READ,
	RNBD_ACCESS_WRITE,
	RNBD_ACCESS_SHARED,
};

#define RNBD_ACCESS_NAMES { "none", "read", "write", "shared" }

enum rnbd_op {
	RNBD_OP_READ,
	RNBD_OP_WRITE,
	RNBD_OP_FLUSH,
	RNBD_OP_DISCARD,
	RNBD_OP_ERASE,
	RNBD_OP_ZEROES,
	RNBD_NR_OPS
};

/* The operation and flags of an I/O. Unknown flags are ignored. */
#define RNBD_IO_OP		GENMASK(7, 0)
#define RNBD_IO_SYNC		BIT(8)
#define RNBD_IO_FUA		BIT(9)
#define RNBD_IO_PREFLUSH	BIT(10)
#define RNBD_IO_NOUNMAP		BIT(11)

/* The status of an I/O that an extended client must send again: other disks need its buffer. */
#define RNBD_BOUNCED		(-EINPROGRESS)

/* Flags of an attach. Unknown ones are an error. */
#define RNBD_RESUME		BIT(0)	/* open only if the proof holds */
#define RNBD_FLUSHES		BIT(1)	/* with RESUME: the client's disk has a write cache */
#define RNBD_UNFLUSHED		BIT(2)	/* with RESUME: no flush has covered its last writes */

/* Features of a device. A plain reply has the first two. Unknown ones are ignored. */
#define RNBD_HAS_FUA		BIT(0)
#define RNBD_HAS_CACHE		BIT(1)
#define RNBD_ROTATES		BIT(2)
#define RNBD_HAS_LASTING_UUID	BIT(3)

/* Flags of a listing. Unknown ones are ignored. */
#define RNBD_MORE_EXPORTS	BIT(0)	/* ask again, for those after the last */
#define RNBD_SEARCHES		BIT(1)	/* the server also has a dev_search_path */

/* What one listing can hold. It fits the smallest request that RTRS allows. */
#define RNBD_LISTED_ADDRESSES	64
#define RNBD_LISTED_EXPORTS	10

/* Also its own reply. A plain server answers with version 2, and anything after that. */
struct rnbd_wire_greeting {
	__le16	type;
	__le16	pad;
	u8	version;
	u8	reserved[3];
	__le64	tag;
	__le64	nonce;
	u8	reserved2[12];
} __packed;
static_assert(sizeof(struct rnbd_wire_greeting) == 36);

struct rnbd_wire_open {
	__le16	type;
	__le16	pad;
	u8	mode;
	u8	reserved;
	char	name[RNBD_NAME_SIZE];
	u8	reserved2[3];
} __packed;
static_assert(sizeof(struct rnbd_wire_open) == 264);

struct rnbd_wire_open_reply {
	__le16	type;
	__le16	pad;
	__le32	id;
	__le64	sectors;
	__le32	max_sectors;
	__le32	max_zeroes_sectors;
	__le32	max_discard_sectors;
	__le32	discard_granularity;
	__le32	discard_alignment;
	__le16	physical_block_size;
	__le16	logical_block_size;
	__le16	max_segments;
	__le16	can_erase;
	u8	unused;
	u8	features;
	u8	reserved[10];
} __packed;
static_assert(sizeof(struct rnbd_wire_open_reply) == 56);

/* 32-bit x86 sends only 28 bytes. */
struct rnbd_wire_io {
	__le16	type;
	__le16	pad;
	__le32	id;
	__le64	sector;
	__le32	op;
	__le32	len;
	__le16	priority;
	u8	reserved[6];
} __packed;
static_assert(sizeof(struct rnbd_wire_io) == 32);

/* A close or a query. */
struct rnbd_wire_id {
	__le16	type;
	__le16	pad;
	__le32	id;
} __packed;
static_assert(sizeof(struct rnbd_wire_id) == 8);

/* It ends with the name's terminator. The fields from @logical_block_size on are the proof. */
struct rnbd_wire_attach {
	__le16	type;
	u8	mode;
	u8	flags;
	__le32	logical_block_size;
	__le64	sectors;
	uuid_t	uuid;
	__le64	token;
	__le64	cache_id;
	char	name[RNBD_NAME_SIZE];
} __packed;
static_assert(sizeof(struct rnbd_wire_attach) == 48 + RNBD_NAME_SIZE);

/* With a reason other than none, all that follows it is zero. */
struct rnbd_wire_description {
	__le16	type;
	__le16	reason;
	__le32	id;
	__le64	sectors;
	uuid_t	uuid;
	__le64	token;
	__le64	cache_id;
	__le32	features;
	__le32	logical_block_size;
	__le32	physical_block_size;
	__le32	alignment_offset;
	__le32	io_min;
	__le32	io_opt;
	__le32	max_discard_sectors;
	__le32	discard_granularity;
	__le32	discard_alignment;
	__le32	max_zeroes_sectors;
	__le32	max_erase_sectors;
	u8	reserved[36];
} __packed;
static_assert(sizeof(struct rnbd_wire_description) == 128);

/* Asks for the exports whose names sort after @after. */
struct rnbd_wire_list {
	__le16	type;
	__le16	pad;
	char	after[RNBD_NAME_SIZE];
	u8	reserved;
} __packed;
static_assert(sizeof(struct rnbd_wire_list) == 260);

/* An IPv4 address is in its mapped form. The addresses of one RDMA port have the same @port. */
struct rnbd_wire_address {
	u8	bytes[16];
	u8	port;
	u8	reserved[3];
} __packed;

struct rnbd_wire_export {
	u8	access;
	char	name[RNBD_NAME_SIZE];
} __packed;

/* After its type it has only bytes, so both ends work on it as it is. Unused entries are zero. */
struct rnbd_wire_listing {
	__le16	type;
	u8	flags;
	u8	nr_addresses;
	u8	nr_exports;
	u8	reserved[11];
	struct rnbd_wire_address addresses[RNBD_LISTED_ADDRESSES];
	struct rnbd_wire_export exports[RNBD_LISTED_EXPORTS];
} __packed;
static_assert(sizeof(struct rnbd_wire_listing) == 3856);

union rnbd_wire_request {
	__le16 type;
	struct rnbd_wire_greeting greeting;
	struct rnbd_wire_open open;
	struct rnbd_wire_io io;
	struct rnbd_wire_id id;
	struct rnbd_wire_attach attach;
	struct rnbd_wire_list list;
};

/**
 * struct rnbd_proof - what must be as it was, for a disk to go on
 * @uuid: the device's identity
 * @token: changes when another writer opens the device
 * @cache_id: changes when the device may have lost its cache
 * @sectors: its size
 * @logical_block_size: in bytes
 */
struct rnbd_proof {
	uuid_t uuid;
	u64 token;
	u64 cache_id;
	u64 sectors;
	u32 logical_block_size;
};

/* The limits are those of &struct queue_limits. */
struct rnbd_description {
	struct rnbd_proof proof;
	u32 id;
	u32 features;
	u32 physical_block_size;
	u32 alignment_offset;
	u32 io_min;
	u32 io_opt;
	u32 max_discard_sectors;
	u32 discard_granularity;
	u32 discard_alignment;
	u32 max_zeroes_sectors;
	u32 max_erase_sectors;
};

/* An open or an attach. */
struct rnbd_open {
	char name[RNBD_NAME_SIZE];
	enum rnbd_mode mode;
	bool extended;
	u8 flags;
	struct rnbd_proof proof;
};

struct rnbd_io {
	u64 sector;
	u32 id;
	u32 len;
	u16 flags;
	u16 priority;
	enum rnbd_op op;
};

struct rnbd_greeting {
	u8 version;
	u64 nonce;
};

/* A request other than an I/O. */
struct rnbd_command {
	enum rnbd_type type;
	union {
		struct rnbd_greeting greeting;
		struct rnbd_open open;
		u32 id;
		char after[RNBD_NAME_SIZE];
	};
};

/* A request as RTRS has delivered it. */
struct rnbd_message {
	const void *bytes;
	size_t len;
	size_t data_len;
	bool is_read;
};

static inline bool rnbd_op_has_data(enum rnbd_op op)
{
	return op == RNBD_OP_READ || op == RNBD_OP_WRITE;
}

/* Returns whether it changes the device. If not, it travels as an RTRS read. */
static inline bool rnbd_op_writes(enum rnbd_op op)
{
	return op != RNBD_OP_READ && op != RNBD_OP_FLUSH;
}

/* Judges the device that a reopen has found, by what the client says of the one that it had. */
static inline enum rnbd_reason rnbd_judge_device(const struct rnbd_proof *had,
						 const struct rnbd_proof *found)
{
	if (!uuid_equal(&had->uuid, &found->uuid))
		return RNBD_OTHER_DEVICE;
	if (had->logical_block_size != found->logical_block_size)
		return RNBD_OTHER_BLOCK_SIZE;
	return found->sectors < had->sectors ? RNBD_SHRUNK : RNBD_NONE;
}

/* client/wire.c. The encoders return the message's length. */
size_t rnbd_greeting_encode(struct rnbd_wire_greeting *wire, u64 nonce);
size_t rnbd_open_encode(union rnbd_wire_request *wire, const struct rnbd_open *open);
size_t rnbd_id_encode(struct rnbd_wire_id *wire, enum rnbd_type type, u32 id);
size_t rnbd_list_encode(struct rnbd_wire_list *wire, const char *after);
void rnbd_io_encode(struct rnbd_wire_io *wire, const struct rnbd_io *io);
bool rnbd_greeting_reply_is_extended(const struct rnbd_wire_greeting *wire, u64 nonce);
enum rnbd_reason rnbd_open_reply_decode(struct rnbd_description *device,
					const struct rnbd_wire_open_reply *wire);
enum rnbd_reason rnbd_description_decode(struct rnbd_description *device,
					 const struct rnbd_wire_description *wire);
bool rnbd_listing_check(const struct rnbd_wire_listing *wire, const char *after);

/* server/wire.c. The decoders return false for a malformed request. */
bool rnbd_is_io(const struct rnbd_message *msg);
bool rnbd_io_decode(struct rnbd_io *io, const struct rnbd_message *msg);
bool rnbd_command_decode(struct rnbd_command *command, const struct rnbd_message *msg);
void rnbd_greeting_reply_encode(struct rnbd_wire_greeting *wire,
				const struct rnbd_greeting *greeting);
void rnbd_open_reply_encode(struct rnbd_wire_open_reply *wire,
			    const struct rnbd_description *device);
void rnbd_description_encode(struct rnbd_wire_description *wire, enum rnbd_reason reason,
			     const struct rnbd_description *device);
void rnbd_listing_init(struct rnbd_wire_listing *wire);
bool rnbd_listing_wants(const struct rnbd_wire_listing *wire, const char *after, const char *name);
void rnbd_listing_add(struct rnbd_wire_listing *wire, const char *name, enum rnbd_access access);

#endif /* RNBD_WIRE_H */

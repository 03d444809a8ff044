/* SPDX-License-Identifier: GPL-2.0 */
/* Why a server refuses, and why a disk holds or has failed. */
#ifndef RNBD_REASON_H
#define RNBD_REASON_H

#include <linux/errno.h>
#include <linux/types.h>

/* Each reason, its name, its errno and its meaning. Their numbers travel, so add at the end. */
#define RNBD_SERVER_REASONS(R)									\
	R(NONE, none, 0, "nothing is wrong")							\
	R(NOT_FOUND, not_found, ENOENT, "the server exports no such device to this client")	\
	R(FOREIGN_NAME, foreign_name, ENOENT, "the session's name is not its identity's")	\
	R(NOT_BLOCK, not_block, ENOTBLK, "the name leads to no block device")			\
	R(BAD_NAME, bad_name, EINVAL, "the name has .. in it, or its path is too long")		\
	R(BAD_REQUEST, bad_request, EINVAL, "the request is malformed")				\
	R(NOT_WRITABLE, not_writable, EACCES, "the grant is only to read, so use access_mode=ro") \
	R(READ_ONLY, read_only, EACCES, "the device is read-only, so use access_mode=ro")	\
	R(CLAIMED, claimed, EBUSY, "the server has the device mounted, or otherwise in use")	\
	R(HAS_WRITER, has_writer, EPERM, "another client has the device open for writing")	\
	R(BUSY, busy, EBUSY, "the device has not finished an earlier client's I/O")		\
	R(DUPLICATE, duplicate, EEXIST, "the session has the device under another name or mode") \
	R(OPEN_FAILED, open_failed, EIO, "the server cannot open the device")			\
	R(UNSUPPORTED, unsupported, EOPNOTSUPP, "the device or the client cannot do that")	\
	R(TOO_MANY, too_many, EMFILE, "the session has too many disks")				\
	R(NO_MEMORY, no_memory, ENOMEM, "memory is short")					\
	R(LEDGER, ledger, EIO, "the server cannot record the writer in its state_dir")		\
	R(UNKNOWN_ID, unknown_id, ENOTCONN, "the server does not have the disk open")		\
	R(OUT_OF_RANGE, out_of_range, EIO, "the request goes beyond the device's end")		\
	R(MISALIGNED, misaligned, EINVAL, "the request does not fit the block size")		\
	R(PAUSED, paused, ENOENT, "the export is paused")					\
	R(REVOKED, revoked, EACCES, "the server has withdrawn this client's access")		\
	R(REMOVED, removed, ENODEV, "the server's device has been removed")			\
	R(CLOSED_BY_SERVER, closed_by_server, ENOTCONN, "the server has closed the disk")	\
	R(OTHER_DEVICE, other_device, ESTALE, "the name now leads to another device")		\
	R(SHRUNK, shrunk, ESTALE, "the device has shrunk")					\
	R(OTHER_BLOCK_SIZE, other_block_size, ESTALE, "the device has another block size")	\
	R(OTHER_WRITER, other_writer, ESTALE, "somebody else may have written meanwhile")	\
	R(NO_RECORD, no_record, ESTALE, "the server has no record of who has written")		\
	R(LOST_WRITES, lost_writes, ESTALE, "the server may have lost writes from its cache")

/* The client's own, which never travel. */
#define RNBD_CLIENT_REASONS(R)									\
	R(OUTAGE, outage, ECONNABORTED, "the server cannot be reached")				\
	R(HOLD_TIMEOUT, hold_timeout, ETIMEDOUT, "it did not return within hold_timeout_ms")	\
	R(NO_HOLD, no_hold, ECONNABORTED, "the server was lost, and the disk may not wait")	\
	R(DISCONNECTED, disconnected, ECONNABORTED, "the last path was disconnected by hand")	\
	R(EVICTED, evicted, ECONNABORTED, "the server has evicted the session")			\
	R(UNPROVEN, unproven, ECONNABORTED, "the server was lost, and cannot prove the disk")	\
	R(BAD_REPLY, bad_reply, EINVAL, "the server describes a disk that cannot be used")	\
	R(UNMAPPED, unmapped, ENODEV, "the disk is being unmapped")

#define RNBD_REASONS(R) RNBD_SERVER_REASONS(R) RNBD_CLIENT_REASONS(R)

#define RNBD_REASON_ID(id, name, err, text)	RNBD_##id,
#define RNBD_REASON_ROW(id, name, err, text)	{ #name, -(err), text },

enum rnbd_reason {
	RNBD_REASONS(RNBD_REASON_ID)
};

#define RNBD_NR_SERVER_REASONS RNBD_OUTAGE

struct rnbd_reason_row {
	const char *name;
	int err;
	const char *text;
};

/* Each module defines this from RNBD_REASON_ROW, under a name of its own. */
extern const struct rnbd_reason_row rnbd_srv_reasons[], rnbd_clt_reasons[];

/* Returns whether a reopen has shown that the disk is not what it was. */
static inline bool rnbd_is_failed_proof(enum rnbd_reason reason)
{
	return reason >= RNBD_OTHER_DEVICE && reason <= RNBD_LOST_WRITES;
}

#endif /* RNBD_REASON_H */

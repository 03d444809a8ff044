/* SPDX-License-Identifier: GPL-2.0 */
/* Edits to the messages of an exchange that is otherwise correct, made as they leave. */
#ifndef PEER_TAMPER_H
#define PEER_TAMPER_H

#include "path.h"

/* What a message is for, in either protocol. The first three are the CM's private data. */
enum kind {
	CONNECT, ACCEPT, REJECT, GREETING, PING, REQUEST, DATA, INVALIDATION, REPLY, NR_KINDS
};

enum part {
	WHOLE,		/* the message as such */
	BYTES,		/* a negative offset counts from the end; over 8 bytes are text */
	IMMEDIATE,	/* the offset and the size are in bits */
	LENGTH,
	KEY,		/* the one that the message invalidates */
};

struct place {
	enum part part;
	int offset;
	unsigned int size;
};

enum change {
	/* To a field. */
	ZERO, LIMIT, OVER_LIMIT, ALL_ONES,
	/* To a whole message. */
	TWICE, NEVER, AFTER_NEXT, OTHER_CONN, PLAIN_SEND,
	/* Only at random. */
	NUDGE, SCRIBBLE, HANG_UP,
	NR_CHANGES
};

/* The limit of a field that has one right value. */
#define AS_SENT UINT64_MAX

/**
 * struct edit - one change to one message
 * @kind: of the message
 * @nth: which of its kind, from 0. A change to private data holds for later ones too.
 * @place: what is changed
 * @limit: the field's highest good value, or the length of its longest text
 * @change: how
 * @noise: the random bits for that
 */
struct edit {
	enum kind kind;
	unsigned int nth;
	struct place place;
	uint64_t limit;
	enum change change;
	uint32_t noise;
};

extern const char *const change_names[NR_CHANGES];

void tamper_plan(struct edit edit);
bool tamper_planned(enum kind kind);
bool tamper_happened(void);
void tamper_private_data(enum kind kind, void *data, uint32_t len);
bool conn_emit(struct conn *conn, enum kind kind, struct ibv_send_wr wr, const void *data,
	       uint32_t len);

#endif /* PEER_TAMPER_H */

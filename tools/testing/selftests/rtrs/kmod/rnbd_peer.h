/* SPDX-License-Identifier: GPL-2.0 */
/* A peer for RNBD that knows none of its rules. cases/rnbd_peer.py drives it, through debugfs. */
#ifndef RNBD_PEER_H
#define RNBD_PEER_H

#include <linux/fs.h>

/**
 * struct peer_file - a file in debugfs
 * @name: in the directory rnbd-peer
 * @write: takes all that one write() has brought, with a NUL after it
 * @log: the records that a read gives, and removes
 * @len: of @log
 */
struct peer_file {
	const char *name;
	int (*write)(const void *buf, size_t len);
	void *log;
	size_t len;
};

extern struct peer_file peer_connect, peer_requests, peer_listen, peer_answers;

void peer_log(struct peer_file *file, int number, const void *bytes, u32 len);
void peer_client_exit(void);
void peer_server_exit(void);

#endif /* RNBD_PEER_H */

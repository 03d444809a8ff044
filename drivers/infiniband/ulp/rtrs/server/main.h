/* SPDX-License-Identifier: GPL-2.0 */
/* What belongs to the server module as a whole. */
#ifndef RTRS_SERVER_MAIN_H
#define RTRS_SERVER_MAIN_H

#include <linux/device.h>
#include <linux/workqueue.h>

/* The parameters that several files need. */
struct rtrs_srv_params {
	bool always_invalidate;
	int max_chunk_size;
	int queue_depth;
	unsigned int protocols;
};

extern struct rtrs_srv_params rtrs_srv_params;
extern struct class rtrs_srv_class;

/* Takes messages in and sends replies. It never calls the user. */
extern struct workqueue_struct *rtrs_srv_io_wq;
/* Calls rdma_ev, which may sleep for as long as it likes. */
extern struct workqueue_struct *rtrs_srv_run_wq;
/* Handshakes. They wait for releases, so they must not stand before them. */
extern struct workqueue_struct *rtrs_srv_greet_wq;
/* Releases paths and sessions. */
extern struct workqueue_struct *rtrs_srv_release_wq;

#endif /* RTRS_SERVER_MAIN_H */

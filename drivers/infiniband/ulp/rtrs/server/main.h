/* SPDX-License-Identifier: GPL-2.0 */
/* What belongs to the server module as a whole. */
#ifndef RTRS_SERVER_MAIN_H
#define RTRS_SERVER_MAIN_H

#include <linux/device.h>
#include <rdma/rdma_cm.h>

extern struct class rtrs_srv_class;

/* Takes messages in and sends replies. It never calls the user. */
extern struct workqueue_struct *rtrs_srv_io_wq;
/* Calls rdma_ev, which may sleep for as long as it likes. */
extern struct workqueue_struct *rtrs_srv_run_wq;
/* Handshakes. They wait for releases, so they must not stand before them. */
extern struct workqueue_struct *rtrs_srv_greet_wq;
/* Releases paths and sessions. */
extern struct workqueue_struct *rtrs_srv_release_wq;

/* listen.c and accept.c */
void rtrs_srv_listen_init(int status);
int rtrs_srv_listen_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);

#endif /* RTRS_SERVER_MAIN_H */

// SPDX-License-Identifier: GPL-2.0
/*
 * The RNBD peer as a client.
 *
 * connect takes "name port address", and ends the session before. Any other text only ends it.
 * requests takes a series of &struct raw_request, and sends each once the last has ended.
 * Reading it gives the status of each, with the data of a read.
 */
#include <linux/completion.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "rnbd_peer.h"
#include "rtrs-clt.h"

#define RECONNECT_DELAY_SEC	1
#define NEVER_RECONNECT		0

struct raw_request {
	u32 data_len;
	u16 len;
	u8 is_read;
	u8 is_admin;
	u8 fill;
	u8 message[];
} __packed;

struct outcome {
	struct completion done;
	int status;
};

static struct rtrs_clt_sess *session;

static void link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
}

void peer_client_exit(void)
{
	if (session)
		rtrs_clt_close(session);
	session = NULL;
}

static int connect_write(const void *text, size_t len)
{
	struct rtrs_clt_ops ops = { .link_ev = link_ev };
	struct sockaddr_storage dst;
	struct rtrs_addr addr = { .dst = &dst };
	struct rtrs_clt_sess *opened;
	char name[64], address[64];
	u16 port;

	peer_client_exit();
	if (sscanf(text, "%63s %hu %63s", name, &port, address) != 3)
		return 0;
	if (rtrs_addr_to_sockaddr(address, strlen(address), port, &addr))
		return -EINVAL;
	opened = rtrs_clt_open(&ops, name, &addr, 1, port, 0, RECONNECT_DELAY_SEC, NEVER_RECONNECT,
			       0);
	if (!IS_ERR(opened))
		session = opened;
	return PTR_ERR_OR_ZERO(opened);
}

static void confirm(void *priv, int status)
{
	struct outcome *outcome = priv;

	outcome->status = status;
	complete(&outcome->done);
}

static int call(const struct raw_request *req, void *data)
{
	enum rtrs_clt_con_type con = req->is_admin ? RTRS_ADMIN_CON : RTRS_IO_CON;
	struct rtrs_permit *permit = rtrs_clt_get_permit(session, con, RTRS_PERMIT_WAIT);
	struct kvec vec = { (void *)req->message, req->len };
	struct outcome outcome;
	struct rtrs_clt_req_ops ops = { .priv = &outcome, .conf_fn = confirm };
	struct scatterlist sg;
	int err;

	init_completion(&outcome.done);
	sg_init_one(&sg, data, req->data_len);
	err = rtrs_clt_request(req->is_read ? READ : WRITE, &ops, session, permit, &vec, 1,
			       req->data_len, &sg, !!req->data_len);
	if (!err)
		wait_for_completion(&outcome.done);
	rtrs_clt_put_permit(session, permit);
	return err ?: outcome.status;
}

static int send_request(const struct raw_request *req)
{
	void *data = kmalloc(req->data_len ?: 1, GFP_KERNEL | __GFP_NOWARN);
	int status;

	if (!data)
		return -ENOMEM;
	memset(data, req->fill, req->data_len);
	status = call(req, data);
	peer_log(&peer_requests, status, data, req->is_read ? req->data_len : 0);
	kfree(data);
	return 0;
}

static int requests_write(const void *buf, size_t len)
{
	const void *end = buf + len;
	int err = session ? 0 : -ENOTCONN;

	while (!err && buf < end) {
		const struct raw_request *req = buf;

		if (end - buf < sizeof(*req) || end - buf < sizeof(*req) + req->len)
			return -EINVAL;
		err = send_request(req);
		buf += sizeof(*req) + req->len;
	}
	return err;
}

struct peer_file peer_connect = { "connect", connect_write };
struct peer_file peer_requests = { "requests", requests_write };

// SPDX-License-Identifier: GPL-2.0
/*
 * A relay that damages data. It passes each request on to the server at "path",
 * and flips one bit in the data of every tenth, whichever way that travels.
 */
#include <linux/completion.h>
#include <linux/module.h>
#include <linux/uio.h>

#include "rtrs-srv.h"

#define PERIOD 10

static char *path;
module_param(path, charp, 0);
static ushort server_port;
module_param(server_port, ushort, 0);
static ushort port;
module_param(port, ushort, 0);

static struct rtrs_clt_sess *onward;
static struct rtrs_srv_ctx *listener;
static atomic_t requests;

struct relayed {
	struct completion done;
	int err;
};

static void confirm(void *priv, int errno)
{
	struct relayed *relayed = priv;

	relayed->err = errno;
	complete(&relayed->done);
}

static int relay(int dir, void *data, size_t len, const struct kvec *usr)
{
	struct rtrs_permit *permit = rtrs_clt_get_permit(onward, RTRS_IO_CON, RTRS_PERMIT_WAIT);
	struct relayed relayed = { .done = COMPLETION_INITIALIZER_ONSTACK(relayed.done) };
	struct rtrs_clt_req_ops ops = { &relayed, confirm };
	struct scatterlist sg;
	int err;

	sg_init_one(&sg, data, len);
	err = rtrs_clt_request(dir, &ops, onward, permit, usr, 1, len, &sg, 1);
	if (!err)
		wait_for_completion(&relayed.done);
	rtrs_clt_put_permit(onward, permit);
	return err ?: relayed.err;
}

/* The first and the last byte take turns. */
static void damage(u8 *data, size_t len)
{
	unsigned int number = atomic_inc_return(&requests);

	if (len && number % PERIOD == 0)
		data[number / PERIOD % 2 ? 0 : len - 1] ^= BIT(number / PERIOD % BITS_PER_BYTE);
}

static int rdma_ev(void *priv, struct rtrs_srv_op *id, void *data, size_t len,
		   const void *usr, size_t usr_len)
{
	int err;

	if (id->dir == WRITE)
		damage(data, len);
	err = relay(id->dir, data, len, &(struct kvec){ (void *)usr, usr_len });
	if (id->dir == READ)
		damage(data, len);
	rtrs_srv_resp_rdma(id, err);
	return 0;
}

static int server_link_ev(struct rtrs_srv_sess *sess, enum rtrs_srv_link_ev ev, void *priv)
{
	return 0;
}

static void client_link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
}

static int __init corrupter_init(void)
{
	struct rtrs_srv_ops server_ops = { rdma_ev, server_link_ev };
	struct rtrs_clt_ops client_ops = { .link_ev = client_link_ev };
	struct sockaddr_storage src, dst;
	struct rtrs_addr addr = { &src, &dst };

	if (!path || rtrs_addr_to_sockaddr(path, strlen(path), server_port, &addr))
		return -EINVAL;
	onward = rtrs_clt_open(&client_ops, "corrupter", &addr, 1, server_port, 0, 1, 0, 0);
	if (IS_ERR(onward))
		return PTR_ERR(onward);
	listener = rtrs_srv_open(&server_ops, port);
	if (IS_ERR(listener))
		rtrs_clt_close(onward);
	return PTR_ERR_OR_ZERO(listener);
}
module_init(corrupter_init);

static void __exit corrupter_exit(void)
{
	rtrs_srv_close(listener);
	rtrs_clt_close(onward);
}
module_exit(corrupter_exit);

MODULE_DESCRIPTION("An RTRS relay that damages data, for tests");
MODULE_LICENSE("GPL");

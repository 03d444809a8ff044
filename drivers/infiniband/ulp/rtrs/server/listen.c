// SPDX-License-Identifier: GPL-2.0
/* Listening: opening and closing a server's context. */
#include <linux/ipv6.h>

#include "../core/addr.h"
#include "access.h"
#include "main.h"

#define RTRS_BACKLOG 64

/*
 * Built in, RNBD starts before the RDMA CM and this module do, so its context has
 * to wait. Initcalls run one at a time, and later nothing changes these two.
 */
static int rtrs_srv_status = -EPROBE_DEFER;
static LIST_HEAD(rtrs_early_ctxs);

/* A wildcard listener needs no device: the CM extends it to each as it comes. */
static int rtrs_srv_listen(struct rtrs_srv_ctx *ctx, struct rdma_cm_id **listener,
			   sa_family_t family, u16 port)
{
	struct sockaddr_storage any = { .ss_family = family };
	struct rdma_cm_id *id;

	rtrs_addr_set_port(&any, port);
	id = rtrs_create_id(rtrs_srv_listen_handler, ctx, &any);
	if (IS_ERR(id))
		return PTR_ERR(id);
	*listener = id;

	/* On iWARP an IPv6 listener would show IPv4 clients with mapped addresses. */
	return rdma_set_afonly(id, 1) ?: rdma_bind_addr(id, (struct sockaddr *)&any) ?:
	       rdma_listen(id, RTRS_BACKLOG);
}

static int rtrs_srv_listen_all(struct rtrs_srv_ctx *ctx)
{
	static const sa_family_t families[RTRS_NR_FAMILIES] = { AF_INET, AF_INET6, AF_IB };
	int i, err = rtrs_srv_status;

	if (!err)
		rtrs_access_announce(ctx->policy);
	for (i = 0; !err && i < RTRS_NR_FAMILIES; i++) {
		if (families[i] != AF_INET6 || ipv6_mod_enabled())
			err = rtrs_srv_listen(ctx, &ctx->ids[i], families[i], ctx->port);
		/* One device that has no IPv6, such as erdma, fails the listener for all. */
		if (err == -EAFNOSUPPORT && families[i] == AF_INET6) {
			pr_warn("rtrs: an RDMA device refuses IPv6, so port %u takes none\n",
				ctx->port);
			err = 0;
		}
	}
	if (err)
		pr_err("rtrs: cannot listen on port %u: %pe\n", ctx->port, ERR_PTR(err));
	return err;
}

/* The module has started, or failed to with @status. */
void __init rtrs_srv_listen_init(int status)
{
	struct rtrs_srv_ctx *ctx, *next;

	rtrs_srv_status = status;
	list_for_each_entry_safe(ctx, next, &rtrs_early_ctxs, early) {
		list_del_init(&ctx->early);
		rtrs_srv_listen_all(ctx);
	}
}

/**
 * rtrs_srv_open() - start serving on a port
 * @ops: the callbacks; they are copied, and may be called before this returns
 * @port: for IPv4, IPv6 and GID addresses, on every RDMA device, present or future
 *
 * Several contexts may be open, on different ports. A session's name is unique
 * across all of them. If a built-in driver calls this before RTRS has started,
 * listening begins when it has, and a failure is then only logged.
 *
 * Context: Sleeps.
 * Return: the context, or an ERR_PTR(): -EADDRNOTAVAIL if the port is taken,
 * -ENOMEM, or another error of the RDMA CM.
 */
struct rtrs_srv_ctx *rtrs_srv_open(struct rtrs_srv_ops *ops, u16 port)
{
	return rtrs_srv_open_with(ops, &(struct rtrs_srv_options){}, port);
}
EXPORT_SYMBOL_NS(rtrs_srv_open, "RTRS");

/**
 * rtrs_srv_open_with() - start serving on a port, with options
 * @ops: as for rtrs_srv_open()
 * @options: they are copied
 * @port: as for rtrs_srv_open()
 *
 * Context: Sleeps.
 * Return: as rtrs_srv_open().
 */
struct rtrs_srv_ctx *rtrs_srv_open_with(const struct rtrs_srv_ops *ops,
					const struct rtrs_srv_options *options, u16 port)
{
	struct rtrs_srv_ctx *ctx = kzalloc_obj(*ctx);
	int err = 0;

	if (!ctx)
		return ERR_PTR(-ENOMEM);
	ctx->user = *ops;
	ctx->options = *options;
	ctx->options.pdu_size = ALIGN(options->pdu_size, sizeof(u64));
	ctx->policy = &rtrs_module_policy;
	ctx->port = port;
	INIT_LIST_HEAD(&ctx->sessions);
	INIT_LIST_HEAD(&ctx->early);

	if (rtrs_srv_status == -EPROBE_DEFER)
		list_add_tail(&ctx->early, &rtrs_early_ctxs);
	else
		err = rtrs_srv_listen_all(ctx);
	if (!err)
		return ctx;

	rtrs_srv_close(ctx);
	return ERR_PTR(err);
}
EXPORT_SYMBOL_NS(rtrs_srv_open_with, "RTRS");

/**
 * rtrs_srv_close() - stop serving, and free the context
 * @ctx: the context
 *
 * It closes every path, waits until every request has been answered, and reports
 * %RTRS_SRV_LINK_EV_DISCONNECTED for each session. No callback runs after it has
 * returned.
 *
 * Context: Sleeps. Not from the callbacks.
 */
void rtrs_srv_close(struct rtrs_srv_ctx *ctx)
{
	int i;

	list_del(&ctx->early);
	for (i = 0; i < RTRS_NR_FAMILIES; i++)
		if (ctx->ids[i])
			rdma_destroy_id(ctx->ids[i]);
	rtrs_srv_close_sessions(ctx);
	kfree(ctx);
}
EXPORT_SYMBOL_NS(rtrs_srv_close, "RTRS");

// SPDX-License-Identifier: GPL-2.0
/*
 * The user of RTRS at the other end from the test peer's trials.
 *
 * RNBD believes what its messages say, so a damaged one would test RNBD. This
 * user bears any contents. It touches every byte that it is given and frees its
 * own as early as it may, for KASAN to judge, and warns if the API is broken.
 */
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "rtrs-srv.h"

#define LATE_ANSWER		(HZ / 20)
#define RECONNECT_DELAY_SEC	1
#define RECONNECT_FOR_EVER	(-1)

static ushort port;
module_param(port, ushort, 0444);
MODULE_PARM_DESC(port, "Where to serve. A user message that starts with 0 is answered late");

static struct workqueue_struct *answer_wq;
static struct rtrs_srv_ctx *server;

struct served {
	struct delayed_work work;
	atomic_t *unanswered;
	struct rtrs_srv_op *id;
	void *data;
	size_t len;
	const void *usr;
	size_t usr_len;
};

static void answer(struct served *op)
{
	kfree(kmemdup(op->usr, op->usr_len, GFP_KERNEL));
	memset(op->data, 0, op->len);
	atomic_dec(op->unanswered);
	rtrs_srv_resp_rdma(op->id, 0);
	kfree(op);
}

static void answer_late(struct work_struct *work)
{
	answer(container_of(work, struct served, work.work));
}

static int rdma_ev(void *priv, struct rtrs_srv_op *id, void *data, size_t len,
		   const void *usr, size_t usr_len)
{
	struct served *op = kmalloc_obj(*op, GFP_KERNEL | __GFP_NOFAIL);

	*op = (struct served){
		.unanswered = priv, .id = id, .data = data, .len = len,
		.usr = usr, .usr_len = usr_len,
	};
	atomic_inc(op->unanswered);
	if (usr_len && !*(const u8 *)usr) {
		INIT_DELAYED_WORK(&op->work, answer_late);
		queue_delayed_work(answer_wq, &op->work, LATE_ANSWER);
	} else {
		answer(op);
	}
	return 0;
}

static int server_link_ev(struct rtrs_srv_sess *sess, enum rtrs_srv_link_ev ev, void *priv)
{
	atomic_t *unanswered = priv;

	if (ev == RTRS_SRV_LINK_EV_CONNECTED) {
		unanswered = kzalloc_obj(*unanswered, GFP_KERNEL | __GFP_NOFAIL);
		rtrs_srv_set_sess_priv(sess, unanswered);
	} else {
		WARN_ON(atomic_read(unanswered));
		kfree(unanswered);
	}
	return 0;
}

/* What a call sends. It waits for all that it has sent at each request that ends a round. */
static const struct step {
	int dir;
	enum rtrs_clt_con_type con;
	size_t len;
	bool ends_round;
} steps[] = {
	{ READ,  RTRS_ADMIN_CON, 64, true },
	{ READ,  RTRS_IO_CON, SZ_8K + 1, true },
	{ WRITE, RTRS_IO_CON, 64 },
	{ WRITE, RTRS_IO_CON, SZ_8K + 1 },
	{ READ,  RTRS_IO_CON, 64 },
	{ READ,  RTRS_IO_CON, 0, true },
};

struct call_req {
	struct rtrs_clt_sess *sess;
	struct rtrs_permit *permit;
	struct scatterlist sg;
	void *data;
	atomic_t pending;
	int status;
};

static DECLARE_WAIT_QUEUE_HEAD(confirmations);

static void confirm(void *priv, int status)
{
	struct call_req *req = priv;

	WARN_ON(status > 0 || status < -MAX_ERRNO);
	req->status = status;
	kfree(req->data);
	rtrs_clt_put_permit(req->sess, req->permit);
	WARN_ON(!atomic_xchg(&req->pending, 0));
	wake_up(&confirmations);
}

static int submit(struct rtrs_clt_sess *sess, struct call_req *req, const struct step *step)
{
	struct rtrs_clt_req_ops ops = { .priv = req, .conf_fn = confirm };
	char usr[32] = {};
	struct kvec vec = { usr, sizeof(usr) };
	int err;

	req->sess = sess;
	err = wait_event_interruptible(confirmations,
				       (req->permit = rtrs_clt_get_permit(sess, step->con,
									  RTRS_PERMIT_NOWAIT)));
	if (err)
		return err;
	if (step->len) {
		req->data = kzalloc(step->len, GFP_KERNEL | __GFP_NOFAIL);
		sg_init_one(&req->sg, req->data, step->len);
	}
	atomic_set(&req->pending, 1);
	err = rtrs_clt_request(step->dir, &ops, sess, req->permit, &vec, 1, step->len, &req->sg,
			       !!step->len);
	if (err)
		confirm(req, err);
	return 0;
}

static bool all_confirmed(const struct call_req *reqs)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(steps); i++)
		if (atomic_read_acquire(&reqs[i].pending))
			return false;
	return true;
}

/* Returns the status of the last request, unless a signal comes first. */
static int run_steps(struct rtrs_clt_sess *sess, struct call_req *reqs)
{
	int i, err = 0;

	for (i = 0; !err && i < ARRAY_SIZE(steps); i++) {
		err = submit(sess, &reqs[i], &steps[i]);
		if (!err && steps[i].ends_round)
			err = wait_event_interruptible(confirmations, all_confirmed(reqs));
	}
	return err ?: reqs[i - 1].status;
}

static void client_link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
	might_sleep();
}

static int call_set(const char *text, const struct kernel_param *kp)
{
	struct rtrs_clt_ops ops = { .link_ev = client_link_ev };
	struct call_req reqs[ARRAY_SIZE(steps)] = {};
	struct sockaddr_storage dst;
	struct rtrs_addr addr = { .dst = &dst };
	struct rtrs_clt_sess *sess;
	int err, skip;
	u16 to_port;

	if (sscanf(text, "%hu %n", &to_port, &skip) != 1 ||
	    rtrs_addr_to_sockaddr(text + skip, strlen(text + skip), to_port, &addr))
		return -EINVAL;
	sess = rtrs_clt_open(&ops, "partner", &addr, 1, to_port, 0, RECONNECT_DELAY_SEC,
			     RECONNECT_FOR_EVER, 0);
	if (IS_ERR(sess))
		return PTR_ERR(sess);

	err = run_steps(sess, reqs);
	rtrs_clt_close(sess);
	WARN_ON(!all_confirmed(reqs));
	return err;
}

static const struct kernel_param_ops call_ops = { .set = call_set };
module_param_cb(call, &call_ops, NULL, 0200);
MODULE_PARM_DESC(call, "Write a port and an address to open a session, send requests and close it");

static int __init partner_init(void)
{
	struct rtrs_srv_ops ops = { .rdma_ev = rdma_ev, .link_ev = server_link_ev };

	answer_wq = alloc_workqueue("rtrs-partner", WQ_PERCPU, 0);
	if (!answer_wq)
		return -ENOMEM;
	server = rtrs_srv_open(&ops, port);
	if (IS_ERR(server))
		destroy_workqueue(answer_wq);
	return PTR_ERR_OR_ZERO(server);
}

static void __exit partner_exit(void)
{
	rtrs_srv_close(server);
	destroy_workqueue(answer_wq);
}

module_init(partner_init);
module_exit(partner_exit);

MODULE_DESCRIPTION("A user of RTRS for the test peer's trials");
MODULE_LICENSE("GPL");

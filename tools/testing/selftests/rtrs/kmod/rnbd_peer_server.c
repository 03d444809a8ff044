// SPDX-License-Identifier: GPL-2.0
/*
 * The RNBD peer as a server.
 *
 * listen takes a port, or 0 to stop. answers takes a series of &struct raw_answer, of which a
 * request gets the first for its type; with none it succeeds, and its data is zeros. Writing
 * to either file releases what is held. Reading answers gives each request so far: the length
 * of its data, and its message.
 */
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "rnbd_peer.h"
#include "rtrs-srv.h"

#define NONCE_OFFSET	16
#define NONCE_END	24

#define ANSWER_ONCE	BIT(0)
#define ANSWER_ECHO	BIT(1)	/* adds the nonce of a greeting to that of the reply */
#define ANSWER_HOLD	BIT(2)
#define ANSWER_QUIT	BIT(3)	/* stops listening straight afterwards */
#define ANSWER_USED	BIT(7)

struct raw_answer {
	s32 status;
	u16 type;
	u16 len;
	u8 flags;
	u8 reply[];
} __packed;

struct held {
	struct list_head node;
	struct rtrs_srv_op *op;
	int status;
};

static DEFINE_MUTEX(answers_lock);
static void *answers;
static size_t answers_len;
static LIST_HEAD(held_requests);
static struct rtrs_srv_ctx *server;

static void quit(struct work_struct *work)
{
	if (server)
		rtrs_srv_close(server);
	server = NULL;
}

static DECLARE_WORK(quit_work, quit);

static const struct raw_answer *take_answer(const void *usr, size_t usr_len)
{
	static const struct raw_answer success;
	struct raw_answer *answer;
	size_t at;

	for (at = 0; at < answers_len; at += sizeof(*answer) + answer->len) {
		answer = answers + at;
		if (answer->flags & ANSWER_USED || usr_len < sizeof(answer->type) ||
		    memcmp(usr, &answer->type, sizeof(answer->type)))
			continue;
		if (answer->flags & ANSWER_ONCE)
			answer->flags |= ANSWER_USED;
		return answer;
	}
	return &success;
}

static void hold(struct rtrs_srv_op *op, int status)
{
	struct held *held = kmalloc_obj(*held, GFP_KERNEL | __GFP_NOFAIL);

	*held = (struct held){ .op = op, .status = status };
	list_add_tail(&held->node, &held_requests);
}

static int rdma_ev(void *priv, struct rtrs_srv_op *op, void *data, size_t len, const void *usr,
		   size_t usr_len)
{
	const struct raw_answer *answer;
	u64 nonce = 0;

	mutex_lock(&answers_lock);
	peer_log(&peer_answers, len, usr, usr_len);
	answer = take_answer(usr, usr_len);
	if (usr_len >= NONCE_END)
		memcpy(&nonce, usr + NONCE_OFFSET, sizeof(nonce));
	memcpy_and_pad(data, len, answer->reply, answer->len, 0);
	if (answer->flags & ANSWER_ECHO && len >= NONCE_END)
		*(u64 *)(data + NONCE_OFFSET) += nonce;

	if (answer->flags & ANSWER_HOLD)
		hold(op, answer->status);
	else
		rtrs_srv_resp_rdma(op, answer->status);
	if (answer->flags & ANSWER_QUIT)
		queue_work(system_long_wq, &quit_work);
	mutex_unlock(&answers_lock);
	return 0;
}

static int link_ev(struct rtrs_srv_sess *sess, enum rtrs_srv_link_ev ev, void *priv)
{
	return 0;
}

static void set_answers(void *table, size_t len)
{
	struct held *held, *next;

	mutex_lock(&answers_lock);
	kfree(answers);
	answers = table;
	answers_len = len;
	list_for_each_entry_safe(held, next, &held_requests, node) {
		rtrs_srv_resp_rdma(held->op, held->status);
		kfree(held);
	}
	INIT_LIST_HEAD(&held_requests);
	mutex_unlock(&answers_lock);
}

static int answers_write(const void *buf, size_t len)
{
	const struct raw_answer *answer;
	void *table;
	size_t at;

	for (at = 0; at + sizeof(*answer) <= len; at += sizeof(*answer) + answer->len)
		answer = buf + at;
	if (at != len)
		return -EINVAL;
	table = kmemdup(buf, len, GFP_KERNEL);
	if (!table)
		return -ENOMEM;
	set_answers(table, len);
	return 0;
}

void peer_server_exit(void)
{
	set_answers(NULL, 0);
	flush_work(&quit_work);
	quit(NULL);
}

static int listen_write(const void *text, size_t len)
{
	struct rtrs_srv_ops ops = { .rdma_ev = rdma_ev, .link_ev = link_ev };
	struct rtrs_srv_ctx *opened;
	u16 port;

	if (kstrtou16(text, 10, &port))
		return -EINVAL;
	peer_server_exit();
	opened = port ? rtrs_srv_open(&ops, port) : NULL;
	if (!IS_ERR(opened))
		server = opened;
	return PTR_ERR_OR_ZERO(opened);
}

struct peer_file peer_listen = { "listen", listen_write };
struct peer_file peer_answers = { "answers", answers_write };

// SPDX-License-Identifier: GPL-2.0
/*
 * Building, sending and checking a request. Its pages are poisoned outside the
 * list, so a read that strays is seen, and it lives until its session has
 * closed, so a late or second conf_fn is seen too.
 */
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "pattern.h"
#include "request.h"

#define POISON		0xa5
#define GAPPED_ENTRY	(PAGE_SIZE / 2)
#define MUST_ALLOC	(GFP_KERNEL | __GFP_NOFAIL)

static unsigned int count_entries(const struct shape *shape)
{
	if (shape->layout == CONTIGUOUS)
		return 1;
	return DIV_ROUND_UP(shape->offset + shape->len,
			    shape->layout == GAPPED ? GAPPED_ENTRY : PAGE_SIZE);
}

/* Lists the pages backwards, so that no entry continues the one before it. */
static void build_list(struct test_request *req)
{
	const struct shape *shape = &req->shape;
	unsigned int stride = shape->layout == CHAINED ? 2 : 1;
	unsigned int slots = stride * (req->sg_cnt - 1) + 1;
	size_t room = shape->layout == GAPPED ? GAPPED_ENTRY : req->size / req->sg_cnt;
	size_t offset = shape->offset, left = shape->len;
	unsigned int i;

	req->sgl = kmalloc_array(slots, sizeof(*req->sgl), MUST_ALLOC);
	sg_init_table(req->sgl, slots);
	for (i = 0; i < req->sg_cnt; i++) {
		struct scatterlist *sg = &req->sgl[stride * i];
		void *page = req->pages + (req->sg_cnt - 1 - i) * PAGE_SIZE;

		sg_set_buf(sg, page + offset, min(left, room - offset));
		left -= sg->length;
		offset = 0;
		if (shape->layout == CHAINED && left)
			sg_chain(sg, stride, sg + stride);
	}
}

struct test_request *request_create(struct test_client *clt, struct shape shape)
{
	struct test_request *req = kzalloc_obj(*req, MUST_ALLOC);

	req->clt = clt;
	req->shape = shape;
	init_completion(&req->done);
	llist_add(&req->node, &clt->requests);
	if (!shape.len)
		return req;

	req->size = max_t(size_t, PAGE_ALIGN(shape.offset + shape.len),
			  count_entries(&shape) * PAGE_SIZE);
	req->pages = alloc_pages_exact(req->size, GFP_KERNEL);
	if (EXPECT(req->pages)) {
		req->sg_cnt = count_entries(&shape);
		build_list(req);
	}
	return req;
}

void requests_free(struct test_client *clt)
{
	struct test_request *req, *next;

	llist_for_each_entry_safe(req, next, llist_del_all(&clt->requests), node) {
		EXPECT_EQ(atomic_read(&req->pending), 0);
		if (req->pages)
			free_pages_exact(req->pages, req->size);
		kfree(req->sgl);
		kfree(req);
	}
}

static void prepare_data(struct test_request *req)
{
	size_t pos = PATTERN_DATA;
	struct scatterlist *sg;
	unsigned int i;

	if (req->pages)
		memset(req->pages, POISON, req->size);
	if (req->shape.dir == READ)
		return;
	for_each_sg(req->sgl, sg, req->sg_cnt, i) {
		pattern_fill(sg_virt(sg), sg->length, req->seed, pos);
		pos += sg->length;
	}
}

static void check_data(struct test_request *req)
{
	size_t pos = PATTERN_DATA;
	struct scatterlist *sg;
	unsigned int i;

	for_each_sg(req->sgl, sg, req->sg_cnt, i) {
		EXPECT(pattern_matches(sg_virt(sg), sg->length, req->seed, pos));
		memset(sg_virt(sg), POISON, sg->length);
		pos += sg->length;
	}
	EXPECT(!memchr_inv(req->pages, POISON, req->size));
}

/* Ends a request that was confirmed or refused. */
static void request_end(struct test_request *req)
{
	if (!EXPECT_EQ(atomic_xchg(&req->pending, 0), 1))
		return;
	atomic_dec(&req->clt->in_flight);
	if (!req->keep_permit)
		rtrs_clt_put_permit(req->clt->sess, req->permit);
}

static void conf_fn(void *priv, int status)
{
	struct test_request *req = priv;

	req->status = status;
	req->confirmed_by = in_task() ? current : NULL;
	if (!status)
		check_data(req);
	request_end(req);
	complete(&req->done);
}

/* Cuts the user message into equal elements, stored in reverse order. */
static void cut_user_message(const struct test_request *req, u8 *buf, struct kvec *vec)
{
	size_t total = req->shape.usr_len, parts = req->shape.usr_cuts + 1;
	size_t i, pos = 0;

	for (i = 0; i < parts; i++) {
		vec[i].iov_len = (i + 1) * total / parts - pos;
		vec[i].iov_base = buf + total - pos - vec[i].iov_len;
		pattern_fill(vec[i].iov_base, vec[i].iov_len, req->seed, PATTERN_USR + pos);
		pos += vec[i].iov_len;
	}
}

/* Returns what rtrs_clt_request() did, and then wipes all that it had to copy. */
int request_submit(struct test_request *req)
{
	struct rtrs_clt_req_ops ops = { .priv = req, .conf_fn = conf_fn };
	const struct shape *shape = &req->shape;
	u8 *usr = kmalloc(shape->usr_len, MUST_ALLOC);
	struct kvec vec[MAX_USR_CUTS + 1];
	static atomic_t seeds;
	int err;

	req->seed = shape->usr_len ? atomic_inc_return(&seeds) : 0;
	cut_user_message(req, usr, vec);
	prepare_data(req);
	if (!req->keep_permit)
		req->permit = rtrs_clt_get_permit(req->clt->sess, shape->con, RTRS_PERMIT_WAIT);
	reinit_completion(&req->done);
	atomic_set(&req->pending, 1);
	atomic_inc(&req->clt->in_flight);

	preempt_disable();
	err = rtrs_clt_request(shape->dir, &ops, req->clt->sess, req->permit, vec,
			       shape->usr_cuts + 1, shape->len, req->sgl, req->sg_cnt);
	preempt_enable();

	memzero_explicit(&ops, sizeof(ops));
	memzero_explicit(vec, sizeof(vec));
	kfree_sensitive(usr);
	if (err)
		request_end(req);
	return err;
}

/* Returns the status of an accepted request. */
int request_wait(struct test_request *req)
{
	if (!EXPECT(wait_for_completion_timeout(&req->done, PATIENCE_SEC * HZ)))
		return -ETIME;
	return req->status;
}

/*
 * Sends the only request of the moment, and returns its refusal or its status.
 * The server must have seen it once, as it was sent, unless it was refused.
 */
int request_run(struct test_request *req)
{
	struct test_server *srv = req->clt->srv;
	int arrived = atomic_read(&srv->arrived);
	int err = request_submit(req);

	if (err)
		return err;
	err = request_wait(req);
	EXPECT_EQ(atomic_read(&srv->arrived), arrived + 1);
	EXPECT_EQ(srv->last.dir, req->shape.dir);
	EXPECT_EQ(srv->last.len, req->shape.len);
	EXPECT_EQ(srv->last.usr_len, req->shape.usr_len);
	return err;
}

int exchange(struct test_client *clt, struct shape shape)
{
	return request_run(request_create(clt, shape));
}

/* Sends a request, and returns once the server holds it unanswered. */
struct test_request *request_start_held(struct test_client *clt, struct shape shape)
{
	struct test_request *req = request_create(clt, shape);
	int held = clt->srv->nr_held;

	clt->srv->serve = serve_later;
	if (EXPECT_EQ(request_submit(req), 0))
		EXPECT_SOON(READ_ONCE(clt->srv->nr_held) > held);
	return req;
}

// SPDX-License-Identifier: GPL-2.0
/* Queue pairs, memory, and one work request at a time. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "tamper.h"

enum {
	RECEIVE_SIZE	= NATIVE_MESSAGE_MAX,
	RXE_WC_WITH_INV	= 1 << 2,	/* rxe hands processes the kernel's value of this flag */
};

static struct ibv_mr *new_region(struct path *path, size_t size, unsigned int access)
{
	void *memory = calloc(1, size);
	struct ibv_mr *mr;

	expect(memory);
	mr = ibv_reg_mr(path->pd, memory, size, IBV_ACCESS_LOCAL_WRITE | access);
	expect(mr);
	return mr;
}

static void open_device(struct path *path, struct ibv_context *device)
{
	path->pd = ibv_alloc_pd(device);
	path->completions = ibv_create_comp_channel(device);
	expect(path->pd && path->completions);
	path->send_cq = ibv_create_cq(device, MAX_CONNS, NULL, path->completions, 0);
	path->recv_cq = ibv_create_cq(device, MAX_CONNS * NR_RECEIVES, NULL, path->completions, 0);
	expect(path->send_cq && path->recv_cq);
	path->mr = new_region(path, sizeof(*path->memory),
			      IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_MW_BIND);
	path->memory = path->mr->addr;
}

static char *receive_buffer(const struct conn *conn, unsigned int index)
{
	return (char *)conn->receives->addr + index * RECEIVE_SIZE;
}

static void post_receive(struct conn *conn, unsigned int index)
{
	struct ibv_sge sge = {
		(uintptr_t)receive_buffer(conn, index), RECEIVE_SIZE, conn->receives->lkey
	};
	struct ibv_recv_wr *bad, wr = {
		.wr_id = (conn - conn->path->conns) * NR_RECEIVES + index,
		.sg_list = &sge, .num_sge = 1,
	};

	expect(!ibv_post_recv(conn->id->qp, &wr, &bad));
}

void conn_create(struct path *path, unsigned int cid, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 2, .max_recv_wr = NR_RECEIVES,
			 .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC, .sq_sig_all = 1,
	};
	struct conn *conn = &path->conns[cid];

	if (!path->pd)
		open_device(path, id->verbs);
	attr.send_cq = path->send_cq;
	attr.recv_cq = path->recv_cq;
	expect(!rdma_create_qp(id, path->pd, &attr));
	*conn = (struct conn){
		.path = path, .id = id, .may_send = NATIVE_CREDITS, .granted = NATIVE_CREDITS,
	};
	if (cid && path->starved)
		return;
	conn->receives = new_region(path, NR_RECEIVES * RECEIVE_SIZE, 0);
	for (unsigned int i = 0; i < NR_RECEIVES; i++)
		post_receive(conn, i);
}

static bool complete(struct path *path, struct ibv_cq *cq, struct ibv_wc *wc)
{
	void *context;
	struct ibv_cq *woken;

	for (;;) {
		expect(!ibv_req_notify_cq(cq, 0));
		if (ibv_poll_cq(cq, 1, wc) == 1)
			break;
		if (path->dropped || path->stalled)
			return false;
		if (!path_sleep(path, path->completions->fd))
			continue;
		expect(!ibv_get_cq_event(path->completions, &woken, &context));
		ibv_ack_cq_events(woken, 1);
	}
	path->broken |= wc->status != IBV_WC_SUCCESS;
	return wc->status == IBV_WC_SUCCESS;
}

/* The data is copied to the path's outgoing buffer, where an RDMA READ leaves its own. */
bool conn_post(struct conn *conn, struct ibv_send_wr wr, const void *data, uint32_t len)
{
	struct path *path = conn->path;
	struct ibv_sge sge = { (uintptr_t)path->memory->out, len, path->mr->lkey };
	struct ibv_send_wr *bad;
	struct ibv_wc wc;

	expect(len <= sizeof(path->memory->out));
	if (data)
		memcpy(path->memory->out, data, len);
	wr.sg_list = &sge;
	wr.num_sge = !!len;
	conn->sent += wr.opcode == IBV_WR_SEND || wr.opcode == IBV_WR_SEND_WITH_INV;
	return !ibv_post_send(conn->id->qp, &wr, &bad) && complete(path, path->send_cq, &wc);
}

bool conn_send(struct conn *conn, const void *data, uint32_t len)
{
	return conn_post(conn, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, data, len);
}

/* Writes a request's data to the client's buffer, or reads it from there. */
bool conn_transfer(const struct request *req, enum ibv_wr_opcode opcode)
{
	struct ibv_send_wr wr = { .opcode = opcode, .wr.rdma = { req->addr, req->key } };

	if (opcode == IBV_WR_RDMA_WRITE)
		return conn_emit(req->conn, DATA, wr, req->data, req->len);
	if (!conn_post(req->conn, wr, NULL, req->len))
		return false;
	memcpy(req->data, req->conn->path->memory->out, req->len);
	return true;
}

/* Uses a memory window, since the key of a process's region cannot be invalidated. */
void conn_expose(struct request *req)
{
	struct path *path = req->conn->path;
	struct ibv_mw *window = ibv_alloc_mw(path->pd, IBV_MW_TYPE_2);
	struct ibv_send_wr wr = { .opcode = IBV_WR_BIND_MW };

	expect(window);
	req->exposed = true;
	req->addr = (uintptr_t)req->data;
	req->key = ibv_inc_rkey(window->rkey);
	wr.bind_mw.mw = window;
	wr.bind_mw.rkey = req->key;
	wr.bind_mw.bind_info = (struct ibv_mw_bind_info){
		path->mr, req->addr, req->len,
		req->write ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE
	};
	expect(conn_post(req->conn, wr, NULL, 0) || misleading);
}

bool path_receive(struct path *path, struct message *message)
{
	struct ibv_wc wc;

	if (!complete(path, path->recv_cq, &wc))
		return false;
	message->conn = &path->conns[wc.wr_id / NR_RECEIVES];
	message->len = wc.opcode == IBV_WC_RECV ? wc.byte_len : 0;
	message->has_imm = wc.wc_flags & IBV_WC_WITH_IMM;
	message->invalidated = wc.wc_flags & (IBV_WC_WITH_INV | RXE_WC_WITH_INV);
	message->imm = ntohl(wc.imm_data);
	memcpy(message->data, receive_buffer(message->conn, wc.wr_id % NR_RECEIVES), message->len);
	post_receive(message->conn, wc.wr_id % NR_RECEIVES);
	return true;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Sessions, and their commands.
 *
 * A command may wait for a device, so each runs in a work item of its own. It is a request
 * that has not been answered, which keeps its session. RTRS bounds how many there are.
 */
#include <trace/events/rnbd_srv.h>

#include "../text.h"
#include "server.h"

/* How long a close waits for the device, before it answers all the same. */
#define RNBD_CLOSE_PATIENCE HZ

/* The caller has closed the handle, and then waited for a grace period. */
static void rnbd_abandon(struct rnbd_srv_sess *sess, struct rnbd_handle *handle)
{
	scoped_guard(mutex, &rnbd_srv_mutex) {
		if (handle->released)
			return;
		handle->abandoned = true;
	}
	rtrs_srv_abandon(sess->rtrs, handle, rnbd_srv_reasons[RNBD_UNKNOWN_ID].err);
}

static void rnbd_run_close(struct rnbd_srv_sess *sess, u32 id)
{
	struct rnbd_handle *handle;

	scoped_guard(mutex, &rnbd_srv_mutex) {
		handle = xa_load(&sess->handles, id);
		if (!handle || sess->ending)
			return;
		kobject_get(&handle->kobj);
		rnbd_handle_close(handle, RNBD_UNMAPPED);
	}
	if (!wait_event_idle_timeout(rnbd_srv_wait, READ_ONCE(handle->released),
				     RNBD_CLOSE_PATIENCE)) {
		synchronize_rcu();
		rnbd_abandon(sess, handle);
	}
	scoped_guard(mutex, &rnbd_srv_mutex)
		rnbd_handle_forget(handle);
	kobject_put(&handle->kobj);
}

static void rnbd_run_query(struct rnbd_srv_sess *sess, u32 id, void *reply)
{
	struct rnbd_description device;
	struct rnbd_handle *handle;
	enum rnbd_reason reason;

	guard(mutex)(&rnbd_srv_mutex);
	handle = xa_load(&sess->handles, id);
	reason = handle && handle->closed < RNBD_NR_SERVER_REASONS ? handle->closed :
								     RNBD_UNKNOWN_ID;
	if (!reason)
		rnbd_handle_describe(handle, &device);
	rnbd_description_encode(reply, reason, &device);
}

static int rnbd_run_open(struct rnbd_srv_sess *sess, const struct rnbd_open *open, void *reply)
{
	struct rnbd_description device;
	enum rnbd_reason reason = rnbd_srv_open(sess, open, &device);

	if (open->extended)
		rnbd_description_encode(reply, reason, &device);
	else if (!reason)
		rnbd_open_reply_encode(reply, &device);
	return open->extended ? 0 : rnbd_srv_reasons[reason].err;
}

static int rnbd_list_addresses(struct rnbd_wire_listing *listing)
{
	struct rtrs_host_addr *ours __free(kfree) = kzalloc_objs(*ours, RNBD_LISTED_ADDRESSES);
	int i, count = ours ? rtrs_get_host_addrs(ours, RNBD_LISTED_ADDRESSES) : -ENOMEM;

	if (count < 0)
		return count;
	for (i = 0; i < count; i++) {
		memcpy(listing->addresses[i].bytes, &ours[i].addr, sizeof(ours[i].addr));
		listing->addresses[i].port = ours[i].port;
	}
	listing->nr_addresses = count;
	return 0;
}

/* Only the first listing has the addresses. */
static int rnbd_run_list(struct rnbd_srv_sess *sess, const char *after, void *reply)
{
	struct rnbd_wire_listing *listing __free(kfree) = kmalloc_obj(*listing);

	if (!listing)
		return -ENOMEM;
	rnbd_listing_init(listing);
	if (!*after && rnbd_list_addresses(listing))
		return -ENOMEM;
	if (*rnbd_search_path)
		listing->flags |= RNBD_SEARCHES;
	scoped_guard(mutex, &rnbd_srv_mutex)
		rnbd_exports_list(sess, after, listing);
	memcpy(reply, listing, sizeof(*listing));
	return 0;
}

/* Returns the status. */
static int rnbd_run(struct rnbd_srv_sess *sess, const struct rnbd_message *msg, void *reply)
{
	struct rnbd_command command;

	if (!rnbd_command_decode(&command, msg)) {
		rnbd_srv_refuse(sess, NULL, "-", RNBD_BAD_REQUEST, false);
		return -EINVAL;
	}
	memset(reply, 0, msg->data_len);

	switch (command.type) {
	case RNBD_GREETING:
		WRITE_ONCE(sess->priorities, command.greeting.version >= RNBD_PLAIN_VERSION);
		rnbd_greeting_reply_encode(reply, &command.greeting);
		return 0;
	case RNBD_CLOSE:
		rnbd_run_close(sess, command.id);
		return 0;
	case RNBD_QUERY:
		rnbd_run_query(sess, command.id, reply);
		return 0;
	case RNBD_LIST:
		return rnbd_run_list(sess, command.after, reply);
	default:
		return rnbd_run_open(sess, &command.open, reply);
	}
}

static void rnbd_command_work(struct work_struct *work)
{
	struct rnbd_srv_req *req = container_of(work, struct rnbd_srv_req, work);

	rtrs_srv_resp_rdma(req->op, rnbd_run(req->sess, &req->msg, req->reply));
}

static int rnbd_srv_request(void *priv, struct rtrs_srv_op *op, void *data, size_t datalen,
			    const void *usr, size_t usrlen)
{
	struct rnbd_message msg = { usr, usrlen, datalen, op->dir == READ };
	struct rnbd_srv_req *req = op->pdu;

	if (likely(rnbd_is_io(&msg)))
		return rnbd_srv_io(priv, op, &msg, data);
	if (op->blocks) {
		rnbd_srv_refuse(priv, NULL, "-", RNBD_BAD_REQUEST, false);
		return -EINVAL;
	}

	req->op = op;
	req->sess = priv;
	req->msg = msg;
	req->reply = data;
	INIT_WORK(&req->work, rnbd_command_work);
	queue_work(rnbd_srv_command_wq, &req->work);
	return 0;
}

static int rnbd_srv_sess_begin(struct rtrs_srv_sess *rtrs)
{
	struct rnbd_srv_sess *sess = kzalloc_obj(*sess);
	int err;

	if (!sess)
		return -ENOMEM;
	sess->rtrs = rtrs;
	sess->since = get_jiffies_64();
	kref_init(&sess->refs);
	xa_init_flags(&sess->handles, XA_FLAGS_ALLOC);
	rtrs_srv_get_peer(rtrs, &sess->peer);
	sess->label = rnbd_escape(sess->peer.directory);

	err = sess->label ? rtrs_srv_get_path_name(rtrs, sess->name, sizeof(sess->name)) : -ENOMEM;
	if (err) {
		kref_put(&sess->refs, rnbd_srv_sess_release);
		return err;
	}
	rtrs_srv_set_sess_priv(rtrs, sess);
	trace_rnbd_srv_session(sess->label, "begins");
	return 0;
}

/* Returns a reference to the first handle from *@id on, or NULL. */
static struct rnbd_handle *rnbd_next_handle(struct rnbd_srv_sess *sess, unsigned long *id)
{
	struct rnbd_handle *handle;

	guard(mutex)(&rnbd_srv_mutex);
	handle = xa_find(&sess->handles, id, ULONG_MAX, XA_PRESENT);
	if (handle)
		kobject_get(&handle->kobj);
	return handle;
}

/* A stuck device must not hold up the session's end, for which its successor waits. */
static void rnbd_srv_sess_ending(void *priv)
{
	struct rnbd_srv_sess *sess = priv;
	struct rnbd_handle *handle;
	unsigned long id;

	scoped_guard(mutex, &rnbd_srv_mutex) {
		WRITE_ONCE(sess->ending, true);
		wake_up_all(&rnbd_srv_wait);
		if (!sess->nr_handles)
			return;
		xa_for_each(&sess->handles, id, handle)
			rnbd_handle_close(handle, RNBD_OUTAGE);
	}
	synchronize_rcu();
	for (id = 0; (handle = rnbd_next_handle(sess, &id)); id++) {
		rnbd_abandon(sess, handle);
		kobject_put(&handle->kobj);
	}
}

static void rnbd_srv_sess_end(struct rnbd_srv_sess *sess)
{
	struct rnbd_handle *handle;
	unsigned long id;

	trace_rnbd_srv_session(sess->label, "ends");
	scoped_guard(mutex, &rnbd_srv_mutex)
		xa_for_each(&sess->handles, id, handle)
			rnbd_handle_forget(handle);
	xa_destroy(&sess->handles);
	kref_put(&sess->refs, rnbd_srv_sess_release);
}

static int rnbd_srv_link_event(struct rtrs_srv_sess *rtrs, enum rtrs_srv_link_ev event, void *priv)
{
	if (event == RTRS_SRV_LINK_EV_CONNECTED)
		return rnbd_srv_sess_begin(rtrs);
	rnbd_srv_sess_end(priv);
	return 0;
}

const struct rtrs_srv_ops rnbd_srv_ops = {
	.rdma_ev	= rnbd_srv_request,
	.link_ev	= rnbd_srv_link_event,
};

const struct rtrs_srv_options rnbd_srv_options = {
	.pdu_size	= sizeof(struct rnbd_srv_req),
	.shares_names	= true,
	.takes_large	= true,
	.prompt		= true,
	.ending		= rnbd_srv_sess_ending,
};

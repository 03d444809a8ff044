// SPDX-License-Identifier: GPL-2.0
/* Which counter an RDMA error raises, and the ib_stats directory that shows them. */
#include "counters.h"

#define RTRS_EITHER(queue, name) ((queue) == RTRS_SQ ? RTRS_CNT_sq_##name : RTRS_CNT_rq_##name)

static enum rtrs_counter rtrs_counter_of_send_status(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_MW_BIND_ERR:		return RTRS_CNT_sq_num_mwbe;
	case IB_WC_BAD_RESP_ERR:	return RTRS_CNT_sq_num_bre;
	case IB_WC_REM_OP_ERR:		return RTRS_CNT_sq_num_roe;
	case IB_WC_RETRY_EXC_ERR:	return RTRS_CNT_sq_num_tree;
	case IB_WC_RNR_RETRY_EXC_ERR:	return RTRS_CNT_sq_num_rree;
	default:			return RTRS_CNT_NONE;
	}
}

/* Some devices report a requester's fault to the responder in a completion, not an event. */
enum rtrs_counter rtrs_counter_of_status(enum rtrs_queue queue, enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_LOC_LEN_ERR:		return RTRS_EITHER(queue, num_lle);
	case IB_WC_LOC_QP_OP_ERR:	return RTRS_EITHER(queue, num_lqpoe);
	case IB_WC_LOC_PROT_ERR:	return RTRS_EITHER(queue, num_lpe);
	case IB_WC_WR_FLUSH_ERR:	return RTRS_EITHER(queue, num_wrfe);
	case IB_WC_REM_INV_REQ_ERR:	return RTRS_EITHER(queue, num_rire);
	case IB_WC_REM_ACCESS_ERR:	return RTRS_EITHER(queue, num_rae);
	case IB_WC_LOC_ACCESS_ERR:
		return queue == RTRS_RQ ? RTRS_CNT_rq_num_lae : RTRS_CNT_NONE;
	default:
		return queue == RTRS_SQ ? rtrs_counter_of_send_status(status) : RTRS_CNT_NONE;
	}
}
EXPORT_SYMBOL_GPL(rtrs_counter_of_status);

enum rtrs_counter rtrs_counter_of_event(enum ib_event_type event)
{
	switch (event) {
	case IB_EVENT_QP_REQ_ERR:	return RTRS_CNT_rq_num_rire;
	case IB_EVENT_QP_ACCESS_ERR:	return RTRS_CNT_rq_num_rae;
	case IB_EVENT_CQ_ERR:		return RTRS_CNT_num_cqovf;
	default:			return RTRS_CNT_NONE;
	}
}
EXPORT_SYMBOL_GPL(rtrs_counter_of_event);

/* Returns a bit for each counter that such a device can raise. */
u32 rtrs_counters_measurable(enum rdma_driver_id driver, enum rdma_transport_type transport)
{
	u32 set = GENMASK(RTRS_FIRST_BORROWED - 1, 0);

	/* iWARP has no receiver-not-ready. */
	if (transport == RDMA_TRANSPORT_IWARP)
		set &= ~BIT(RTRS_CNT_sq_num_rree);
	/* siw has no status for these. */
	if (driver == RDMA_DRIVER_SIW)
		set &= ~(BIT(RTRS_CNT_sq_num_tree) | BIT(RTRS_CNT_sq_num_roe) |
			 BIT(RTRS_CNT_sq_num_mwbe));
	return set;
}
EXPORT_SYMBOL_GPL(rtrs_counters_measurable);

/* What mlx4, mlx5 and bnxt_re, bnxt_re up to Linux 6.12, rxe and irdma call them. */
static const char * const rtrs_device_names[RTRS_NR_COUNTERS - RTRS_FIRST_BORROWED][5] = {
	{ "sq_num_rnr", "rnr_nak_retry_err", "rnr_naks_rcvd", "rcvd_rnr_err", "RNR received" },
	{ "rq_num_rnr", "out_of_buffer", "rx_out_of_buffer", "send_rnr_err", "RNR sent" },
	{ "sq_num_oos", "packet_seq_err", "seq_err_naks_rcvd", "rcvd_seq_err",
	  "Nak Sequence Error" },
	{ "rq_num_oos", "out_of_sequence", "oos_drop_count", "out_of_seq_request" },
};

/* Returns where @stats has @counter, or -ENOENT. */
static int rtrs_device_counter_index(const struct rdma_hw_stats *stats, enum rtrs_counter counter)
{
	int i;

	for (i = 0; i < stats->num_counters; i++)
		if (stats->descs[i].name &&
		    match_string(rtrs_device_names[counter - RTRS_FIRST_BORROWED],
				 ARRAY_SIZE(*rtrs_device_names), stats->descs[i].name) >= 0)
			return i;
	return -ENOENT;
}

/* Shows those counters of a port that its device keeps. The directory goes before the device. */
void rtrs_counters_borrow(struct rtrs_counters *counters, struct ib_device *ib, u32 port)
{
	struct rdma_hw_stats *stats;
	enum rtrs_counter counter;

	stats = ib->ops.alloc_hw_port_stats ? ib->ops.alloc_hw_port_stats(ib, port) : NULL;
	if (!stats)
		return;
	counters->ib = ib;
	counters->port = port;
	for (counter = RTRS_FIRST_BORROWED; counter < RTRS_NR_COUNTERS; counter++)
		if (rtrs_device_counter_index(stats, counter) >= 0)
			counters->shown |= BIT(counter);
	rdma_free_hw_stats_struct(stats);
}

static ssize_t rtrs_device_counter_show(struct rtrs_counters *counters, enum rtrs_counter counter,
					char *page)
{
	struct ib_device *ib = counters->ib;
	struct rdma_hw_stats *stats = ib->ops.alloc_hw_port_stats(ib, counters->port);
	int index, ret;

	if (!stats)
		return -ENOMEM;
	index = rtrs_device_counter_index(stats, counter);
	ret = index < 0 ? index : ib->ops.get_hw_stats(ib, stats, counters->port, index);
	if (ret >= 0)
		ret = sysfs_emit(page, "%llu\n", stats->value[index]);
	rdma_free_hw_stats_struct(stats);
	return ret;
}

#define RTRS_COUNTER_FILE(counter) { .name = #counter, .mode = 0444 },
static struct attribute rtrs_counter_files[] = {
	RTRS_COUNTERS(RTRS_COUNTER_FILE)
};

#define RTRS_COUNTER_FILE_PTR(counter) &rtrs_counter_files[RTRS_CNT_##counter],
static struct attribute *rtrs_counter_attrs[] = {
	RTRS_COUNTERS(RTRS_COUNTER_FILE_PTR)
	NULL
};

static struct rtrs_counters *to_counters(struct kobject *kobj)
{
	return container_of(kobj, struct rtrs_counters, kobj);
}

static umode_t rtrs_counter_mode(struct kobject *kobj, struct attribute *attr, int index)
{
	return to_counters(kobj)->shown & BIT(index) ? attr->mode : 0;
}

static const struct attribute_group rtrs_counter_group = {
	.attrs		= rtrs_counter_attrs,
	.is_visible	= rtrs_counter_mode,
};
__ATTRIBUTE_GROUPS(rtrs_counter);

static ssize_t rtrs_counter_show(struct kobject *kobj, struct attribute *attr, char *page)
{
	enum rtrs_counter counter = attr - rtrs_counter_files;

	if (counter >= RTRS_FIRST_BORROWED)
		return rtrs_device_counter_show(to_counters(kobj), counter, page);
	return sysfs_emit(page, "%lld\n", atomic64_read(&to_counters(kobj)->value[counter]));
}

static const struct sysfs_ops rtrs_counter_ops = {
	.show = rtrs_counter_show,
};

static void rtrs_counters_release(struct kobject *kobj)
{
	kfree(to_counters(kobj));
}

static const struct kobj_type rtrs_counters_type = {
	.release	= rtrs_counters_release,
	.sysfs_ops	= &rtrs_counter_ops,
	.default_groups	= rtrs_counter_groups,
};

/* The counters go with the last kobject_put(). */
struct rtrs_counters *rtrs_counters_alloc(void)
{
	struct rtrs_counters *counters = kzalloc_obj(*counters);

	if (counters)
		kobject_init(&counters->kobj, &rtrs_counters_type);
	return counters;
}

int rtrs_counters_publish(struct rtrs_counters *counters, struct kobject *parent)
{
	return kobject_add(&counters->kobj, parent, "ib_stats");
}

/* The caller keeps the directory from being published or removed meanwhile. */
void rtrs_counters_show_only(struct rtrs_counters *counters, u32 shown)
{
	if (shown == counters->shown)
		return;
	counters->shown = shown;
	if (counters->kobj.state_in_sysfs &&
	    sysfs_update_group(&counters->kobj, &rtrs_counter_group))
		pr_warn("rtrs: out of memory: an ib_stats directory is incomplete\n");
}

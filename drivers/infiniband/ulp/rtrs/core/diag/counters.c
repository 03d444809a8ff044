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
	u32 set = GENMASK(RTRS_NR_COUNTERS - 1, 0);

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
	return sysfs_emit(page, "%lld\n",
			  atomic64_read(&to_counters(kobj)->value[attr - rtrs_counter_files]));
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

// SPDX-License-Identifier: GPL-2.0
/* The files of a client's session. */
#include <linux/ctype.h>

#include "../core/sysfs.h"
#include "../core/text.h"
#include "request.h"
#include "sysfs.h"

#define RTRS_MAX_RECONNECT_ATTEMPTS 9999

#define RTRS_CLT_TIMEOUT(name, member, lowest, ms, ...)					\
	RTRS_SETTING(name, struct rtrs_clt_sess, member, ms, .min = (lowest),		\
		     .max = RTRS_MAX_TIMEOUT_MS, __VA_ARGS__)

RTRS_CLT_TIMEOUT(suspect_timeout_ms, watch.suspect_timeout_ms, 1, 100);
MODULE_PARM_DESC(suspect_timeout_ms, "Least silence after which a path is avoided (default 100)");

RTRS_CLT_TIMEOUT(failover_timeout_ms, watch.failover_timeout_ms, 1, 400);
MODULE_PARM_DESC(failover_timeout_ms,
		 "Further silence, while another path answers, that drops a path (default 400)");

RTRS_CLT_TIMEOUT(heartbeat_timeout_ms, core.heartbeat_timeout_ms, RTRS_HEARTBEAT_MIN_TIMEOUT_MS,
		 RTRS_HEARTBEAT_TIMEOUT_MS);
MODULE_PARM_DESC(heartbeat_timeout_ms, "Silence that drops any path (default 30000)");

static void rtrs_clt_resume_timeout_changed(struct rtrs_sess *sess)
{
	struct rtrs_path *path;

	mod_delayed_work(rtrs_wq, &sess->expiry, 0);
	rtrs_clt_hint(to_clt_sess(sess), RTRS_CLT_HINT_STATUS);
	rcu_read_lock();
	rtrs_for_each_up_path(path, sess)
		rtrs_conn_send_notice(path->conns[0]);
	rcu_read_unlock();
}

RTRS_CLT_TIMEOUT(resume_timeout_ms, core.resume_timeout_ms, 0, 10000,
		 .changed = rtrs_clt_resume_timeout_changed);
MODULE_PARM_DESC(resume_timeout_ms, "How long a session may wait for a path (default 10000)");

RTRS_CLT_TIMEOUT(max_hold_down_ms, max_hold_down_ms, 0, 300000);
MODULE_PARM_DESC(max_hold_down_ms,
		 "Longest that a path which fails under load is held down (default 300000)");

static void rtrs_clt_fast_failover_changed(struct rtrs_sess *sess)
{
	spin_lock_irq(&sess->lock);
	rtrs_clt_review_quarantines(sess);
	spin_unlock_irq(&sess->lock);
}

RTRS_SETTING(v2_fast_failover, struct rtrs_clt_sess, watch.fast_failover, 0, .max = 1,
	     .changed = rtrs_clt_fast_failover_changed);
MODULE_PARM_DESC(v2_fast_failover,
		 "Apply failover_timeout_ms even where that risks stale writes (default 0)");

RTRS_SETTING(mpath_policy, struct rtrs_clt_sess, policy, RTRS_SERVICE_TIME,
	     .parse = rtrs_policy_parse, .print = rtrs_policy_print);
MODULE_PARM_DESC(mpath_policy, "How sessions choose paths (default service-time)");

static void rtrs_clt_connections_changed(struct rtrs_sess *sess)
{
	struct rtrs_path *path;

	guard(rcu)();
	rtrs_for_each_up_path(path, sess)
		rtrs_demand_review(to_clt_path(path));
}

#define RTRS_CLT_CONNECTIONS(name, count)						\
	RTRS_SETTING(name, struct rtrs_clt_sess, name, count, .min = RTRS_FIRST_CONNS,	\
		     .max = RTRS_MAX_CONNS, .changed = rtrs_clt_connections_changed)

RTRS_CLT_CONNECTIONS(min_connections, RTRS_FIRST_CONNS);
MODULE_PARM_DESC(min_connections, "Connections that a path keeps when idle (default 2)");

RTRS_CLT_CONNECTIONS(max_connections, RTRS_MAX_CONNS);
MODULE_PARM_DESC(max_connections, "Connections in a path (default 4096)");

RTRS_CLT_TIMEOUT(connection_idle_ms, connection_idle_ms, 100, 60000);
MODULE_PARM_DESC(connection_idle_ms, "Idle time that closes a further connection (default 60000)");

static struct attribute *rtrs_clt_setting_attrs[] = {
	&rtrs_setting_mpath_policy.file.attr,
	&rtrs_setting_suspect_timeout_ms.file.attr,
	&rtrs_setting_failover_timeout_ms.file.attr,
	&rtrs_setting_heartbeat_timeout_ms.file.attr,
	&rtrs_setting_resume_timeout_ms.file.attr,
	&rtrs_setting_max_hold_down_ms.file.attr,
	&rtrs_setting_v2_fast_failover.file.attr,
	&rtrs_setting_min_connections.file.attr,
	&rtrs_setting_max_connections.file.attr,
	&rtrs_setting_connection_idle_ms.file.attr,
	NULL
};

const struct attribute_group rtrs_clt_settings = {
	.attrs = rtrs_clt_setting_attrs,
};

static struct rtrs_clt_sess *dev_to_sess(struct device *dev)
{
	return container_of(dev, struct rtrs_clt_sess, core.dev);
}

static int rtrs_clt_refuse(struct device *dev, struct device_attribute *attr, const char *text,
			   size_t len, int err, const char *why)
{
	rtrs_text_refuse(dev_to_sess(dev)->core.label, attr->attr.name, text, len, why);
	return err;
}

static ssize_t max_reconnect_attempts_show(struct device *dev, struct device_attribute *attr,
					   char *page)
{
	return sysfs_emit(page, "%d\n", READ_ONCE(dev_to_sess(dev)->max_reconnect_attempts));
}

static ssize_t max_reconnect_attempts_store(struct device *dev, struct device_attribute *attr,
					    const char *text, size_t len)
{
	int err = 0, value = dev_to_sess(dev)->user_reconnect_attempts;

	if (!rtrs_text_is(text, len, "default"))
		err = rtrs_text_to_int(text, len, &value);
	if (err || value < -1 || value > RTRS_MAX_RECONNECT_ATTEMPTS)
		return rtrs_clt_refuse(dev, attr, text, len, err ?: -EINVAL,
				       "expected a number from -1 to 9999");
	WRITE_ONCE(dev_to_sess(dev)->max_reconnect_attempts, value);
	return len;
}
static DEVICE_ATTR_RW(max_reconnect_attempts);

static ssize_t evicted_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%d\n", rtrs_sess_in(rtrs_dev_sess(dev), RTRS_KEPT_OUT));
}
static DEVICE_ATTR_RO(evicted);

static ssize_t queue_depth_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", rtrs_clt_sess_depth(dev_to_sess(dev)));
}
static DEVICE_ATTR_RO(queue_depth);

static ssize_t max_io_size_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", rtrs_clt_max_io_size(dev_to_sess(dev)));
}
static DEVICE_ATTR_RO(max_io_size);

static ssize_t add_path_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "Usage: echo [<source addr>@]<destination addr> > add_path\n\n"
				"*addr ::= [ ip:<ipv4|ipv6> | gid:<gid> ]\n");
}

/* Cuts "tos=" and what follows from the end of a line, with the comma or space before it. */
static int rtrs_clt_take_tos(const char *line, size_t *len, int *tos)
{
	const char *end = line + *len, *option = line;

	while (option < end && !((*option == ',' || isspace(*option)) &&
				 rtrs_text_starts(option + 1, end - option - 1, "tos=")))
		option++;
	if (option == end)
		return 0;

	*len = option - line;
	option = memchr(option, '=', end - option) + 1;
	if (rtrs_text_to_int(option, end - option, tos))
		return -EINVAL;
	return *tos < rtrs_clt_tos.min || *tos > rtrs_clt_tos.max ? -EINVAL : 0;
}

static ssize_t add_path_store(struct device *dev, struct device_attribute *attr,
			      const char *text, size_t len)
{
	struct rtrs_clt_sess *sess = dev_to_sess(dev);
	int err, tos = RTRS_TOS_OF_MODULE;
	size_t line_len = strcspn(text, "\n");
	struct sockaddr_storage src, dst;
	struct rtrs_addr addr = { &src, &dst };

	if (rtrs_clt_take_tos(text, &line_len, &tos))
		return rtrs_clt_refuse(dev, attr, text, len, -EINVAL,
				       "expected tos= to end the line, with a number from -1 to 255");
	if (rtrs_addr_to_sockaddr(text, line_len, sess->port, &addr))
		return rtrs_clt_refuse(dev, attr, text, len, -EINVAL,
				       "expected [source@]destination, each ip:<address> or gid:<gid>; only rtrsctl takes host names");

	err = rtrs_clt_path_add(sess, &addr, tos);
	rtrs_clt_sess_settle(sess);
	return err ?: len;
}
static DEVICE_ATTR_RW(add_path);

static struct attribute *rtrs_clt_sess_attrs[] = {
	&dev_attr_max_reconnect_attempts.attr,
	&dev_attr_evicted.attr,
	&dev_attr_queue_depth.attr,
	&dev_attr_max_io_size.attr,
	&dev_attr_add_path.attr,
	NULL
};

static const struct attribute_group rtrs_clt_sess_group = {
	.attrs = rtrs_clt_sess_attrs,
};

RTRS_HOSTNAME_GROUP(rtrs_clt_hostname_group, srv_hostname);

const struct attribute_group *rtrs_clt_sess_groups[] = {
	&rtrs_sess_group,
	&rtrs_clt_sess_group,
	&rtrs_clt_settings,
	&rtrs_clt_hostname_group,
	NULL
};

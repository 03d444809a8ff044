// SPDX-License-Identifier: GPL-2.0
/* The files of a client's session. */
#include "../core/sysfs.h"
#include "../core/text.h"
#include "session.h"
#include "sysfs.h"

#define RTRS_MAX_RECONNECT_ATTEMPTS 9999

static const struct {
	const char *name;
	const char *initials;
} rtrs_policies[] = {
	[RTRS_ROUND_ROBIN]	= { "round-robin", "RR" },
	[RTRS_MIN_INFLIGHT]	= { "min-inflight", "MI" },
	[RTRS_MIN_LATENCY]	= { "min-latency", "ML" },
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
	int value, err = rtrs_text_to_int(text, len, &value);

	if (err || value < -1 || value > RTRS_MAX_RECONNECT_ATTEMPTS)
		return rtrs_clt_refuse(dev, attr, text, len, err ?: -EINVAL,
				       "expected a number from -1 to 9999");
	WRITE_ONCE(dev_to_sess(dev)->max_reconnect_attempts, value);
	return len;
}
static DEVICE_ATTR_RW(max_reconnect_attempts);

static ssize_t mpath_policy_show(struct device *dev, struct device_attribute *attr, char *page)
{
	enum rtrs_policy policy = READ_ONCE(dev_to_sess(dev)->policy);

	return sysfs_emit(page, "%s (%s: %d)\n", rtrs_policies[policy].name,
			  rtrs_policies[policy].initials, policy);
}

/* Anything may follow a name, so that what was read can be written back. */
static int rtrs_policy_parse(const char *text, size_t len)
{
	int policy;

	if (!rtrs_text_to_int(text, len, &policy))
		return policy >= 0 && policy < RTRS_NR_POLICIES ? policy : -EINVAL;

	for (policy = 0; policy < RTRS_NR_POLICIES; policy++)
		if (rtrs_text_starts(text, len, rtrs_policies[policy].name) ||
		    rtrs_text_is(text, len, rtrs_policies[policy].initials))
			return policy;
	return -EINVAL;
}

static ssize_t mpath_policy_store(struct device *dev, struct device_attribute *attr,
				  const char *text, size_t len)
{
	int policy = rtrs_policy_parse(text, len);

	if (policy < 0)
		return rtrs_clt_refuse(dev, attr, text, len, policy,
				       "expected round-robin, min-inflight or min-latency");
	WRITE_ONCE(dev_to_sess(dev)->policy, policy);
	return len;
}
static DEVICE_ATTR_RW(mpath_policy);

static ssize_t add_path_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "Usage: echo [<source addr>@]<destination addr> > add_path\n\n"
				"*addr ::= [ ip:<ipv4|ipv6> | gid:<gid> ]\n");
}

static ssize_t add_path_store(struct device *dev, struct device_attribute *attr,
			      const char *text, size_t len)
{
	struct rtrs_clt_sess *sess = dev_to_sess(dev);
	struct sockaddr_storage src, dst;
	struct rtrs_addr addr = { &src, &dst };
	int err;

	if (rtrs_addr_to_sockaddr(text, strcspn(text, "\n"), sess->port, &addr))
		return rtrs_clt_refuse(dev, attr, text, len, -EINVAL,
				       "expected [source@]destination, each ip:<address> or gid:<gid>");
	err = rtrs_clt_path_add(sess, &addr);
	flush_work(&sess->link_work);
	return err ?: len;
}
static DEVICE_ATTR_RW(add_path);

static struct attribute *rtrs_clt_sess_attrs[] = {
	&dev_attr_max_reconnect_attempts.attr,
	&dev_attr_mpath_policy.attr,
	&dev_attr_add_path.attr,
	NULL
};

static const struct attribute_group rtrs_clt_sess_group = {
	.attrs = rtrs_clt_sess_attrs,
};

static RTRS_HOSTNAME_ATTR(srv_hostname);

static struct attribute *rtrs_clt_hostname_attrs[] = {
	&dev_attr_srv_hostname.attr,
	NULL
};

static const struct attribute_group rtrs_clt_hostname_group = {
	.attrs		= rtrs_clt_hostname_attrs,
	.is_visible	= rtrs_hostname_mode,
};

const struct attribute_group *rtrs_clt_sess_groups[] = {
	&rtrs_sess_group,
	&rtrs_clt_sess_group,
	&rtrs_clt_hostname_group,
	NULL
};

/* The caller holds a path, so the session's directory is there. */
void rtrs_clt_sysfs_set_hostname(struct rtrs_clt_sess *sess, const char *hostname)
{
	mutex_lock(&sess->core.mutex);
	if (rtrs_sess_set_hostname(&sess->core, hostname) &&
	    sysfs_update_group(&sess->core.dev.kobj, &rtrs_clt_hostname_group))
		pr_warn("rtrs: %s: out of memory: srv_hostname is missing\n", sess->core.label);
	mutex_unlock(&sess->core.mutex);
}

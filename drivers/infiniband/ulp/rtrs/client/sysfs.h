/* SPDX-License-Identifier: GPL-2.0 */
/* The client's own sysfs files. */
#ifndef RTRS_CLIENT_SYSFS_H
#define RTRS_CLIENT_SYSFS_H

#include <linux/sysfs.h>

struct rtrs_clt_sess;

extern const struct attribute_group *rtrs_clt_sess_groups[];
extern const struct attribute_group rtrs_clt_settings;
extern const struct attribute_group rtrs_clt_path_group;
extern const struct attribute_group rtrs_clt_stats_group;

void rtrs_clt_sysfs_set_hostname(struct rtrs_clt_sess *sess, const char *hostname);

#endif /* RTRS_CLIENT_SYSFS_H */

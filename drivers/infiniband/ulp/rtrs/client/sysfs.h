/* SPDX-License-Identifier: GPL-2.0 */
/* The client's own sysfs files. */
#ifndef RTRS_CLIENT_SYSFS_H
#define RTRS_CLIENT_SYSFS_H

#include <linux/sysfs.h>

extern const struct attribute_group *rtrs_clt_sess_groups[];
extern const struct attribute_group rtrs_clt_settings;
extern const struct attribute_group rtrs_clt_path_group;
extern const struct attribute_group rtrs_clt_stats_group;
extern const struct attribute_group rtrs_clt_hostname_group;

#endif /* RTRS_CLIENT_SYSFS_H */

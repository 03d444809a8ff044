/* SPDX-License-Identifier: GPL-2.0 */
/* The server's own sysfs files. */
#ifndef RTRS_SERVER_SYSFS_H
#define RTRS_SERVER_SYSFS_H

#include <linux/sysfs.h>

extern const struct attribute_group *rtrs_srv_sess_groups[];
extern const struct attribute_group rtrs_srv_hostname_group;
extern const struct attribute_group rtrs_srv_settings;
extern const struct attribute_group rtrs_srv_path_group;
extern const struct attribute_group rtrs_srv_stats_group;

int rtrs_srv_sysfs_init(void);
void rtrs_srv_sysfs_exit(void);

#endif /* RTRS_SERVER_SYSFS_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* Uevents for the changes of a path's state. */
#ifndef RTRS_CORE_UEVENT_H
#define RTRS_CORE_UEVENT_H

struct rtrs_path;
struct rtrs_sess;

void rtrs_uevents_init(struct rtrs_sess *sess);
void rtrs_path_uevent(struct rtrs_path *path);

#endif /* RTRS_CORE_UEVENT_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* Whether this machine is itself the reason for a silence. */
#ifndef RTRS_CLIENT_STALL_H
#define RTRS_CLIENT_STALL_H

#include <linux/types.h>

void rtrs_stall_note(unsigned long due);
bool rtrs_stall_check(void);
void rtrs_stall_init(void);
void rtrs_stall_exit(void);

#endif /* RTRS_CLIENT_STALL_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* Other programs, and the signals that ask this one to stop. */
#ifndef RTRSCTL_UTIL_PROCESS_H
#define RTRSCTL_UTIL_PROCESS_H

#include <sys/types.h>

#include "util.h"

void process_defer_signals(void);
int process_pause(long long ns);
int process_run(char * const *argv, int *exit_status);
pid_t process_fork(void);
bool process_wait(pid_t child, long long deadline_ns, int *exit_status);

#endif /* RTRSCTL_UTIL_PROCESS_H */

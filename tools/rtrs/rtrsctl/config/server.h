/* SPDX-License-Identifier: GPL-2.0 */
/* Starting and stopping the server that a [server] section describes. */
#ifndef RTRSCTL_CONFIG_SERVER_H
#define RTRSCTL_CONFIG_SERVER_H

#include "config.h"
#include "kernel/module.h"

int server_check(const struct config *config, const struct config *old);
int server_load(const struct section *server);
bool server_listens(void);
int server_listen(const struct config *config);
void server_undo_listen(void);
int server_set_policy(const struct config *config);
int server_change_policy(const struct config *config, const struct config *old);
int server_open(void);
int server_forget_policy(void);
int server_stop(const struct config *old);

#endif /* RTRSCTL_CONFIG_SERVER_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses and paths as people type them. */
#ifndef RTRSCTL_UTIL_ADDRESS_H
#define RTRSCTL_UTIL_ADDRESS_H

#include "names.h"

#define PATH_NAME_SIZE 128

bool address_parse_path(char name[PATH_NAME_SIZE], const char *text);
bool address_parse_typed(char name[PATH_NAME_SIZE], const char *text);
int address_port(const char *text);
int address_common_port(char * const *texts, int *port);
struct names address_candidates(const char *name);
const char *address_destination(const char *name);
const char *address_path_fault(const char *name);
int address_path(char name[PATH_NAME_SIZE], const char *text);

#endif /* RTRSCTL_UTIL_ADDRESS_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* The ports of this machine's RDMA devices, and their error counters. */
#ifndef RTRSCTL_KERNEL_PORT_H
#define RTRSCTL_KERNEL_PORT_H

#include "session.h"

#define NR_COUNTERS 28

/* From this one on, only a device can count them. */
#define FIRST_OF_DEVICE 19

struct counter {
	const char *name;
	const char *meaning;
	const char *aliases[4];
};

extern const struct counter counters[NR_COUNTERS];

/**
 * struct reading - a counter's value
 * @value: the count, or UNKNOWN if it cannot be measured
 * @source: "path" or "port" if RTRS counts it, "device" if that does, or "unmeasurable"
 * @alias: the device's name for it, if the device counts it
 */
struct reading {
	long long value;
	const char *source;
	const char *alias;
};

struct port {
	char device[sizeof(((struct path *)0)->device)];
	long long number;
	char state[WORD_SIZE];
	struct reading readings[NR_COUNTERS];
};

struct ports {
	struct port *of;
	size_t count;
};

#define for_each_port(port, ports) \
	for (port = (ports)->of; port != (ports)->of + (ports)->count; port++)

/* The caller frees the array. */
struct ports ports_read(void);
const struct port *port_of_path(const struct ports *ports, const struct path *path);
bool port_is_up(const struct port *port);
long long port_count(const struct port *port, const char *name);
long long port_hw_count(const struct port *port, const char *name);
const char *port_netdev(char name[WORD_SIZE], const struct port *port);
struct reading path_reading(const struct path *path, const struct port *port, size_t counter);

#endif /* RTRSCTL_KERNEL_PORT_H */

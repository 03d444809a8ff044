/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STRICT_H
#define STRICT_H

#include <rdma/ib_verbs.h>

/**
 * struct profile - the limits and quirks of a real adapter, from its driver's source
 * @name: as the parameter has it
 * @sge: entries in a send
 * @read_sge: entries in an RDMA read
 * @pages: in a region
 * @spare_inline: the inline room that a queue pair has though none was asked for
 * @vendor: its PCI vendor, if RTRS must know that
 * @rounds_inline_down: long inline data must be a multiple of 16 bytes
 * @mapping_sleeps: ib_map_mr_sg() may sleep
 * @cannot_invalidate: it refuses %IB_WR_LOCAL_INV
 * @no_ipv6: it refuses such a listener
 */
struct profile {
	const char *name;
	int sge;
	int read_sge;
	u32 pages;
	u32 spare_inline;
	u32 vendor;
	bool rounds_inline_down;
	bool mapping_sleeps;
	bool cannot_invalidate;
	bool no_ipv6;
};

extern const struct profile *profile;

/* The lab's guests end at a warning. */
#define violates(condition, what) WARN(condition, "strict adapter: %s\n", what)

/* main.c */
const struct ib_device_ops *soft_ops(const struct ib_device *ib);
int firmware_command(void);

/* queues.c */
void watch_queues(struct ib_device *ib);

#endif /* STRICT_H */

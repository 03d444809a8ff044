/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's records of dropped paths, and of refused connections and disks. */
#ifndef RTRSCTL_KERNEL_DROP_H
#define RTRSCTL_KERNEL_DROP_H

#include "util/address.h"
#include "util/text.h"

/**
 * struct drop - one record
 * @time: when, or 0 if there is no record
 * @session: its label, or "" if that is not known
 * @path: its name, or "" likewise
 * @disk: the device, if the doctor has made the record about a disk; or ""
 * @export: the label of the server's name for a disk, if the record is about one; or ""
 * @reason: the name of the reason
 * @code: that of the reason behind it, such as the peer's; or "" if that is not known
 * @side: the name of the one that decided it, or ""
 * @step: how far the path had come, or ""
 * @err: the positive errno
 * @detail: in words
 */
struct drop {
	time_t time;
	char session[LABEL_SIZE];
	char path[PATH_NAME_SIZE];
	char disk[WORD_SIZE];
	char export[LABEL_SIZE];
	char reason[WORD_SIZE];
	char code[WORD_SIZE];
	char side[WORD_SIZE];
	char step[WORD_SIZE];
	int err;
	char detail[320];
};

struct drops {
	struct drop *of;
	size_t count;
};

bool drop_is_recent(const struct drop *drop);
void drop_parse(struct drop *drop, const char *text);
struct drops drops_read(const char *dir, const char *file);
struct drops drops_logged(const char *side);
void drop_print(FILE *to, const struct drop *drop);

#endif /* RTRSCTL_KERNEL_DROP_H */

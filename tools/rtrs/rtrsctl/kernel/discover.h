/* SPDX-License-Identifier: GPL-2.0 */
/* Asking a server what it exports to this client, and at which addresses it can be reached. */
#ifndef RTRSCTL_KERNEL_DISCOVER_H
#define RTRSCTL_KERNEL_DISCOVER_H

#include "util/names.h"
#include "util/text.h"

/* @name is a label, as text_label() makes it. @access is read, write or shared. */
struct offer {
	char name[LABEL_SIZE];
	char access[WORD_SIZE];
};

/**
 * struct discovery - a server's answer
 * @offers: the exports that this client may open, sorted by name
 * @nr_offers: how many
 * @paths: that together use every port of either end which can reach the other. Each is as
 *	address_path() names it, and the first leads to the address that was asked.
 * @searches: the server also has a dev_search_path, whose devices it does not list
 * @unsupported: the discovery has failed only because an end is mainline's, or too old
 */
struct discovery {
	struct offer *offers;
	size_t nr_offers;
	struct names paths;
	bool searches;
	bool unsupported;
};

int discover(struct discovery *found, const char *session, const char *path, const char *port);
int discovery_explain_unsupported(void);
void discovery_free(struct discovery *found);

#endif /* RTRSCTL_KERNEL_DISCOVER_H */

// SPDX-License-Identifier: GPL-2.0
/*
 * Asking a server for its addresses, and for the exports that we may open.
 *
 * This runs in the work item "life" of a disk without a name, in place of the open. So a
 * discovery shares a session or makes one as a map does, and can be killed in the same way.
 */
#include "client.h"

/* A server that goes on beyond this many exports is not believed. */
#define RNBD_MAX_LISTED 65536

/* Keeps the listing that is in the disk's buffer. */
static struct rnbd_wire_listing *rnbd_listing_keep(struct rnbd_disk *disk)
{
	struct rnbd_listing *listing = kmalloc_obj(*listing);

	if (!listing)
		return NULL;
	memcpy(&listing->wire, disk->reply, sizeof(listing->wire));
	list_add_tail(&listing->node, &disk->listings);
	return &listing->wire;
}

static enum rnbd_reason rnbd_list_all(struct rnbd_disk *disk, u32 epoch)
{
	struct rnbd_wire_listing *listing;
	enum rnbd_reason reason;
	const char *after = "";
	unsigned int listed;

	for (listed = 0; listed < RNBD_MAX_LISTED; listed += RNBD_LISTED_EXPORTS) {
		if (READ_ONCE(disk->unmapping))
			return RNBD_UNMAPPED;
		reason = rnbd_call_list(disk, epoch, after);
		if (reason)
			return reason;
		listing = rnbd_listing_keep(disk);
		if (!listing)
			return RNBD_NO_MEMORY;
		if (!(listing->flags & RNBD_MORE_EXPORTS))
			return RNBD_NONE;
		after = listing->exports[RNBD_LISTED_EXPORTS - 1].name;
	}
	return RNBD_BAD_REPLY;
}

static int rnbd_list_failed(struct rnbd_disk *disk, int err, const char *why)
{
	pr_err_ratelimited("rnbd: client %s: cannot discover: %s\n", disk->sess->label, why);
	return err;
}

/* Fills the disk's listings. Returns 0, or logs why not. */
int rnbd_list(struct rnbd_disk *disk)
{
	u32 epoch = READ_ONCE(disk->sess->epoch);
	enum rnbd_reason reason;
	bool extended;

	reason = rnbd_greet(disk, epoch, &extended) ?:
		 extended ? rnbd_list_all(disk, epoch) : RNBD_UNSUPPORTED;
	switch (reason) {
	case RNBD_NONE:
		return 0;
	case RNBD_UNMAPPED:
		return -EINTR;
	case RNBD_UNSUPPORTED:
		return rnbd_list_failed(disk, -EOPNOTSUPP,
					"the server's RNBD is mainline's or an older one, which lists nothing");
	case RNBD_OUTAGE:
	case RNBD_NO_MEMORY:
		return rnbd_list_failed(disk, rnbd_clt_reasons[reason].err,
					rnbd_clt_reasons[reason].text);
	default:
		return rnbd_list_failed(disk, -EPROTO, "the server's listing is not valid");
	}
}

void rnbd_listings_free(struct rnbd_disk *disk)
{
	struct rnbd_listing *listing, *next;

	list_for_each_entry_safe(listing, next, &disk->listings, node)
		kfree(listing);
}

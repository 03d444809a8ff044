/* SPDX-License-Identifier: GPL-2.0 */
/* Faults of particular drivers that we steer around. Other devices pay nothing for them. */
#ifndef RTRS_CORE_QUIRKS_H
#define RTRS_CORE_QUIRKS_H

#include <linux/pci_ids.h>
#include <rdma/ib_verbs.h>

static inline bool rtrs_is_rxe(const struct ib_device *ib)
{
	return ib->ops.driver_id == RDMA_DRIVER_RXE;
}

static inline bool rtrs_is_hns(const struct ib_device *ib)
{
	return ib->attrs.vendor_id == PCI_VENDOR_ID_HUAWEI;
}

/*
 * If a late or repeated acknowledgment arrives between two packets of an RDMA read's
 * response, rxe warns, and completes the unfinished read as a success. A read is safe
 * if its response is one packet, or if its queue pair never has a send acknowledged.
 */
static inline bool rtrs_quirk_acks_spoil_reads(const struct ib_device *ib)
{
	return rtrs_is_rxe(ib);
}

/*
 * When rxe resends, it also repeats every registration that is queued behind the lost
 * packet. That fails the queue pair, or revives a key that the peer has invalidated.
 * A local invalidation waits for all earlier work, and so shields what follows it.
 */
static inline bool rtrs_quirk_repeats_registrations(const struct ib_device *ib)
{
	return rtrs_is_rxe(ib);
}

/*
 * hns rounds down the slots that it takes for longer inline data, so the next work request
 * can overwrite the end of that.
 */
static inline u32 rtrs_quirk_inline_limit(const struct ib_device *ib)
{
	return rtrs_is_hns(ib) ? 32 : U32_MAX;
}

/* hns allocates with GFP_KERNEL in ib_map_mr_sg(). */
static inline bool rtrs_quirk_mapping_sleeps(const struct ib_device *ib)
{
	return rtrs_is_hns(ib);
}

/* hns refuses IB_WR_LOCAL_INV. */
static inline bool rtrs_quirk_cannot_invalidate(const struct ib_device *ib)
{
	return rtrs_is_hns(ib);
}

/*
 * siw lends the pages of an RDMA read's response to TCP, which may send them again after
 * the queue pair has gone. The peer would then get whatever they hold by that time.
 */
static inline bool rtrs_quirk_lends_read_pages(const struct ib_device *ib)
{
	return ib->ops.driver_id == RDMA_DRIVER_SIW;
}

/*
 * rxe fails the device's management queue pair for good if it cannot send a message of the
 * CM. Nothing then connects through that device until it is deleted and added again.
 */
static inline bool rtrs_quirk_unsent_mad_is_fatal(const struct ib_device *ib)
{
	return rtrs_is_rxe(ib);
}

#endif /* RTRS_CORE_QUIRKS_H */

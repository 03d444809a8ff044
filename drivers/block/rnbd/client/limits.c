// SPDX-License-Identifier: GPL-2.0
/* Giving a disk the limits of its device and of its session. */
#include "client.h"

static void rnbd_limits_fill(struct queue_limits *limits, const struct rnbd_description *device,
			     const struct rtrs_attrs *attrs, bool extended)
{
	limits->logical_block_size = device->proof.logical_block_size;
	limits->physical_block_size = device->physical_block_size;
	limits->alignment_offset = device->alignment_offset;
	limits->io_min = device->io_min;
	limits->io_opt = extended ? device->io_opt : attrs->max_io_size;
	limits->max_hw_discard_sectors = device->max_discard_sectors;
	limits->discard_granularity = device->discard_granularity;
	limits->discard_alignment = device->discard_alignment;
	limits->max_write_zeroes_sectors = device->max_zeroes_sectors;
	limits->max_secure_erase_sectors = device->max_erase_sectors;

	/* The server's block layer splits a request that is too large for the device. */
	limits->max_hw_sectors = attrs->max_io_size >> SECTOR_SHIFT;
	limits->max_segments = attrs->max_segments;
	limits->virt_boundary_mask = SZ_4K - 1;
	limits->max_segment_size = UINT_MAX;

	limits->features &= ~(BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA | BLK_FEAT_ROTATIONAL);
	if (device->features & RNBD_HAS_CACHE)
		limits->features |= BLK_FEAT_WRITE_CACHE;
	if (device->features & RNBD_HAS_CACHE && device->features & RNBD_HAS_FUA)
		limits->features |= BLK_FEAT_FUA;
	if (device->features & RNBD_ROTATES)
		limits->features |= BLK_FEAT_ROTATIONAL;
}

/* This freezes the queue, so the disk must be new or failed: it then has no request for long. */
enum rnbd_reason rnbd_limits_set(struct rnbd_disk *disk, const struct rnbd_description *device)
{
	u32 block = device->proof.logical_block_size;
	struct request_queue *queue = disk->gd->queue;
	struct queue_limits limits;
	struct rtrs_attrs attrs;

	if (rtrs_clt_query_large(disk->sess->rtrs, &attrs))
		return RNBD_OUTAGE;
	if (blk_validate_block_size(block) || attrs.max_io_size < max_t(u32, block, PAGE_SIZE))
		return RNBD_BAD_REPLY;

	limits = queue_limits_start_update(queue);
	rnbd_limits_fill(&limits, device, &attrs, disk->open.extended);
	if (queue_limits_commit_update_frozen(queue, &limits))
		return RNBD_BAD_REPLY;
	disk->has_cache = device->features & RNBD_HAS_CACHE;
	return RNBD_NONE;
}

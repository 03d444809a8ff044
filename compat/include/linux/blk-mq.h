/* SPDX-License-Identifier: GPL-2.0 */
/* The newest kernel's request queues, for older ones. */
#include_next <linux/blk-mq.h>

#if !defined(RTRS_COMPAT_BLK_MQ_H) && !defined(RTRS_PROBING)
#define RTRS_COMPAT_BLK_MQ_H

/* Merging had to be asked for, and the driver always gives this flag. */
#ifdef HAVE_SHOULD_MERGE
#define BLK_MQ_F_NO_SCHED_BY_DEFAULT (BLK_MQ_F_NO_SCHED_BY_DEFAULT | BLK_MQ_F_SHOULD_MERGE)
#endif

/*
 * A list of requests was just a pointer to the first. And until Linux 6.7, the driver had to
 * enter what it took from such a list in the table of busy requests.
 */
#ifndef HAVE_RQ_LIST
static inline void compat_list_pop(struct request **list)
{
	struct request *rq = rq_list_pop(list);

	WRITE_ONCE(rq->mq_hctx->tags->rqs[rq->tag], rq);
}

#define rq_list request *
#undef rq_list_pop
#define rq_list_pop compat_list_pop
#endif

#ifndef HAVE_MAP_SG_WITHOUT_QUEUE
#define blk_rq_map_sg(rq, list) blk_rq_map_sg((rq)->q, rq, list)
#endif

/*
 * Linux 6.1 lets only a task free a polled bio to its cache, but our poll queues keep their
 * interrupts. No probe can show that, so this is for all kernels of about that age.
 */
#ifndef HAVE_BLK_MODE
static inline void compat_start_request(struct request *rq)
{
	struct bio *bio;

	if (rq->cmd_flags & REQ_POLLED)
		__rq_for_each_bio(bio, rq)
			bio->bi_opf &= ~REQ_ALLOC_CACHE;
	blk_mq_start_request(rq);
}

#define blk_mq_start_request compat_start_request
#endif

#ifndef HAVE_LIMIT_FEATURES
#define BLK_FEAT_WRITE_CACHE	BIT(0)
#define BLK_FEAT_FUA		BIT(1)
#define BLK_FEAT_ROTATIONAL	BIT(2)

/* The driver fills in all of these each time. */
struct compat_limits {
	unsigned long features, virt_boundary_mask;
	unsigned int logical_block_size, physical_block_size, alignment_offset, io_min, io_opt;
	unsigned int max_hw_sectors, max_segments, max_segment_size, max_hw_discard_sectors;
	unsigned int discard_granularity, discard_alignment;
	unsigned int max_write_zeroes_sectors, max_secure_erase_sectors;
};

static inline int compat_limits_commit(struct request_queue *q, const struct compat_limits *lim)
{
	blk_queue_logical_block_size(q, lim->logical_block_size);
	blk_queue_physical_block_size(q, lim->physical_block_size);
	blk_queue_alignment_offset(q, lim->alignment_offset);
	blk_queue_io_min(q, lim->io_min);
	blk_queue_io_opt(q, lim->io_opt);
	blk_queue_max_hw_sectors(q, lim->max_hw_sectors);
	blk_queue_max_segments(q, lim->max_segments);
	blk_queue_virt_boundary(q, lim->virt_boundary_mask);
	blk_queue_max_discard_sectors(q, lim->max_hw_discard_sectors);
	q->limits.discard_granularity = lim->max_hw_discard_sectors ? lim->discard_granularity : 0;
	q->limits.discard_alignment = lim->discard_alignment;
	blk_queue_max_write_zeroes_sectors(q, lim->max_write_zeroes_sectors);
	blk_queue_max_secure_erase_sectors(q, lim->max_secure_erase_sectors);
	blk_queue_write_cache(q, lim->features & BLK_FEAT_WRITE_CACHE,
			      lim->features & BLK_FEAT_FUA);
	if (lim->features & BLK_FEAT_ROTATIONAL)
		blk_queue_flag_clear(QUEUE_FLAG_NONROT, q);
	else
		blk_queue_flag_set(QUEUE_FLAG_NONROT, q);
	return 0;
}

static inline struct gendisk *compat_alloc_disk(struct blk_mq_tag_set *tags, void *data)
{
	return blk_mq_alloc_disk(tags, data);
}

#undef blk_mq_alloc_disk
#define blk_mq_alloc_disk(tags, limits, data)	compat_alloc_disk(tags, data)
#define queue_limits				compat_limits
#define queue_limits_start_update(q)		((struct compat_limits){})
#define queue_limits_commit_update		compat_limits_commit
#endif

#ifndef HAVE_COMMIT_FROZEN
static inline int queue_limits_commit_update_frozen(struct request_queue *q,
						    struct queue_limits *limits)
{
	int err;

	blk_mq_freeze_queue(q);
	err = queue_limits_commit_update(q, limits);
	blk_mq_unfreeze_queue(q);
	return err;
}
#endif

#endif /* RTRS_COMPAT_BLK_MQ_H */

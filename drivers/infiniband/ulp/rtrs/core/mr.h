/* SPDX-License-Identifier: GPL-2.0 */
/* Memory regions: memory that the peer may reach, for a time. */
#ifndef RTRS_CORE_MR_H
#define RTRS_CORE_MR_H

#include "path.h"

/**
 * struct rtrs_mr - a region, and what the trace says of it
 * @ib: NULL once it is freed; the rest stays valid
 * @addr: where the peer finds its memory
 * @len: its length
 * @key: of its latest registration
 * @id: as "rdma resource" shows it
 * @pages: the most that it can span
 * @req: the request that it serves
 * @nents: the entries of its scatterlist
 * @dir: an &enum dma_data_direction
 * @registered: the key may work: it has been posted, and not seen invalidated
 */
struct rtrs_mr {
	struct ib_mr *ib;
	u64 addr;
	u32 len;
	u32 key;
	u32 id;
	u32 pages;
	struct rtrs_req_id req;
	u16 nents;
	u8 dir;
	bool registered;
};

enum rtrs_invalidator {
	RTRS_BY_PEER,
	RTRS_BY_US,
};

int rtrs_mr_alloc(struct rtrs_path *path, struct rtrs_mr *mr, u32 pages);
void rtrs_mr_free(struct rtrs_path *path, struct rtrs_mr *mr);
int rtrs_mr_map(struct rtrs_path *path, struct rtrs_mr *mr, struct rtrs_req_id req,
		struct scatterlist *sg, int nents, enum dma_data_direction dir);
void rtrs_mr_unmap(struct rtrs_path *path, struct rtrs_mr *mr);
void rtrs_mr_next_key(struct rtrs_mr *mr);
void rtrs_mr_register(struct rtrs_path *path, struct rtrs_mr *mr, struct ib_reg_wr *wr);
void rtrs_mr_invalidated(struct rtrs_path *path, struct rtrs_mr *mr, enum rtrs_invalidator by);

static inline struct ib_send_wr rtrs_mr_invalidate_wr(const struct rtrs_mr *mr)
{
	return (struct ib_send_wr){ .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = mr->key };
}

#endif /* RTRS_CORE_MR_H */

// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions.
 *
 * A region is mapped, registered, invalidated by the peer or by us, and
 * unmapped. Its key belongs to the protection domain and not to a queue pair,
 * so it outlives a dropped path: a region that is still registered then must be
 * freed before its memory is used for anything else.
 *
 * The caller maps the memory for DMA, and serialises the calls for one region.
 */
#include "diag/fault.h"
#include "mr.h"

static const char *rtrs_dir_name(enum dma_data_direction dir)
{
	if (dir == DMA_BIDIRECTIONAL)
		return "BIDIRECTIONAL";
	return dir == DMA_TO_DEVICE ? "TO_DEVICE" : "FROM_DEVICE";
}

#define rtrs_trace_mr(event, path, mr)							\
	rtrs_trace(event, &(path)->who, (mr)->req.tag, (mr)->req.seq, (mr)->id, (mr)->nents, \
		   (mr)->len, (mr)->addr, (mr)->key, rtrs_dir_name((mr)->dir))

int rtrs_mr_alloc(struct rtrs_path *path, struct rtrs_mr *mr, u32 pages)
{
	struct ib_mr *ib = ERR_PTR(rtrs_fault(path, ALLOC)) ?:
			   ib_alloc_mr(path->domain->pd, IB_MR_TYPE_MEM_REG, pages);

	if (IS_ERR(ib))
		return PTR_ERR(ib);
	mr->ib = ib;
	mr->id = ib->res.id;
	mr->key = ib->lkey;
	mr->pages = pages;
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_mr_alloc);

/* Revokes the key, if it still works. Valid for a region that was never allocated. */
void rtrs_mr_free(struct rtrs_path *path, struct rtrs_mr *mr)
{
	if (!mr->ib)
		return;
	ib_dereg_mr(mr->ib);
	mr->ib = NULL;
	if (mr->registered)
		rtrs_trace_mr(mr_dereg, path, mr);
	mr->registered = false;
}
EXPORT_SYMBOL_GPL(rtrs_mr_free);

/* Every registration has a key of its own, so a late access with the last one fails. */
void rtrs_mr_next_key(struct rtrs_mr *mr)
{
	ib_update_fast_reg_key(mr->ib, ib_inc_rkey(mr->ib->rkey));
	mr->key = mr->ib->rkey;
}
EXPORT_SYMBOL_GPL(rtrs_mr_next_key);

/* bnxt_re checks a rounded-up size, and would write past the end of its page list. */
static bool rtrs_mr_fits(const struct rtrs_mr *mr, struct scatterlist *list, int nents)
{
	u64 span = sg_dma_address(list) & (RTRS_MR_PAGE_SIZE - 1);
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, nents, i)
		span += sg_dma_len(sg);
	return span <= (u64)mr->pages * RTRS_MR_PAGE_SIZE;
}

/* Points the region at @nents entries that are mapped for DMA, and gives it a key. */
int rtrs_mr_map(struct rtrs_path *path, struct rtrs_mr *mr, struct rtrs_req_id req,
		struct scatterlist *sg, int nents, enum dma_data_direction dir)
{
	if (rtrs_fault(path, MAP) || !rtrs_mr_fits(mr, sg, nents) ||
	    ib_map_mr_sg(mr->ib, sg, nents, NULL, RTRS_MR_PAGE_SIZE) != nents)
		return -EINVAL;

	rtrs_mr_next_key(mr);
	mr->addr = mr->ib->iova;
	mr->len = mr->ib->length;
	mr->req = req;
	mr->nents = nents;
	mr->dir = dir;
	rtrs_trace_mr(mr_map, path, mr);
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_mr_map);

void rtrs_mr_unmap(struct rtrs_path *path, struct rtrs_mr *mr)
{
	WARN_ON_ONCE(mr->registered);
	rtrs_trace_mr(mr_unmap, path, mr);
}
EXPORT_SYMBOL_GPL(rtrs_mr_unmap);

/* Fills @wr, which the caller must post. The peer may only read or only write. */
void rtrs_mr_register(struct rtrs_path *path, struct rtrs_mr *mr, struct ib_reg_wr *wr)
{
	*wr = (struct ib_reg_wr){
		.wr.opcode	= IB_WR_REG_MR,
		.mr		= mr->ib,
		.key		= mr->key,
		.access		= mr->dir == DMA_TO_DEVICE ? IB_ACCESS_REMOTE_READ :
				  IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};
	if (rtrs_fault(path, REG))
		wr->access = 0;
	mr->registered = true;
	rtrs_trace_mr(mr_fastreg, path, mr);
}
EXPORT_SYMBOL_GPL(rtrs_mr_register);

/* A completion has shown that the key no longer works. */
void rtrs_mr_invalidated(struct rtrs_path *path, struct rtrs_mr *mr, enum rtrs_invalidator by)
{
	mr->registered = false;
	if (by == RTRS_BY_PEER)
		rtrs_trace_mr(mr_reminv, path, mr);
	else
		rtrs_trace_mr(mr_localinv, path, mr);
}
EXPORT_SYMBOL_GPL(rtrs_mr_invalidated);

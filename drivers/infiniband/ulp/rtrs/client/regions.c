// SPDX-License-Identifier: GPL-2.0
/*
 * A path's memory regions, one for each tag.
 *
 * Making or freeing one is a firmware command, and on soft-RoCE without free memory a grace
 * period. A reconnect must not wait for hundreds of those, so a path that will be tried
 * again parks its regions on their device. None of them is registered then.
 */
#include "../core/quirks.h"
#include "request.h"
#include "session.h"

static void rtrs_regions_drop(struct rtrs_clt_path *path)
{
	while (path->nr_mrs)
		rtrs_mr_free(&path->core, &path->mrs[--path->nr_mrs]);
	kvfree(path->mrs);
	path->mrs = NULL;
}

static void rtrs_regions_evict(struct rtrs_parked *parked)
{
	rtrs_regions_drop(container_of(parked, struct rtrs_clt_path, core.parked));
}

/* The path has no attempt and no teardown that could use them. */
void rtrs_regions_free(struct rtrs_clt_path *path)
{
	struct rtrs_domain *domain = rtrs_dev_unpark(&path->core);

	rtrs_regions_drop(path);
	if (domain)
		rtrs_domain_put(domain);
}

/* For an attempt that has its terms. On failure the path is dropped. */
int rtrs_regions_get(struct rtrs_clt_path *path)
{
	struct rtrs_domain *own = path->core.domain, *parked_on = rtrs_dev_unpark(&path->core);
	/* The largest request may begin in the middle of a page. What is larger still is staged. */
	u32 pages = min3(max(DIV_ROUND_UP(path->terms.max_io_size, RTRS_MR_PAGE_SIZE) + 1,
			     DIV_ROUND_UP(rtrs_clt_chunk_size(path), RTRS_MR_PAGE_SIZE)),
			 RTRS_MAX_SEGMENTS + 1U, own->dev->ib->attrs.max_fast_reg_page_list_len);
	u32 tag, depth = min_not_zero((u32)path->terms.queue_depth,
				      READ_ONCE(rtrs_clt_sess_of(path)->permits.depth));
	bool fresh;
	int err = 0;

	if (parked_on && (parked_on != own || path->nr_mrs != depth || path->mrs->pages != pages))
		rtrs_regions_drop(path);
	if (parked_on)
		rtrs_domain_put(parked_on);

	path->has_regions = true;
	fresh = !path->mrs;
	path->mrs = path->mrs ?: kvzalloc_objs(*path->mrs, depth);
	if (!path->mrs)
		return rtrs_path_lacks(&path->core, -ENOMEM, "the memory regions");
	path->nr_mrs = depth;
	for (tag = 0; !err && tag < depth; tag++)
		if (!path->mrs[tag].ib)
			err = rtrs_clt_check_attempt(&path->core) ?:
			      rtrs_mr_alloc(&path->core, &path->mrs[tag], pages);
	/* Otherwise two paths could each keep half of what the device has room for. */
	if (err && fresh)
		rtrs_regions_drop(path);
	return err ? rtrs_path_lacks(&path->core, err, "the memory regions") : 0;
}

static bool rtrs_regions_may_have_revived(struct rtrs_clt_path *path)
{
	return path->has_regions && !path->io->shields &&
	       rtrs_quirk_repeats_registrations(path->core.port->dev->ib);
}

/* The path has drained, and its requests have been taken back. */
void rtrs_regions_put(struct rtrs_clt_path *path)
{
	if (rtrs_path_state(&path->core) != RTRS_PATH_FAILING ||
	    rtrs_regions_may_have_revived(path)) {
		rtrs_regions_free(path);
	} else if (path->has_regions && path->mrs) {
		path->core.parked.evict = rtrs_regions_evict;
		rtrs_dev_park(&path->core);
	}
	path->has_regions = false;
}

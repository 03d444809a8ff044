// SPDX-License-Identifier: GPL-2.0
/*
 * What a connection does when DMA mappings are short.
 *
 * Bounce buffers, as in a confidential guest, are a small pool that all devices share, and
 * nothing tells when some are free again. So the request waits on its connection, which tries
 * again at each tick. Two machines that serve each other could wait for each other's
 * mappings, so a connection that gets none for as long as a silent peer may take is dropped.
 */
#include "dma.h"

static bool rtrs_dma_can_ever_map(struct rtrs_dev *dev, struct scatterlist *list, int count)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, count, i)
		if (sg->length > dev->longest_entry)
			return false;
	return true;
}

/* The connection lacks @what for a request, and will be called again soon. Returns -EAGAIN. */
int rtrs_dma_wait(struct rtrs_conn *conn, const char *what)
{
	u32 patience_ms = READ_ONCE(conn->path->sess->heartbeat_timeout_ms);

	lockdep_assert_held(&conn->lock);
	conn->short_since = conn->short_since ?: jiffies | 1;
	if (time_is_before_jiffies(conn->short_since + msecs_to_jiffies(patience_ms)))
		rtrs_conn_lacks(conn, -ENOMEM, what);
	else
		queue_delayed_work(rtrs_wq, &conn->retry, 1);
	return -EAGAIN;
}
EXPORT_SYMBOL_GPL(rtrs_dma_wait);

int rtrs_dma_refused(struct rtrs_conn *conn, struct scatterlist *list, int count)
{
	static DEFINE_RATELIMIT_STATE(seldom, 60 * HZ, 1);

	if (!rtrs_dma_can_ever_map(conn->port->dev, list, count))
		return -EINVAL;

	if (__ratelimit(&seldom))
		pr_warn("rtrs: %s is short of DMA mappings, so requests wait; with bounce buffers, raise swiotlb=\n",
			dev_name(&conn->ib->dev));
	return rtrs_dma_wait(conn, "a DMA mapping");
}
EXPORT_SYMBOL_GPL(rtrs_dma_refused);

void rtrs_dma_retry(struct work_struct *work)
{
	struct rtrs_conn *conn = container_of(work, struct rtrs_conn, retry.work);
	const struct rtrs_side *side = conn->path->sess->side;

	if (side->map_again)
		side->map_again(conn);
	spin_lock_irq(&conn->lock);
	conn->ops->send(conn);
	spin_unlock_irq(&conn->lock);
}

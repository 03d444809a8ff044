// SPDX-License-Identifier: GPL-2.0
/*
 * What a kernel has. Vendors backport, so its version does not say.
 *
 * Kbuild compiles this once with each PROBE_X defined. If that works, compat.h gets HAVE_X.
 */
#define PROBE(...) static void __always_unused probe(void) { __VA_ARGS__; }

#ifdef PROBE_GUARD
#include <linux/cleanup.h>
#include <linux/mutex.h>
PROBE(guard(mutex)(NULL))
#endif

#ifdef PROBE_ALLOC_OBJ
#include <linux/slab.h>
PROBE(kfree(kzalloc_obj(int)); kvfree(kvzalloc_objs(int, 2, GFP_NOIO)))
#endif

#ifdef PROBE_CRYPTO_UTILS
#include <crypto/utils.h>
PROBE(crypto_memneq("a", "b", 1))
#endif

#ifdef PROBE_SHA256_CTX
#include <crypto/sha2.h>
PROBE(struct sha256_ctx ctx; sha256_init(&ctx))
#endif

#ifdef PROBE_HMAC_SHA256
#include <crypto/sha2.h>
PROBE(struct hmac_sha256_key key; hmac_sha256_preparekey(&key, "", 0))
#endif

#ifdef PROBE_WQ_PERCPU
#include <linux/workqueue.h>
PROBE(destroy_workqueue(alloc_workqueue("", WQ_PERCPU, 0)))
#endif

#ifdef PROBE_SYSTEM_DFL_WQ
#include <linux/workqueue.h>
PROBE(queue_work(system_dfl_wq, NULL))
#endif

#ifdef PROBE_QUOTED_NAMESPACES
#include <linux/build_bug.h>
#include <linux/export.h>
#undef __EXPORT_SYMBOL
#define __EXPORT_SYMBOL(sym, license, ns) static_assert(sizeof(ns) == sizeof("NS"))
int probe;
EXPORT_SYMBOL_NS(probe, "NS");
#endif

#ifdef PROBE_SPEED_CHANGE
#include <rdma/ib_verbs.h>
PROBE(ib_event_msg(IB_EVENT_DEVICE_SPEED_CHANGE))
#endif

#ifdef PROBE_INIT_FS
#include <linux/fs_struct.h>
PROBE(scoped_with_init_fs() (void)0)
#endif

#ifdef PROBE_BDEV_ROT
#include <linux/blkdev.h>
PROBE(bdev_rot(NULL))
#endif

#ifdef PROBE_BLK_MODE
#include <linux/blkdev.h>
PROBE(blk_mode_t mode = BLK_OPEN_READ)
#endif

#ifdef PROBE_BD_MAPPING
#include <linux/blkdev.h>
PROBE(((struct block_device *)1)->bd_mapping = NULL)
#endif

#ifdef PROBE_BDEV_HANDLE
#include <linux/blkdev.h>
PROBE(bdev_release(bdev_open_by_dev(0, 0, NULL, NULL)))
#endif

#ifdef PROBE_BDEV_FILE
#include <linux/blkdev.h>
PROBE(bdev_file_open_by_dev(0, 0, NULL, NULL))
#endif

#ifdef PROBE_GETGEO_DISK
#include <linux/blkdev.h>
PROBE(const struct block_device_operations ops = {}; ops.getgeo((struct gendisk *)NULL, NULL))
#endif

#ifdef PROBE_LIMIT_FEATURES
#include <linux/blkdev.h>
PROBE(struct queue_limits limits = { .features = BLK_FEAT_FUA })
#endif

#ifdef PROBE_COMMIT_FROZEN
#include <linux/blkdev.h>
PROBE(queue_limits_commit_update_frozen(NULL, NULL))
#endif

#ifdef PROBE_SHOULD_MERGE
#include <linux/blk-mq.h>
PROBE(int flags = BLK_MQ_F_SHOULD_MERGE)
#endif

#ifdef PROBE_MAP_SG_WITHOUT_QUEUE
#include <linux/blk-mq.h>
PROBE(blk_rq_map_sg(NULL, NULL))
#endif

#ifdef PROBE_RQ_LIST
#include <linux/blk-mq.h>
PROBE(struct rq_list list = {})
#endif

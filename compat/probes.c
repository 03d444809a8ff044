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

/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the newest kernel has, for older ones. Kbuild includes this ahead of every file.
 *
 * The block layer has its own parts, under include/.
 *
 * The drivers never ask which kernel they are on. Each part here stands under the probe in
 * probes.c that finds it missing, and goes when no supported kernel needs it.
 */
#if !defined(RTRS_COMPAT_H) && !defined(RTRS_PROBING)
#define RTRS_COMPAT_H

#include <probed.h>

#ifndef HAVE_QUOTED_NAMESPACES
#include <linux/module.h>

#undef EXPORT_SYMBOL_NS
#define EXPORT_SYMBOL_NS(sym, ns) __EXPORT_SYMBOL(sym, "", ns)
#undef MODULE_IMPORT_NS
#define MODULE_IMPORT_NS(ns) MODULE_INFO(import_ns, ns)
#ifdef DEFAULT_SYMBOL_NAMESPACE
#undef _EXPORT_SYMBOL
#define _EXPORT_SYMBOL(sym, license) __EXPORT_SYMBOL(sym, license, DEFAULT_SYMBOL_NAMESPACE)
#endif
#endif

#ifndef HAVE_ALLOC_OBJ
#define compat_second(first, second, ...) second
#define compat_gfp(...) compat_second(, ##__VA_ARGS__, GFP_KERNEL)
#define compat_alloc(how, obj, count, ...) \
	((typeof(obj) *)how(size_mul(sizeof(obj), count), compat_gfp(__VA_ARGS__)))

#define kmalloc_obj(obj, ...)		compat_alloc(kmalloc, obj, 1, ##__VA_ARGS__)
#define kzalloc_obj(obj, ...)		compat_alloc(kzalloc, obj, 1, ##__VA_ARGS__)
#define kzalloc_objs(obj, count, ...)	compat_alloc(kzalloc, obj, count, ##__VA_ARGS__)
#define kvzalloc_objs(obj, count, ...)	compat_alloc(kvzalloc, obj, count, ##__VA_ARGS__)
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifndef HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq system_unbound_wq
#endif

#ifndef HAVE_SPEED_CHANGE
#define IB_EVENT_DEVICE_SPEED_CHANGE IB_EVENT_CLIENT_REREGISTER
#endif

#ifndef HAVE_BD_MAPPING
#define bd_mapping bd_inode->i_mapping
#endif

#ifndef HAVE_INIT_FS
#define scoped_with_init_fs()
#endif

#ifndef HAVE_CRYPTO_UTILS
#include <crypto/algapi.h>
#endif

#ifndef HAVE_SHA256_CTX
#define sha256_ctx sha256_state
#endif

#ifndef HAVE_HMAC_SHA256
#include <crypto/hmac.h>
#include <crypto/sha2.h>
#include <linux/string.h>

/* RFC 2104, for secrets of up to one block. */
struct hmac_sha256_key {
	struct sha256_ctx inner, outer;
};

struct hmac_sha256_ctx {
	struct hmac_sha256_key state;
};

static inline void compat_hmac_begin(struct sha256_ctx *ctx, const u8 *secret, size_t len, u8 pad)
{
	u8 block[SHA256_BLOCK_SIZE];
	size_t i;

	for (i = 0; i < sizeof(block); i++)
		block[i] = (i < len ? secret[i] : 0) ^ pad;
	sha256_init(ctx);
	sha256_update(ctx, block, sizeof(block));
	memzero_explicit(block, sizeof(block));
}

static inline void hmac_sha256_preparekey(struct hmac_sha256_key *key, const u8 *secret, size_t len)
{
	compat_hmac_begin(&key->inner, secret, len, HMAC_IPAD_VALUE);
	compat_hmac_begin(&key->outer, secret, len, HMAC_OPAD_VALUE);
}

static inline void hmac_sha256_init(struct hmac_sha256_ctx *ctx, const struct hmac_sha256_key *key)
{
	ctx->state = *key;
}

static inline void hmac_sha256_update(struct hmac_sha256_ctx *ctx, const u8 *data, size_t len)
{
	sha256_update(&ctx->state.inner, data, len);
}

static inline void hmac_sha256_final(struct hmac_sha256_ctx *ctx, u8 *mac)
{
	sha256_final(&ctx->state.inner, mac);
	sha256_update(&ctx->state.outer, mac, SHA256_DIGEST_SIZE);
	sha256_final(&ctx->state.outer, mac);
}
#endif

#endif /* RTRS_COMPAT_H */

/* SPDX-License-Identifier: GPL-2.0 */
/* As much of the kernel as the codecs and the text parsers need, in a little-endian process. */
#ifndef FUZZ_SHIM_H
#define FUZZ_SHIM_H

#include <arpa/inet.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <linux/errno.h>
#include <linux/types.h>
#include <linux/utsname.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;
typedef __s64 time64_t;
typedef struct { int counter; } atomic_t;
typedef struct { u8 b[16]; } uuid_t;

#define __must_check
#define __user
#define __pure
#define __printf(format, first)
#define noinline
#define __used			__attribute__((__unused__))
#define __packed		__attribute__((__packed__))
#define fallthrough		__attribute__((__fallthrough__))
#define likely(x)		(x)
#define unlikely(x)		(x)
#define barrier()		asm volatile("" : : : "memory")
#define static_assert(x)	_Static_assert(x, #x)
#define EXPORT_SYMBOL(name)	extern int exported
#define EXPORT_SYMBOL_GPL(name)	extern int exported
#define EXPORT_SYMBOL_NS(...)	extern int exported
#define MODULE_INFO(...)	extern int exported
#define MODULE_DESCRIPTION(x)	extern int exported
#define MODULE_LICENSE(x)	extern int exported

#define U8_MAX			UINT8_MAX
#define U16_MAX			UINT16_MAX
#define U32_MAX			UINT32_MAX
#define U64_MAX			UINT64_MAX
#define S64_MAX			INT64_MAX
#define BITS_PER_LONG		64
#define BIT(nr)			(1UL << (nr))
#define BIT_ULL(nr)		(1ULL << (nr))
#define GENMASK(high, low)	((~0UL >> (63 - (high))) & (~0UL << (low)))
#define ALIGN(x, to)		(((x) + (to) - 1) & ~((typeof(x))(to) - 1))
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define min(a, b)		((a) < (b) ? (a) : (b))
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define clamp_t(type, x, lo, hi) min_t(type, (x) < (lo) ? (lo) : (x), hi)
#define __fls(n)		(63 - __builtin_clzl(n))
#define ilog2(n)		__fls(n)
#define is_power_of_2(n)	(__builtin_popcountl(n) == 1)
#define order_base_2(n)		((n) > 1 ? 64 - __builtin_clzl((n) - 1UL) : 0)
#define div_u64(a, b)		((a) / (b))
#define check_add_overflow	__builtin_add_overflow
#define check_mul_overflow	__builtin_mul_overflow
#define FIELD_GET(mask, word)	(((word) & (mask)) >> __builtin_ctzl(mask))
#define FIELD_PREP(mask, value)	(((u64)(value) << __builtin_ctzl(mask)) & (mask))

#define cpu_to_le16(x)		((u16)(x))
#define cpu_to_le32(x)		((u32)(x))
#define cpu_to_le64(x)		((u64)(x))
#define le16_to_cpu(x)		((u16)(x))
#define le32_to_cpu(x)		((u32)(x))
#define le64_to_cpu(x)		((u64)(x))
#define cpu_to_be16(x)		__builtin_bswap16(x)
#define cpu_to_be32(x)		__builtin_bswap32(x)
#define cpu_to_be64(x)		__builtin_bswap64(x)
#define be32_to_cpu(x)		__builtin_bswap32(x)
#define le16_get_bits(x, mask)	FIELD_GET(mask, x)
#define be32_get_bits(x, mask)	FIELD_GET(mask, be32_to_cpu(x))

#define uuid_equal(a, b)		(!memcmp(a, b, sizeof(uuid_t)))
#define kzalloc(size, gfp)		calloc(1, size)
#define copy_from_user(to, from, len)	(memcpy(to, from, len), 0)

#define strscpy(to, from, size)		snprintf(to, size, "%s", from)
#define str_has_prefix(text, prefix)	(strncmp(text, prefix, strlen(prefix)) ? 0 : strlen(prefix))
#define hex_asc_hi(c)			"0123456789abcdef"[(c) >> 4 & 0xf]
#define hex_asc_lo(c)			"0123456789abcdef"[(c) & 0xf]
#define pr_err(...)			scnprintf(last_logged, sizeof(last_logged), __VA_ARGS__)

enum {
	ESCAPE_SPACE = 0x1, ESCAPE_SPECIAL = 0x2, ESCAPE_NULL = 0x4, ESCAPE_OCTAL = 0x8,
	ESCAPE_NP = 0x10, ESCAPE_HEX = 0x20, ESCAPE_NA = 0x40, ESCAPE_NAP = 0x80,
	ESCAPE_APPEND = 0x100,
};

#define string_escape_str(text, ...) string_escape_mem(text, strlen(text), __VA_ARGS__)

extern char last_logged[1024];

int string_escape_mem(const char *src, size_t isz, char *dst, size_t osz, unsigned int flags,
		      const char *only);
void memcpy_and_pad(void *to, size_t size, const void *from, size_t len, int pad);
u64 int_pow(u64 base, unsigned int exp);
int hex_to_bin(unsigned char c);
int scnprintf(char *buf, size_t size, const char *format, ...);
struct new_utsname *init_utsname(void);

#define IPV6_ADDR_LINKLOCAL	0x20
#define RDMA_IB_IP_PS_IB	0x13f0000

enum rdma_ucm_port_space { RDMA_PS_TCP, RDMA_PS_IB };

struct sockaddr_ib {
	unsigned short sib_family;
	__be16 sib_pkey;
	__be32 sib_flowinfo;
	struct { u8 sib_raw[16]; } sib_addr;
	__be64 sib_sid;
	__be64 sib_sid_mask;
	u64 sib_scope_id;
};

/* There is one interface, eth0. It is allocated anew each time, so a lost reference is a leak. */
struct net_device {
	int ifindex;
};

#define dev_get_by_name(net, name)	interface_named(name)
#define dev_put(ndev)			free(ndev)
#define ipv6_addr_type(addr)		(IN6_IS_ADDR_LINKLOCAL(addr) ? IPV6_ADDR_LINKLOCAL : 0)
#define ipv6_addr_v4mapped(addr)	IN6_IS_ADDR_V4MAPPED(addr)
#define ipv6_addr_equal(a, b)		IN6_ARE_ADDR_EQUAL(a, b)

void ipv6_addr_set_v4mapped(__be32 v4, struct in6_addr *addr);
void ipv6_addr_prefix(struct in6_addr *prefix, const struct in6_addr *addr, int bits);
bool ipv6_prefix_equal(const struct in6_addr *a, const struct in6_addr *b, int bits);
struct net_device *interface_named(const char *name);
int in4_pton(const char *src, int srclen, u8 *dst, int delim, const char **end);
int in6_pton(const char *src, int srclen, u8 *dst, int delim, const char **end);

/* Only named, in the headers of the files that are built. */
struct scatterlist;
struct rtrs_ident;
struct static_key_false { int unused; };

#include <linux/ctype.h>
#include <linux/kstrtox.h>

#endif /* FUZZ_SHIM_H */

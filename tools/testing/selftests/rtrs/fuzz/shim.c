// SPDX-License-Identifier: GPL-2.0
/* The functions of shim.h that are not the kernel's own. */
#include "fuzz.h"

char last_logged[1024];

void memcpy_and_pad(void *to, size_t size, const void *from, size_t len, int pad)
{
	memset(to, pad, size);
	memcpy(to, from, min(len, size));
}

int hex_to_bin(unsigned char c)
{
	return isdigit(c) ? c - '0' : isxdigit(c) ? tolower(c) - 'a' + 10 : -1;
}

struct new_utsname *init_utsname(void)
{
	static struct new_utsname names = { .nodename = OWN_HOSTNAME };

	return &names;
}

struct net_device *interface_named(const char *name)
{
	static const struct net_device eth0 = { .ifindex = 2 };

	return strcmp(name, "eth0") ? NULL : memcpy(malloc(sizeof(eth0)), &eth0, sizeof(eth0));
}

void ipv6_addr_set_v4mapped(__be32 v4, struct in6_addr *addr)
{
	*addr = (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4 } };
}

void ipv6_addr_prefix(struct in6_addr *prefix, const struct in6_addr *addr, int bits)
{
	require(bits >= 0 && bits <= 128);
	*prefix = *addr;
	for (int bit = bits; bit < 128; bit++)
		prefix->s6_addr[bit / 8] &= ~(0x80 >> bit % 8);
}

bool ipv6_prefix_equal(const struct in6_addr *a, const struct in6_addr *b, int bits)
{
	struct in6_addr of_a, of_b;

	ipv6_addr_prefix(&of_a, a, bits);
	ipv6_addr_prefix(&of_b, b, bits);
	return ipv6_addr_equal(&of_a, &of_b);
}

static bool skip(const char **format, const char *conversion)
{
	size_t len = str_has_prefix(*format, conversion);

	*format += len;
	return len;
}

/* Prints what is at *@format, and steps over it. */
static void convert(char *piece, size_t size, const char **format, va_list args)
{
	if (skip(format, "%s")) {
		snprintf(piece, size, "%s", va_arg(args, char *));
	} else if (skip(format, "%d")) {
		snprintf(piece, size, "%d", va_arg(args, int));
	} else if (skip(format, "%pI4")) {
		inet_ntop(AF_INET, va_arg(args, void *), piece, size);
	} else if (skip(format, "%pI6c") || skip(format, "%pI6")) {
		inet_ntop(AF_INET6, va_arg(args, void *), piece, size);
	} else if (skip(format, "%*pEhp")) {
		int len = va_arg(args, int);

		len = string_escape_mem(va_arg(args, char *), len, piece, size,
					ESCAPE_HEX | ESCAPE_NP, NULL);
		require(len < size);
		piece[len] = '\0';
	} else {
		require(**format != '%');
		piece[0] = *(*format)++;
		piece[1] = '\0';
	}
}

int scnprintf(char *buf, size_t size, const char *format, ...)
{
	char piece[sizeof(last_logged)];
	size_t len = 0;
	va_list args;

	va_start(args, format);
	while (*format && size) {
		convert(piece, sizeof(piece), &format, args);
		len = stpncpy(buf + len, piece, min(strlen(piece), size - len - 1)) - buf;
		buf[len] = '\0';
	}
	va_end(args);
	return len;
}

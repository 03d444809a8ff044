/* SPDX-License-Identifier: GPL-2.0 */
/* Lists of rules: whom a server lets in, and which key a client's session uses. */
#ifndef RTRS_CORE_RULES_H
#define RTRS_CORE_RULES_H

#include <linux/in6.h>
#include <linux/socket.h>

#include "diag/reason.h"

#define RTRS_MAX_PREFIXES 32

/* The family is AF_UNSPEC for any address. */
struct rtrs_prefix {
	sa_family_t family;
	struct in6_addr bits;
	u8 len;
};

/**
 * struct rtrs_applicant - whom an allow list is asked about
 * @source: the client's address
 * @name: the session's, or NULL to ask whether @source may have any session
 * @identity: what the client has proved, or empty
 * @by_name: only a rule with a condition on the name counts
 */
struct rtrs_applicant {
	const struct sockaddr_storage *source;
	const char *name;
	const char *identity;
	bool by_name;
};

/* The allow list of a server that has been given none. It has whoever proves a key. */
#define RTRS_ALLOW_UNSET "unset"

bool rtrs_allow_is_unset(const char *list);
bool rtrs_rules_none(const char *list);

/* Each check returns NULL, or what is wrong with the rule that it leaves in *@list. */
const char *rtrs_allow_check(const char **list);
const char *rtrs_key_rules_check(const char **list);

const char *rtrs_prefixes_parse(const char *text, struct rtrs_prefix *prefixes,
				unsigned int *count);
bool rtrs_prefix_has(const struct rtrs_prefix *prefix, const struct sockaddr_storage *addr);

/* These take a text that has passed its check. */
bool rtrs_source_has(const char *source, const struct sockaddr_storage *addr);
enum rtrs_reason rtrs_allow_judge(const char *list, const struct rtrs_applicant *who);
bool rtrs_key_rules_choose(const char *list, const char *name, char *key_name);

#endif /* RTRS_CORE_RULES_H */

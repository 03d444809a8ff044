/* SPDX-License-Identifier: GPL-2.0 */
/* Text from an administrator or a peer. */
#ifndef RTRS_CORE_TEXT_H
#define RTRS_CORE_TEXT_H

#include <linux/types.h>

#define RTRS_KEY_NAME_RULE \
	"a key's name is identity:label, in up to 63 letters, digits and _-.@, and not none:"

const char *rtrs_text_trim(const char *text, size_t *len);
bool rtrs_text_starts(const char *text, size_t len, const char *word);
bool rtrs_text_is(const char *text, size_t len, const char *word);
int rtrs_text_to_int(const char *text, size_t len, int *value);
int rtrs_text_to_switch(const char *text, size_t len, int *value);
void rtrs_text_refuse(const char *owner, const char *file, const char *text, size_t len,
		      const char *why);

bool rtrs_name_valid(const char *name);
char *rtrs_name_escape(const char *name);
bool rtrs_key_name_valid(const char *name);
void rtrs_hostname_encode(char *field);
void rtrs_hostname_decode(char *name, const char *field);

#endif /* RTRS_CORE_TEXT_H */

// SPDX-License-Identifier: GPL-2.0
/* A list of strings, which it owns. */
#include "names.h"

void names_add(struct names *names, const char *name)
{
	*APPEND(names->of, names->count) = must(strdup(name));
}

/* The caller frees the result. */
char *names_join(const struct names *names, const char *separator)
{
	size_t i, length;
	char *text;
	FILE *out = must(open_memstream(&text, &length));

	for (i = 0; i < names->count; i++)
		fprintf(out, "%s%s", i ? separator : "", names->of[i]);
	return must(fclose(out) ? NULL : text);
}

char **names_find(const struct names *names, const char *name)
{
	size_t i;

	for (i = 0; i < names->count; i++)
		if (streq(names->of[i], name))
			return &names->of[i];
	return NULL;
}

void names_free(struct names *names)
{
	while (names->count)
		free(names->of[--names->count]);
	free(names->of);
}

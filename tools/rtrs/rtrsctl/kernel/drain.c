// SPDX-License-Identifier: GPL-2.0
/* The addresses that a side has drained: its parameter "drained". */
#include "drain.h"
#include "side.h"
#include "util/file.h"
#include "util/prefix.h"

struct names drains_parse(const char *list)
{
	char *rest = strdupa(list), *word;
	struct names drains = {};

	while ((word = strsep(&rest, " \t\r\n;")))
		if (*word && strcasecmp(word, "none"))
			names_add(&drains, word);
	return drains;
}

/* A module that is not loaded, or is mainline's, has none. */
struct names drains_read(const struct side *side)
{
	char *list = file_read(side->parameters, "drained");
	struct names drains = drains_parse(list ?: "");

	free(list);
	return drains;
}

/* The caller frees the result. */
char *drains_text(const struct names *drains)
{
	size_t i, length;
	char *text;
	FILE *out = must(open_memstream(&text, &length));

	for (i = 0; i < drains->count; i++)
		fprintf(out, "%s%s", i ? " " : "", drains->of[i]);
	if (!drains->count)
		fputs("none", out);
	return must(fclose(out) ? NULL : text);
}

/* Returns the entry that has either address of "[SOURCE@]DESTINATION", or NULL. */
const char *drains_find(const struct names *drains, const char *path)
{
	char *rest = strdupa(path), *address;
	size_t i;

	while ((address = strsep(&rest, "@")))
		for (i = 0; i < drains->count; i++)
			if (prefix_has(drains->of[i], address))
				return drains->of[i];
	return NULL;
}

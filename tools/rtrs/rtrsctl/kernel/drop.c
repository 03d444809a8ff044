// SPDX-License-Identifier: GPL-2.0
/* The kernel's records of dropped paths, and of refused connections and disks. */
#include "drop.h"
#include "klog.h"
#include "util/file.h"

/* Whoever keeps trying has tried again within this time. */
#define RECENT_SECONDS 300

bool drop_is_recent(const struct drop *drop)
{
	return drop->time && time(NULL) - drop->time <= RECENT_SECONDS;
}

/* Reads the fields at the end of @text. Returns the length of what comes before them. */
static int parse_fields(struct drop *drop, const char *text)
{
	const char *fields = NULL, *next;

	for (next = text; (next = strstr(next, " code=")); next++)
		fields = next;
	if (fields && sscanf(fields, " code=%31s side=%31s step=%31s", drop->code, drop->side,
			     drop->step) == 3)
		return fields - text;
	*drop->code = *drop->side = *drop->step = '\0';
	return strlen(text);
}

/* Reads "time=... reason=... errno=... detail=...". Any other text leaves no record. */
void drop_parse(struct drop *drop, const char *text)
{
	int used = 0;

	text = after(text, "time=");
	if (text)
		text = text_to_time(text, &drop->time);
	if (!text ||
	    sscanf(text, " reason=%31s errno=%d detail=%n", drop->reason, &drop->err, &used) != 2 ||
	    !used) {
		*drop = (struct drop){};
		return;
	}
	drop->err = -drop->err;
	text += used;
	snprintf(drop->detail, sizeof(drop->detail), "%.*s", parse_fields(drop, text), text);
}

/* Reads "<src,dst,tos>". A client that was given no source may not have found one. */
static void parse_ends(struct drop *drop, char *ends)
{
	char *src = strsep(&ends, ","), *dst = strsep(&ends, ",") ?: "";
	char both[PATH_NAME_SIZE];

	snprintf(both, sizeof(both), "%s@%s", src + (*src == '<'), dst);
	if (!address_parse_path(drop->path, both) && !address_parse_path(drop->path, dst))
		drop->path[0] = '\0';
}

static void copy_field(char *to, size_t size, const char *line, const char *key)
{
	const char *value = after(strstr(line, key) ?: key, key);

	snprintf(to, size, "%.*s", (int)strcspn(value, " "), value);
}

static void parse_line(struct drop *drop, char *line)
{
	const char *session = after(strsep(&line, " "), "sess=");
	char *time = line ? strstr(line, " time=") : NULL;

	if (!session || !time)
		return;
	*time++ = '\0';
	SET_TEXT(drop->session, streq(session, "-") ? "" : session);
	copy_field(drop->disk, sizeof(drop->disk), line, " disk=");
	copy_field(drop->export, sizeof(drop->export), line, " export=");
	parse_ends(drop, line);
	drop_parse(drop, time);
}

/* Reads a file in the form of recent_drops, from its end. The caller frees the array. */
struct drops drops_read(const char *dir, const char *file)
{
	char *text = file_read(dir, file), *end = text;
	struct drops drops = {};

	while (end) {
		struct drop drop = {};

		end = strrchr(text, '\n');
		if (end)
			*end = '\0';
		parse_line(&drop, end ? end + 1 : text);
		if (drop.time)
			*APPEND(drops.of, drops.count) = drop;
	}
	free(text);
	return drops;
}

/* Reads "SESSION <src,dst,tos>: WHAT: REASON (DETAIL, errno -N) FIELDS". */
static bool parse_logged(struct drop *drop, char *line)
{
	const char *session = strsep(&line, " ");
	char *end = line ? strrchr(line, ',') : NULL;
	int ends = 0, used = 0;

	if (!end || sscanf(end, ", errno -%d)", &drop->err) != 1)
		return false;
	parse_fields(drop, end);
	*end = '\0';
	if (sscanf(line, "<%*[^,],%*[^,],%*d>%n: %*[a-z ]: %31s (%n", &ends, drop->reason,
		   &used) != 1 || !used)
		return false;

	line[ends] = '\0';
	SET_TEXT(drop->session, streq(session, "-") ? "" : session);
	SET_TEXT(drop->detail, line + used);
	parse_ends(drop, line);
	return true;
}

/* Reads RNBD's "SESSION: cannot map EXPORT: REASON: DETAIL"; a server says "refused". */
static bool parse_refusal(struct drop *drop, char *line)
{
	char *session = strsep(&line, " "), *rest, *export;
	int used = 0;

	rest = line ? (char *)(after(line, "cannot map ") ?: after(line, "refused ")) : NULL;
	export = strsep(&rest, " ");
	if (!rest || !text_ends_in(session, ":") || !text_ends_in(export, ":") || !export[1] ||
	    sscanf(rest, "%31[a-z_]: %n", drop->reason, &used) != 1 || !used)
		return false;
	session[strlen(session) - 1] = '\0';
	export[strlen(export) - 1] = '\0';
	SET_TEXT(drop->session, session);
	SET_TEXT(drop->export, export);
	SET_TEXT(drop->detail, rest + used);
	return true;
}

/* Reads a side's drops and refusals from the log, oldest first. The caller frees the array. */
struct drops drops_logged(const char *side)
{
	struct drops drops = {};
	time_t time;
	char *line;

	klog_rewind();
	while ((line = klog_next(&time))) {
		struct drop drop = { .time = time };

		if (!streq(strsep(&line, " "), side) || !line)
			continue;
		if (after(strchrnul(line, ' '), " <") ? parse_logged(&drop, line) :
							parse_refusal(&drop, line))
			*APPEND(drops.of, drops.count) = drop;
	}
	return drops;
}

/* Prints a line that drops_read() can read. */
void drop_print(FILE *to, const struct drop *drop)
{
	char *dst = strdupa(drop->path), *src = strchr(dst, '@') ? strsep(&dst, "@") : "";
	char time[WORD_SIZE];

	fprintf(to, "sess=%s <%s,%s,0>", *drop->session ? drop->session : "-", src, dst);
	if (*drop->disk)
		fprintf(to, " disk=%s", drop->disk);
	if (*drop->export)
		fprintf(to, " export=%s", drop->export);
	fprintf(to, " time=%s reason=%s errno=%d detail=%s", text_from_time(time, drop->time),
		drop->reason, -drop->err, drop->detail);
	if (*drop->code)
		fprintf(to, " code=%s side=%s step=%s", drop->code, drop->side, drop->step);
	fputc('\n', to);
}

// SPDX-License-Identifier: GPL-2.0
/* Acting on sessions and paths. */
#include "control.h"
#include "klog.h"
#include "util/file.h"

/* @target is the name of whatever @dir belongs to. */
static int control_write(const struct session *session, const char *dir, const char *target,
			 const char *file, const char *value)
{
	char *ends = strdupa(dir == session->dir ? "" : target);
	char subject[LABEL_SIZE + WORD_SIZE + PATH_NAME_SIZE];
	int err;

	klog_mark();
	err = file_write(dir, file, value);
	if (!err)
		return STATUS_OK;
	if (!file_exists(dir, ""))
		return fail(STATUS_NOT_FOUND, "%s has gone", target);
	if (err == ENOENT && !file_exists(dir, file))
		return fail(STATUS_FAILED, "%s has no %s: the %s's module is mainline's", target,
			    file, session->side->name);
	if (err == EBUSY)
		return fail(STATUS_FAILED, "%s is connecting or closing; try again", target);

	/* That is how a dropped path's line begins, and the other names a refused text. */
	if (strchr(ends, '@'))
		*strchr(ends, '@') = ',';
	snprintf(subject, sizeof(subject), "%s %s <%s", session->side->name, session->label, ends);
	return klog_fail(err, err == EINVAL ? file : subject, "write \"%s\" to %s of %s", value,
			 file, target);
}

/* @tos may be UNKNOWN, for the default. */
int control_add_path(const struct session *session, const char *addresses, long long tos)
{
	char name[PATH_NAME_SIZE], text[PATH_NAME_SIZE + WORD_SIZE];
	int status = address_path(name, addresses);

	if (status)
		return status;
	if (tos == UNKNOWN)
		SET_TEXT(text, name);
	else
		snprintf(text, sizeof(text), "%s tos=%lld", name, tos);
	return control_write(session, session->dir, session->label, "add_path", text);
}

static bool path_matches(const struct path *path, const char *text)
{
	char *dst = strdupa(path->name), *src = strsep(&dst, "@"), name[PATH_NAME_SIZE];
	struct names meant;
	bool found;

	if (!address_parse_typed(name, text))
		return streq(text, path->name);
	meant = address_candidates(name);
	found = names_find(&meant, path->name) || names_find(&meant, src) ||
		(dst && names_find(&meant, dst));
	names_free(&meant);
	return found;
}

/* A path is named by both its addresses; or by one, or its device, if that leaves no doubt. */
int control_find_path(const struct session *session, const char *text, const struct path **found)
{
	const struct path *path;
	bool by_device = false;

	*found = NULL;
	for_each_path(path, session)
		by_device |= streq(text, path->device);
	for_each_path(path, session) {
		if (by_device ? !streq(text, path->device) : !path_matches(path, text))
			continue;
		if (*found)
			return fail(STATUS_USAGE, "\"%s\" may mean %s or %s", text, (*found)->name,
				    path->name);
		*found = path;
	}
	if (*found)
		return STATUS_OK;
	return fail(STATUS_NOT_FOUND, "session %s has no path \"%s\"", session->label, text);
}

int control_path(const struct session *session, const struct path *path, const char *file,
		 const char *value)
{
	return control_write(session, path->dir, path->name, file, value);
}

int control_evict(const struct session *session)
{
	return control_write(session, session->dir, session->label, "evict", "1");
}

// SPDX-License-Identifier: GPL-2.0
/*
 * What this machine has, beside what its configuration wants.
 *
 * The kernel keeps nothing of a session, path or disk that has never come up, except for
 * a line in its log. So those are taken from the configuration, and their causes from the log.
 */
#include <unistd.h>

#include "config/applied.h"
#include "config/disk.h"
#include "config/path.h"
#include "survey.h"

/*
 * Reads rtrs.conf, and has @check look at it unless that is NULL. Returns the complaint, for the
 * caller to free; or NULL. A file that is wrong, or closed to this user, leaves @config empty.
 */
char *survey_read_file(struct config *config, int (*check)(const struct config *))
{
	enum status earlier = last_failure;
	char path[PATH_MAX], *text, *complaint = NULL;
	struct place place = blamed;
	size_t length;
	int status;

	*config = (struct config){};
	if (access(config_default_path(path), R_OK) && errno == EACCES)
		return NULL;
	complaints = must(open_memstream(&text, &length));
	status = config_read_default(config) ?: check ? check(config) : STATUS_OK;
	fclose(complaints);
	complaints = NULL;
	last_failure = earlier;
	blamed = place;
	if (status) {
		config_free(config);
		*config = (struct config){};
		complaint = format("%s", after(text, "rtrsctl: ") ?: text);
		*strchrnul(complaint, '\n') = '\0';
	}
	free(text);
	return complaint;
}

/* A side that has applied nothing may have failed to start, so its file still counts. */
static void read_wanted(struct survey *survey, const struct side *side)
{
	struct config *config = &survey->wanted[side - sides];

	free(survey->file_error);
	survey->file_error = survey_read_file(config, NULL);
	if (!applied_exists(side))
		return;
	config_free(config);
	if (applied_read(config, side)) {
		config_free(config);
		*config = (struct config){};
	}
}

/* The log is long, and most surveys have no use for it. */
static const struct drops *logged(struct survey *survey)
{
	if (!survey->logged.of) {
		survey->logged = drops_logged(CLIENT->name);
		survey->logged.of = survey->logged.of ?: grow(NULL, 0, sizeof(struct drop));
	}
	return &survey->logged;
}

/* A session that has closed in good order had connected, whatever had failed before. */
static struct drop latest_attempt(const struct drops *drops, const struct session *session,
				  const struct entry *path)
{
	struct drop latest = {};
	const struct drop *drop;

	for_each_of(drop, drops) {
		if (!streq(drop->session, session->label) || *drop->export)
			continue;
		if (streq(drop->reason, "closed"))
			latest = (struct drop){};
		else if (path_is(path, drop->path))
			latest = *drop;
	}
	return latest;
}

static bool has_path(const struct session *session, const struct entry *entry)
{
	const struct path *path;

	for_each_path(path, session)
		if (path->dir && path_is(entry, path->name))
			return true;
	return false;
}

static const struct side *who_drains(const struct entry *path, const struct drop *attempt)
{
	if (path_is_drained(path))
		return CLIENT;
	return streq(attempt->code, DRAINED) && streq(attempt->side, SERVER->name) &&
	       drop_is_recent(attempt) ? SERVER : NULL;
}

static void add_missing_paths(struct survey *survey, struct session *session,
			      const struct section *section)
{
	char addresses[PATH_NAME_SIZE];
	const struct entry *entry;
	struct drop attempt;
	struct path *path;

	for_each_value(entry, section, "path") {
		if (has_path(session, entry))
			continue;
		attempt = latest_attempt(logged(survey), session, entry);
		path = session_add_missing_path(session, path_addresses(addresses, entry),
						who_drains(entry, &attempt));
		path->stats[STAT_PRIORITY] = atoi(path_priority(entry) ?: "0");
		path->last_error = attempt;
	}
}

/* A session exists only while it has a disk. */
static bool has_a_disk(const struct config *config, const struct section *session)
{
	const struct section *disk;

	for_each_of_kind(disk, config, SECTION_DISK)
		if (streq(section_value(disk, "session"), session->name))
			return true;
	return false;
}

static void add_missing_sessions(struct survey *survey, char * const *names)
{
	const struct config *config = survey_wanted(survey, CLIENT);
	const struct section *section;
	struct session *session;

	for_each_of_kind(section, config, SECTION_SESSION) {
		session = (struct session *)sessions_find(&survey->sessions, CLIENT, section->name);
		if (!session && session_is_among(section->name, names) &&
		    has_a_disk(config, section))
			session = sessions_add_missing(&survey->sessions, CLIENT, section->name);
		if (session)
			add_missing_paths(survey, session, section);
	}
}

/* Gives a disk the reason of its latest refusal, unless the server has been out of reach since. */
static void find_refusal(struct survey *survey, struct disk *disk)
{
	bool up = sessions_find(&survey->sessions, CLIENT, disk->session)->stats[STAT_UP];
	const struct drops *drops = logged(survey);
	const struct drop *drop;

	for_each_of(drop, drops) {
		if (!streq(drop->session, disk->session) || !drop_is_recent(drop))
			continue;
		if (streq(drop->export, disk->export))
			SET_TEXT(disk->cause, drop->reason);
		else if (!up && !*drop->export && !streq(drop->reason, "closed"))
			*disk->cause = '\0';
	}
}

static void add_missing_disks(struct survey *survey)
{
	const struct section *section;
	struct disk *disk;

	for_each_of_kind(section, survey_wanted(survey, CLIENT), SECTION_DISK) {
		if (disk_is_mapped(section) ||
		    !sessions_find(&survey->sessions, CLIENT, section_value(section, "session")))
			continue;
		disk = APPEND(survey->disks.of, survey->disks.count);
		*disk = (struct disk){
			.state = MISSING, .hold_ns = UNKNOWN, .bytes = UNKNOWN, .proves = UNKNOWN,
		};
		SET_TEXT(disk->name, section->name);
		SET_TEXT(disk->session, section_value(section, "session"));
		text_label(disk->export, section_value(section, "device"));
		SET_TEXT(disk->mode, section_value(section, "access_mode"));
		find_refusal(survey, disk);
	}
}

static void add_missing_exports(struct survey *survey)
{
	const struct section *section;
	struct export *export;

	for_each_of_kind(section, survey_wanted(survey, SERVER), SECTION_EXPORT) {
		export = (struct export *)survey_export(survey, section->name);
		if (!export) {
			export = APPEND(survey->exports.of, survey->exports.count);
			*export = (struct export){
				.state = MISSING, .write_through = UNKNOWN,
				.device = format("%s", section_value(section, "device")),
			};
			SET_TEXT(export->name, section->name);
		}
		export->configured = true;
	}
}

static bool is_opened_by_any(const struct export *export, const struct survey *survey)
{
	const struct opener *opener;

	for_each_of(opener, &survey->exports.openers)
		if (streq(opener->name, export->name) &&
		    sessions_find(&survey->sessions, SERVER, opener->session))
			return true;
	return false;
}

/* Leaves only the disks and exports of the survey's sessions. */
static void narrow(struct survey *survey)
{
	struct export *export, *next_export = survey->exports.of;
	struct disk *disk, *next_disk = survey->disks.of;

	for_each_of(disk, &survey->disks) {
		if (sessions_find(&survey->sessions, CLIENT, disk->session))
			*next_disk++ = *disk;
		else
			disk_free(disk);
	}
	survey->disks.count = next_disk - survey->disks.of;
	for_each_of(export, &survey->exports) {
		if (is_opened_by_any(export, survey))
			*next_export++ = *export;
		else
			export_free(export);
	}
	survey->exports.count = next_export - survey->exports.of;
}

static void find_uses(struct survey *survey)
{
	struct mounts mounts = mounts_read();
	struct export *export;
	struct disk *disk;

	for_each_of(disk, &survey->disks)
		disk->uses = uses_of(&mounts, disk->device);
	for_each_of(export, &survey->exports)
		export->uses = uses_of(&mounts, export->kernel_name);
	mounts_free(&mounts);
}

/* With @session_names, it has only those sessions, and their disks and exports. */
struct survey survey_take(char * const *session_names)
{
	struct survey survey = { .sessions = sessions_read(session_names) };

	if (side_wanted(CLIENT)) {
		read_wanted(&survey, CLIENT);
		survey.disks = disks_read_named();
		add_missing_sessions(&survey, session_names);
		add_missing_disks(&survey);
	}
	if (side_wanted(SERVER)) {
		read_wanted(&survey, SERVER);
		survey.exports = exports_read();
		add_missing_exports(&survey);
	}
	if (session_names && *session_names)
		narrow(&survey);
	find_uses(&survey);
	return survey;
}

void survey_free(struct survey *survey)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(survey->wanted); i++)
		config_free(&survey->wanted[i]);
	free(survey->file_error);
	sessions_free(&survey->sessions);
	disks_free(&survey->disks);
	exports_free(&survey->exports);
	free(survey->logged.of);
}

/* These two take labels, and return NULL if there is none. */
const struct disk *survey_disk(const struct survey *survey, const char *session,
			       const char *export)
{
	const struct disk *disk;

	for_each_of(disk, &survey->disks)
		if (streq(disk->session, session) && streq(disk->export, export))
			return disk;
	return NULL;
}

const struct export *survey_export(const struct survey *survey, const char *name)
{
	const struct export *export;

	for_each_of(export, &survey->exports)
		if (streq(export->name, name))
			return export;
	return NULL;
}

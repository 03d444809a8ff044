// SPDX-License-Identifier: GPL-2.0
/*
 * The configuration that each side last applied, and who may work on it.
 *
 * It is kept under /run, so that mapping, naming and stopping go by what was
 * applied, whatever has happened to the administrator's file since.
 *
 * A side's lock has three bytes. WORK is the right to change that side, which the
 * keeper holds while it works. TURN is the right to ask for WORK. Whoever else has
 * TURN signals the keeper, which lets go and queues for TURN again. KEEPER shows
 * who that is, also while it queues.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "applied.h"
#include "util/file.h"

#define DIRECTORY "/run/rtrs"

enum { TURN, WORK, KEEPER };

static int locks[ARRAY_SIZE(sides)] = { -1, -1 };

static const char *path_of(char path[PATH_MAX], const struct side *side, const char *suffix)
{
	char name[WORD_SIZE];

	snprintf(name, sizeof(name), "%s.%s", side->name, suffix);
	return file_path(path, DIRECTORY, name);
}

static int set_lock(const struct side *side, int byte, short type)
{
	struct flock range = { .l_type = type, .l_start = byte, .l_len = 1 };

	if (fcntl(locks[side - sides], F_SETLKW, &range))
		return fail(STATUS_FAILED, "cannot lock the %s's configuration: %m", side->name);
	return STATUS_OK;
}

/* Sets @keeper to the process that has KEEPER, unless that is this one, or to 0. */
static int take_turn(const struct side *side, pid_t *keeper)
{
	struct flock holder = { .l_type = F_WRLCK, .l_start = KEEPER, .l_len = 1 };
	int *fd = &locks[side - sides];
	char path[PATH_MAX];

	*keeper = 0;
	mkdir(file_path(path, DIRECTORY, ""), 0755);
	if (*fd < 0)
		*fd = open(path_of(path, side, "lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (*fd < 0)
		return fail(STATUS_FAILED, "cannot open %s: %m%s", path,
			    errno == EACCES ? "; run this as root" : "");
	if (set_lock(side, TURN, F_WRLCK))
		return STATUS_FAILED;
	if (!fcntl(*fd, F_GETLK, &holder) && holder.l_type != F_UNLCK)
		*keeper = holder.l_pid;
	return STATUS_OK;
}

/* SIGHUP has the keeper go on afterwards, and SIGTERM ends it. */
int applied_lock(const struct side *side, int signal_to_keeper)
{
	pid_t keeper;
	int status = take_turn(side, &keeper);

	if (keeper > 0)
		kill(keeper, signal_to_keeper);
	return status ?: set_lock(side, WORK, F_WRLCK);
}

int applied_lock_to_keep(void)
{
	pid_t keeper;
	int status = take_turn(CLIENT, &keeper);

	if (keeper)
		return fail(STATUS_FAILED, "process %d already keeps the disks mapped", keeper);
	return status ?: set_lock(CLIENT, KEEPER, F_WRLCK) ?: set_lock(CLIENT, WORK, F_WRLCK) ?:
	       set_lock(CLIENT, TURN, F_UNLCK);
}

void applied_unlock(const struct side *side)
{
	if (locks[side - sides] < 0)
		return;
	set_lock(side, WORK, F_UNLCK);
	set_lock(side, TURN, F_UNLCK);
}

bool applied_exists(const struct side *side)
{
	char path[PATH_MAX];

	return !access(path_of(path, side, "conf"), F_OK);
}

/* With none, @config is empty. The caller frees it, even after a failure. */
int applied_read(struct config *config, const struct side *side)
{
	const char *blamed_file = blamed.file;
	char path[PATH_MAX];
	int status;

	*config = (struct config){};
	status = applied_exists(side) ? config_read(config, path_of(path, side, "conf")) : 0;
	blamed.file = blamed_file;
	return status;
}

int applied_write(const struct config *config, const struct side *side)
{
	char path[PATH_MAX], *text = config_text(config);
	int status = file_replace(path_of(path, side, "conf"), text);

	free(text);
	return status;
}

int applied_remove(const struct side *side)
{
	char path[PATH_MAX];

	if (unlink(path_of(path, side, "conf")) && errno != ENOENT)
		return fail(STATUS_FAILED, "cannot remove %s: %m", path);
	return STATUS_OK;
}

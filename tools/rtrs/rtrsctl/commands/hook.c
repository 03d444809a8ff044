// SPDX-License-Identifier: GPL-2.0
/* hook: what udev and systemd call. */
#include "config/applied.h"
#include "config/disk.h"
#include "kernel/session.h"
#include "util/file.h"

/* The longest that a session waits for a silent server at shutdown, and then to resume. */
#define SHUTDOWN_TIMEOUT_MS "10000"

static int hook_udev(char **operands)
{
	char *dir = format("/sys/block/%s", operands[0]);
	char session[NAME_MAX + 1], device[NAME_MAX + 1];
	const struct section *disk = NULL;
	struct config config;
	int status = applied_read(&config, CLIENT);

	disk_fit(dir);
	if (!status && FILE_READ(dir, "rnbd/session", session) &&
	    FILE_READ(dir, "rnbd/mapping_path", device))
		disk = config_find_disk(&config, session, device);
	if (disk)
		printf("RTRS_DISK=%s\n", disk->name);
	config_free(&config);
	free(dir);
	return status;
}

static void shorten(const struct session *session, const char *timeout)
{
	if (file_number(session->dir, timeout) > atoll(SHUTDOWN_TIMEOUT_MS))
		file_write(session->dir, timeout, SHUTDOWN_TIMEOUT_MS);
}

/* An unmount takes no signal, so it would otherwise wait out these, for up to two hours. */
static int hook_shutdown(char **operands)
{
	const struct session *session;
	struct sessions sessions;

	CLIENT->chosen = "";
	sessions = sessions_read(NULL);
	for_each_session(session, &sessions) {
		shorten(session, "heartbeat_timeout_ms");
		shorten(session, "resume_timeout_ms");
	}
	sessions_free(&sessions);
	return STATUS_OK;
}

const struct command hook_commands[] = {
	{ "hook udev", "DISK", 1, 1, "fit a disk such as rnbd0 to its server, and print its name",
	  {}, NULL, hook_udev },
	{ "hook shutdown", "", 0, 0, "shorten every session's wait for a server that has gone",
	  {}, NULL, hook_shutdown },
	{}
};

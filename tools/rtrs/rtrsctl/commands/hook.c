// SPDX-License-Identifier: GPL-2.0
/* hook: what udev and systemd call. */
#include "config/applied.h"
#include "kernel/rnbd.h"
#include "kernel/session.h"

/* The longest that a session waits for a silent server at shutdown, and then to resume. */
#define SHUTDOWN_TIMEOUT_MS "10000"

/* Whether a read of the disk would wait for its server. */
static bool is_waiting(const char *dir, const char *session)
{
	char *file = format("%s/session_state", session), of_disk[WORD_SIZE], of_session[WORD_SIZE];

	FILE_READ(dir, "rnbd/detailed_state", of_disk);
	FILE_READ(CLIENT->sessions, file, of_session);
	free(file);
	return streq(of_disk, "holding") || streq(of_session, "resuming");
}

static void print_uuid(const char *dir)
{
	char wwid[2 * WORD_SIZE];

	FILE_READ(dir, "wwid", wwid);
	if (text_is_name(after(wwid, "uuid.") ?: "", "-"))
		printf("RTRS_UUID=%s\n", after(wwid, "uuid."));
}

static int hook_udev(char **operands)
{
	char *dir = format("/sys/block/%s", operands[0]);
	char session[NAME_MAX + 1], device[NAME_MAX + 1];
	const struct section *disk = NULL;
	struct config config;
	int status = applied_read(&config, CLIENT);

	print_uuid(dir);
	if (FILE_READ(dir, "rnbd/session", session) && is_waiting(dir, session))
		puts("RTRS_WAITING=1");
	if (!status && FILE_READ(dir, "rnbd/mapping_path", device))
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

static void end_holds(void)
{
	struct names links = file_list(RNBD_CLIENT_CONTROL, "devices");
	char *dir;
	size_t i;

	file_write(RNBD_CLIENT_PARAMETERS, "hold_timeout_ms", "0");
	for (i = 0; i < links.count; i++) {
		dir = format(RNBD_CLIENT_CONTROL "/devices/%s", links.of[i]);
		file_write(dir, "rnbd/hold_timeout_ms", "0");
		free(dir);
	}
	names_free(&links);
}

/* An unmount takes no signal, so it would otherwise wait out these, perhaps for ever. */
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
	end_holds();
	return STATUS_OK;
}

const struct command hook_commands[] = {
	{ "hook udev", "DISK", 1, 1, "print the names of a disk such as rnbd0, for udev",
	  {}, NULL, hook_udev },
	{ "hook shutdown", "", 0, 0, "shorten every wait for a server that has gone",
	  {}, NULL, hook_shutdown },
	{}
};

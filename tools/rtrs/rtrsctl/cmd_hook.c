// SPDX-License-Identifier: GPL-2.0
/* hook: what modprobe, udev and systemd call. */
#include "applied.h"
#include "server.h"
#include "session.h"

/* The longest that a session waits for a silent server at shutdown, and then to resume. */
#define SHUTDOWN_TIMEOUT_MS "10000"

/* A file that cannot be read, or is not mounted yet, may well have asked for keys. */
static int hook_modprobe(char **words)
{
	struct names options = {};
	struct config config;
	bool closed = config_read_default(&config) || !config.path ||
		      config_has_side(&config, SERVER);
	int status;

	config_free(&config);
	last_failure = STATUS_OK;
	while (*words)
		*APPEND(options.of, options.count) = format("%s", *words++);
	status = closed ? server_load_closed(&options) : module_load("rtrs_server", &options);
	names_free(&options);
	return status;
}

static int hook_udev(char **operands)
{
	char *dir = format("/sys/block/%s/rnbd", operands[0]);
	char session[NAME_MAX + 1], device[NAME_MAX + 1];
	const struct section *disk = NULL;
	struct config config;
	int status = applied_read(&config, CLIENT);

	if (!status && FILE_READ(dir, "session", session) && FILE_READ(dir, "mapping_path", device))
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
	{ "hook modprobe", "[PARAMETER...]", 0, ANY_NUMBER,
	  "load rtrs-server, closed if it has a policy to wait for", {}, NULL, hook_modprobe },
	{ "hook udev", "DISK", 1, 1, "print the configured name of a disk such as rnbd0",
	  {}, NULL, hook_udev },
	{ "hook shutdown", "", 0, 0, "shorten every session's wait for a server that has gone",
	  {}, NULL, hook_shutdown },
	{}
};

// SPDX-License-Identifier: GPL-2.0
/* Asking a server what it exports to this client, and at which addresses it can be reached. */
#include <fcntl.h>
#include <unistd.h>

#include "discover.h"
#include "klog.h"
#include "rnbd.h"
#include "util/pairing.h"

#define DEVICE "dev/rtrs-discover"

/* A later kernel may have other kinds of line. */
static void read_line(struct discovery *found, struct ends *server, struct ends *client, char *line)
{
	const char *kind = strsep(&line, " "), *second = strsep(&line, " ");
	struct offer *offer;

	if (streq(kind, "searches"))
		found->searches = true;
	if (!line)
		return;
	if (streq(kind, "export")) {
		offer = APPEND(found->offers, found->nr_offers);
		SET_TEXT(offer->access, second);
		SET_TEXT(offer->name, line);
	} else if (streq(kind, "server") || streq(kind, "client")) {
		ends_add(streq(kind, "server") ? server : client, line, atoi(second));
	}
}

static int read_answer(struct discovery *found, FILE *device, const char *path)
{
	struct ends server = {}, client = {};
	int status = STATUS_OK;
	char *line = NULL;
	size_t size;

	rewind(device);
	while (getline(&line, &size, device) > 0)
		read_line(found, &server, &client, text_trim(line));
	if (ferror(device))
		status = fail(STATUS_FAILED, "cannot read /" DEVICE ": %m");
	found->paths = pair_ends(&client, &server, path);
	free(server.of);
	free(client.of);
	free(line);
	return status;
}

static int explain(int err, const char *session, const char *path)
{
	char label[LABEL_SIZE], *subject = format("client %s ", text_label(label, session));

	if (err == EPROTO)
		fail(STATUS_FAILED, "the server at %s gives an answer that makes no sense", path);
	else
		klog_fail(err, subject, "ask the server at %s", path);
	free(subject);
	return STATUS_FAILED;
}

static int ask(struct discovery *found, FILE *device, const char *session, const char *path,
	       const char *port)
{
	char *question = format("sessname=%s dest_port=%s path=%s\n", session, port, path);
	int err;

	klog_mark();
	err = write(fileno(device), question, strlen(question)) < 0 ? errno : 0;
	free(question);
	found->unsupported = err == EOPNOTSUPP;
	if (found->unsupported)
		return STATUS_FAILED;
	return err ? explain(err, session, path) : read_answer(found, device, path);
}

/*
 * Asks over the session of that name, or opens it for the moment over @path, which is as
 * address_path() names it. So rnbd-client must be loaded, and have the session's key.
 *
 * It prints why it fails, unless it sets @found->unsupported; a map can then go on with @path
 * alone. Either way the caller frees @found.
 */
int discover(struct discovery *found, const char *session, const char *path, const char *port)
{
	char file[PATH_MAX];
	int fd = open(file_path(file, "", DEVICE), O_RDWR | O_APPEND | O_CLOEXEC), status;
	FILE *device;

	*found = (struct discovery){ .unsupported = fd < 0 && errno == ENOENT };
	if (fd < 0)
		return found->unsupported ? STATUS_FAILED :
		       fail(STATUS_FAILED, "cannot open %s: %m", file);
	device = must(fdopen(fd, "r"));
	status = ask(found, device, session, path, port);
	fclose(device);
	return status;
}

int discovery_explain_unsupported(void)
{
	if (file_exists("", DEVICE))
		return fail(STATUS_FAILED,
			    "the server cannot list its exports: its RNBD is mainline's, or older than this one; upgrade it, or ask its administrator for the names");
	return fail(STATUS_FAILED,
		    "this machine cannot ask: its rnbd-client is mainline's, or older than this rtrsctl; install the modules, and load them anew");
}

void discovery_free(struct discovery *found)
{
	free(found->offers);
	names_free(&found->paths);
}

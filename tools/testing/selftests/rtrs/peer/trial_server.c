// SPDX-License-Identifier: GPL-2.0
/*
 * A trial's exchange, as a server.
 *
 * The main thread has the partner call us, in one write() that opens a session,
 * sends requests and closes. Another thread serves. When that can go no further
 * it interrupts the call, which might otherwise wait for a reconnect.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "protocol.h"
#include "trial.h"

#define CALL "/sys/module/rtrs_partner/parameters/call"

static pthread_t calling;
static unsigned int reconnects;

/* Until the server knows better: the call can fail before it has noticed anything. */
static _Atomic enum verdict failure = DROPPED;

static enum verdict serve_path(struct path *path)
{
	if (tamper_planned(REJECT)) {
		path->response.error = -EBUSY;
		failure = REFUSED;
	}
	if (!path_accept(path))
		return path->response.error ? REFUSED : verdict_of(path);
	if (path->protocol->greet(path)) {
		path->protocol->ping(path);
		while (path->protocol->take(path))
			path->protocol->answer(&path->request);
	}
	return verdict_of(path);
}

static void *serve(void *first)
{
	struct path *path = first;

	failure = serve_path(path);
	while (reconnects--) {
		path_hang_up(path);
		path = path_new(path->options);
		failure = serve_path(path);
	}
	pthread_kill(calling, SIGUSR1);
	return NULL;
}

static void interrupted(int __attribute__((unused)) number)
{
}

enum verdict try_server(const struct options *options, struct dice *dice)
{
	struct sigaction action = { .sa_handler = interrupted };
	struct path *path = path_new(options);
	int call = open(CALL, O_WRONLY);
	pthread_t server;

	expect(call >= 0 && !sigaction(SIGUSR1, &action, NULL));
	calling = pthread_self();
	reconnects = dice ? roll(dice, 3) : 0;
	path_listen(path);
	expect(!pthread_create(&server, NULL, serve, path));
	return dprintf(call, "%s ip:%s", options->port, options->address) > 0 ? BORNE : failure;
}

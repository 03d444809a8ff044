// SPDX-License-Identifier: GPL-2.0
/* Other programs, and the signals that ask this one to stop. */
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process.h"

/* As a shell reports a death by signal. */
#define KILLED_BASE 128

#define POLL_NS (20 * NS_PER_MS)

static sigset_t deferred;

/* From now on those signals only end the waits below, so that the caller can clean up. */
void process_defer_signals(void)
{
	sigemptyset(&deferred);
	sigaddset(&deferred, SIGINT);
	sigaddset(&deferred, SIGTERM);
	sigaddset(&deferred, SIGHUP);
	sigaddset(&deferred, SIGPIPE);
	sigaddset(&deferred, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &deferred, NULL);
}

/* Waits for a time, which may be UNKNOWN, or for a signal, which it returns. */
int process_pause(long long ns)
{
	struct timespec time = { ns / NS_PER_SEC, ns % NS_PER_SEC };
	int number;

	do
		number = sigtimedwait(&deferred, NULL, ns == UNKNOWN ? NULL : &time);
	while (number == SIGCHLD || (number < 0 && errno == EINTR));
	return number;
}

static int exit_status_of(int outcome)
{
	return WIFEXITED(outcome) ? WEXITSTATUS(outcome) : KILLED_BASE + WTERMSIG(outcome);
}

/* Runs a program to its end, and passes the signals on to it. Returns an errno. */
int process_run(char * const *argv, int *exit_status)
{
	posix_spawnattr_t attributes;
	int err, number, outcome;
	sigset_t none;
	pid_t child;

	process_defer_signals();
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	err = posix_spawnp(&child, argv[0], NULL, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	if (err)
		return err;

	while (waitpid(child, &outcome, WNOHANG) != child) {
		number = sigwaitinfo(&deferred, NULL);
		if (number > 0 && number != SIGCHLD)
			kill(child, number);
	}
	*exit_status = exit_status_of(outcome);
	return 0;
}

/* As fork(), but it cannot fail. The child takes signals at once, and ends with its parent. */
pid_t process_fork(void)
{
	pid_t child;

	process_defer_signals();
	fflush(NULL);
	child = fork();
	if (child < 0)
		exit(fail(STATUS_FAILED, "cannot start a process: %m"));
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		sigprocmask(SIG_UNBLOCK, &deferred, NULL);
	}
	return child;
}

/* Returns false if the child still runs at the deadline, which may be UNKNOWN. */
bool process_wait(pid_t child, long long deadline_ns, int *exit_status)
{
	int outcome = 0;

	while (!waitpid(child, &outcome, deadline_ns == UNKNOWN ? 0 : WNOHANG)) {
		if (now_ns() >= deadline_ns)
			return false;
		sleep_ns(POLL_NS);
	}
	*exit_status = exit_status_of(outcome);
	return true;
}

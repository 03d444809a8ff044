// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's agent: makes system calls for the host, over a virtio serial port.
 *
 * A request is a header, then "<operation>\0<argument>\0<data>". Its reply has
 * the same id, a result or a negative errno, and data. Each request has a
 * thread of its own, so one that blocks in the kernel delays no other.
 * agent.py is the other end.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_SIZE	(128 * 1024)
#define READ_SIZE	(32 * 1024)

struct header {
	int id;
	int result;
	int size;
};

struct request {
	int id;
	char *operation;
	char *argument;
	char *data;
	size_t data_size;
	FILE *reply;
};

static pthread_mutex_t port_lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *from_host, *to_host;
static char *shell;
static int kmsg;

/* Operations return a result, or -1 with errno set. */

static int copy_to_reply(struct request *request, int fd)
{
	char buffer[READ_SIZE];
	ssize_t size;

	while ((size = read(fd, buffer, sizeof(buffer))) > 0)
		fwrite(buffer, 1, size, request->reply);
	return size;
}

static int close_with(int fd, int result)
{
	int error = errno;

	close(fd);
	errno = error;
	return result;
}

static int do_read(struct request *request)
{
	int fd = open(request->argument, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : close_with(fd, copy_to_reply(request, fd));
}

static int write_once(struct request *request, int flags)
{
	int fd = open(request->argument, O_WRONLY | O_TRUNC | O_CLOEXEC | flags, 0755);

	return fd < 0 ? -1 : close_with(fd, write(fd, request->data, request->data_size));
}

static int do_write(struct request *request)
{
	return write_once(request, 0);
}

static int do_create(struct request *request)
{
	return write_once(request, O_CREAT);
}

static int do_glob(struct request *request)
{
	glob_t found;

	if (glob(request->argument, 0, NULL, &found))
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++)
		fprintf(request->reply, "%s\n", found.gl_pathv[i]);
	globfree(&found);
	return 0;
}

/* Replies with the kernel's new log records. EPIPE means that some were lost. */
static int do_kmsg(struct request *request)
{
	while (copy_to_reply(request, kmsg) < 0 && errno == EPIPE)
		;
	return 0;
}

/* Starts a shell command as a process group of its own, and returns its id. */
static int do_spawn(struct request *request)
{
	char *const argv[] = { shell, "-ec", request->argument, NULL };
	posix_spawnattr_t attributes;
	pid_t pid;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	errno = posix_spawn(&pid, argv[0], NULL, &attributes, argv, environ);
	return errno ? -1 : pid;
}

static int do_wait(struct request *request)
{
	int status;

	return waitpid(atoi(request->argument), &status, 0) < 0 ? -1 : status;
}

static int do_kill(struct request *request)
{
	return killpg(atoi(request->argument), atoi(request->data));
}

static int do_insmod(struct request *request)
{
	int fd = open(request->argument, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : close_with(fd, syscall(SYS_finit_module, fd, request->data, 0));
}

static int do_rmmod(struct request *request)
{
	return syscall(SYS_delete_module, request->argument, O_NONBLOCK);
}

static const struct operation {
	const char *name;
	int (*run)(struct request *request);
} operations[] = {
	{ "read", do_read },
	{ "write", do_write },
	{ "create", do_create },
	{ "glob", do_glob },
	{ "kmsg", do_kmsg },
	{ "spawn", do_spawn },
	{ "wait", do_wait },
	{ "kill", do_kill },
	{ "insmod", do_insmod },
	{ "rmmod", do_rmmod },
	{ }
};

static int dispatch(struct request *request)
{
	for (const struct operation *op = operations; op->name; op++) {
		if (!strcmp(op->name, request->operation)) {
			int result = op->run(request);

			return result < 0 ? -errno : result;
		}
	}
	return -EOPNOTSUPP;
}

static void *serve(void *argument)
{
	struct request *request = argument;
	struct header header = { .id = request->id };
	size_t size;
	char *data;

	request->reply = open_memstream(&data, &size);
	if (!request->reply)
		err(1, "reply");
	header.result = dispatch(request);
	fclose(request->reply);
	header.size = size;

	pthread_mutex_lock(&port_lock);
	fwrite(&header, sizeof(header), 1, to_host);
	fwrite(data, 1, size, to_host);
	fflush(to_host);
	pthread_mutex_unlock(&port_lock);

	free(data);
	free(request);
	return NULL;
}

static struct request *receive(void)
{
	struct request *request;
	struct header header;

	if (!fread(&header, sizeof(header), 1, from_host))
		errx(1, "the host has gone");
	/* The spare byte ends the data, for the operations that take a string. */
	request = calloc(1, sizeof(*request) + header.size + 1);
	if (!request || !fread(request + 1, header.size, 1, from_host))
		err(1, "request");

	request->id = header.id;
	request->operation = (char *)(request + 1);
	request->argument = strchr(request->operation, '\0') + 1;
	request->data = strchr(request->argument, '\0') + 1;
	request->data_size = request->operation + header.size - request->data;
	return request;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int port;

	if (argc != 3)
		errx(2, "usage: agent <port> <shell>");
	shell = argv[2];
	port = open(argv[1], O_RDWR | O_CLOEXEC);
	kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (port < 0 || kmsg < 0)
		err(1, "open");
	from_host = fdopen(port, "r");
	to_host = fdopen(port, "w");

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	while (!pthread_create(&thread, &attributes, serve, receive()))
		;
	errx(1, "cannot start a thread");
}

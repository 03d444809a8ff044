// SPDX-License-Identifier: GPL-2.0
/*
 * scribe DEVICE STAMP [SYNC_MS]: write one block after another, and say what the disk promised.
 *
 * Each word of block N holds STAMP << 32 | N. The blocks come in bursts, with no page cache.
 * "written N" says that the first N were acknowledged. With SYNC_MS, another thread calls fsync
 * after random pauses of up to that length, and "synced N" says that a call which began after N
 * were acknowledged has succeeded. An error ends a thread, with "failed write" or "failed fsync".
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK		4096
#define LONGEST_BURST	8
#define LONGEST_REST_MS	200
/* A disk must not report a loss once and then forget it. */
#define FSYNC_TRIES	3

static atomic_ulong written;
static unsigned long stamp;
static int disk, sync_ms;

static void *synchronise(void *unused)
{
	unsigned int seed = ~stamp;

	for (int failures = 0; failures < FSYNC_TRIES; ) {
		unsigned long covered;

		usleep(rand_r(&seed) % sync_ms * 1000);
		covered = written;
		if (fsync(disk))
			failures++;
		else
			dprintf(1, "synced %lu\n", covered);
	}
	dprintf(1, "failed fsync\n");
	return unused;
}

static void write_blocks(void)
{
	unsigned long *block = aligned_alloc(BLOCK, BLOCK);
	unsigned int seed = stamp;

	for (;;) {
		for (int left = rand_r(&seed) % LONGEST_BURST; left >= 0; left--) {
			for (size_t word = 0; word < BLOCK / sizeof(long); word++)
				block[word] = stamp << 32 | written;
			if (write(disk, block, BLOCK) != BLOCK)
				return;
			dprintf(1, "written %lu\n", ++written);
		}
		usleep(rand_r(&seed) % LONGEST_REST_MS * 1000);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 3)
		errx(2, "usage: scribe DEVICE STAMP [SYNC_MS]");
	stamp = atol(argv[2]);
	sync_ms = argc > 3 ? atoi(argv[3]) : 0;
	disk = open(argv[1], O_WRONLY | O_DIRECT);
	if (disk < 0)
		err(1, "%s", argv[1]);
	fcntl(1, F_SETFL, O_APPEND);
	if (sync_ms && pthread_create(&thread, NULL, synchronise, NULL))
		errx(1, "cannot start a thread");
	write_blocks();
	dprintf(1, "failed write\n");
	if (sync_ms)
		pthread_join(thread, NULL);
	return 1;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * hog MIB: keep this much memory dirty, and always ask for more.
 *
 * Each thread goes round a ring of chunks. It checks one page of the oldest, which has been
 * swapped out by then, gives the chunk back and fills a new one.
 */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#define THREADS		4
#define CHUNK_PAGES	32
#define PAGE_WORDS	(4096 / sizeof(long))

struct chunk {
	size_t pages[CHUNK_PAGES][PAGE_WORDS];
};

static size_t chunks;

static size_t stamp(const size_t *page, size_t step)
{
	return (size_t)page ^ step << 48;
}

static void *churn(void *unused)
{
	struct chunk *ring = mmap(NULL, chunks * sizeof(*ring), PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (ring == MAP_FAILED)
		err(1, "mmap");
	madvise(ring, chunks * sizeof(*ring), MADV_NOHUGEPAGE);
	for (size_t step = 0; ; step++) {
		struct chunk *chunk = &ring[step % chunks];
		size_t *page = chunk->pages[step % CHUNK_PAGES];

		if (step >= chunks &&
		    (page[0] != stamp(page, step - chunks) || page[PAGE_WORDS - 1] != page[0]))
			errx(1, "a page has changed");
		madvise(chunk, sizeof(*chunk), MADV_DONTNEED);
		for (int i = 0; i < CHUNK_PAGES; i++) {
			page = chunk->pages[i];
			page[0] = stamp(page, step);
			page[PAGE_WORDS - 1] = page[0];
		}
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2)
		errx(2, "usage: hog MIB");
	chunks = (atol(argv[1]) << 20) / sizeof(struct chunk) / THREADS;
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&thread, NULL, churn, NULL))
			errx(1, "cannot start a thread");
	return pthread_join(thread, NULL);
}

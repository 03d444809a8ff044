// SPDX-License-Identifier: GPL-2.0
/* reseed: make the kernel's random numbers depend on the standard input, from now on. */
#include <err.h>
#include <fcntl.h>
#include <linux/random.h>
#include <sys/ioctl.h>
#include <unistd.h>

int main(void)
{
	int pool = open("/dev/urandom", O_WRONLY);
	char seed[256];
	ssize_t len = read(0, seed, sizeof(seed));

	if (len <= 0 || write(pool, seed, len) != len || ioctl(pool, RNDRESEEDCRNG))
		err(1, "/dev/urandom");
	return 0;
}

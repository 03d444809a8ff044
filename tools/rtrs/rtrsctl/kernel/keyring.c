// SPDX-License-Identifier: GPL-2.0
/* The secrets in each side's keyring. They go in, and never come out. */
#include <keyutils.h>

#include "keyring.h"
#include "klog.h"

#define KEY_TYPE "rtrs"

struct keyring {
	key_serial_t serial;
	key_serial_t *keys;
	size_t count;
};

bool keyring_exists(const struct side *side)
{
	return file_exists(side->parameters, "keyring");
}

/* The caller frees the keys, even after a failure. */
static int keyring_read(struct keyring *ring, const struct side *side)
{
	void *keys;
	int size;

	*ring = (struct keyring){ .serial = file_number(side->parameters, "keyring") };
	if (refuse_sysroot())
		return STATUS_USAGE;
	if (ring->serial <= 0)
		return fail(STATUS_NOT_FOUND, "the %s has no keyring: its module is %s", side->name,
			    side_loaded(side) ? "mainline's" : "not loaded");

	size = keyctl_read_alloc(ring->serial, &keys);
	if (size < 0)
		return fail(STATUS_FAILED, "cannot read the %s's keyring: %m", side->name);
	ring->keys = keys;
	ring->count = size / sizeof(key_serial_t);
	return STATUS_OK;
}

/* Returns false if the key has gone, expired or been revoked. */
static bool key_label(char label[LABEL_SIZE], key_serial_t key)
{
	char *description;

	if (keyctl_describe_alloc(key, &description) < 0)
		return false;
	text_label(label, strrchr(description, ';') + 1);
	free(description);
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char * const *)a, *(char * const *)b);
}

int keyring_list(const struct side *side, struct names *names)
{
	struct keyring ring;
	int status = keyring_read(&ring, side);
	char label[LABEL_SIZE];
	size_t i;

	*names = (struct names){};
	for (i = 0; i < ring.count; i++)
		if (key_label(label, ring.keys[i]))
			*APPEND(names->of, names->count) = must(strdup(label));
	if (names->count)
		qsort(names->of, names->count, sizeof(*names->of), compare_names);
	free(ring.keys);
	return status;
}

/* Replaces a key of that name in one step. */
int keyring_add(const struct side *side, const char *name, const char *secret)
{
	struct keyring ring;
	int status = keyring_read(&ring, side);

	klog_mark();
	if (!status && add_key(KEY_TYPE, name, secret, strlen(secret), ring.serial) < 0)
		status = klog_fail(errno, "key", "add \"%s\" to the %s's keys", name, side->name);
	free(ring.keys);
	return status;
}

int keyring_remove(const struct side *side, const char *name)
{
	struct keyring ring;
	int status = keyring_read(&ring, side);
	char label[LABEL_SIZE];
	key_serial_t key = 0;
	size_t i;

	for (i = 0; i < ring.count; i++)
		if (key_label(label, ring.keys[i]) && streq(label, name))
			key = ring.keys[i];
	free(ring.keys);

	if (status)
		return status;
	if (!key)
		return fail(STATUS_NOT_FOUND, "the %s has no key \"%s\"", side->name, name);
	if (keyctl_unlink(key, ring.serial))
		return fail(STATUS_FAILED, "cannot remove the %s's key %s: %m", side->name, name);
	return STATUS_OK;
}

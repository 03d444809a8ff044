// SPDX-License-Identifier: GPL-2.0
/*
 * Whether a disk that is in trouble is a leg that its md array can do without.
 *
 * md does not tell its members, and marks requests as fail-fast only if it was asked to. So
 * this follows the disk's holders in sysfs. If so many legs are in trouble that the array
 * would fail, none is expendable: they all hold, as a lone disk does.
 */
#include <linux/ctype.h>
#include <linux/sched/mm.h>

#include "../file.h"
#include "client.h"

/* Layers such as dm-crypt between a disk and its array. */
#define RNBD_MAX_LAYERS	4
#define RNBD_PATH_SIZE	(3 * DISK_NAME_LEN + 32)
#define RNBD_TEXT_SIZE	128

enum rnbd_role {
	RNBD_UNUSED,		/* given up by its array, or an idle spare */
	RNBD_EXPENDABLE,	/* being rebuilt, or one of enough sound legs */
	RNBD_NEEDED,		/* or not known */
};

struct rnbd_holders {
	struct dir_context context;
	unsigned int count;
	char first[DISK_NAME_LEN];
};

static bool rnbd_holder_found(struct dir_context *context, const char *name, int len, loff_t offset,
			      u64 ino, unsigned int type)
{
	struct rnbd_holders *holders = container_of(context, struct rnbd_holders, context);

	if (*name != '.' && !holders->count++)
		snprintf(holders->first, sizeof(holders->first), "%.*s", len, name);
	return true;
}

/* Returns whether one device alone is on top of the leg's member, and makes that its array. */
static bool rnbd_find_holder(struct rnbd_leg *leg)
{
	struct rnbd_holders holders = { .context.actor = rnbd_holder_found };
	char path[RNBD_PATH_SIZE];
	struct file *dir;

	snprintf(path, sizeof(path), "/sys/class/block/%s/holders", leg->member);
	dir = rnbd_file_open(path, O_RDONLY | O_DIRECTORY);
	if (IS_ERR(dir))
		return false;
	iterate_dir(dir, &holders.context);
	rnbd_file_close(dir);
	strscpy(leg->array, holders.first, sizeof(leg->array));
	return holders.count == 1;
}

static const char *rnbd_md_text(const struct rnbd_leg *leg, const char *file, char *text)
{
	char path[RNBD_PATH_SIZE];

	snprintf(path, sizeof(path), "/sys/block/%s/md/%s", leg->array, file);
	return rnbd_file_text(path, text, RNBD_TEXT_SIZE);
}

/* During a reshape, the old number follows in brackets. */
static unsigned int rnbd_md_number(const struct rnbd_leg *leg, const char *file)
{
	char text[RNBD_TEXT_SIZE], *rest = (char *)rnbd_md_text(leg, file, text);
	unsigned int number;

	return kstrtouint(strsep(&rest, " "), 10, &number) ? 0 : number;
}

/* Returns how many legs the array can lose, whichever they are. */
static unsigned int rnbd_md_redundancy(const struct rnbd_leg *leg)
{
	char text[RNBD_TEXT_SIZE];
	const char *level = rnbd_md_text(leg, "level", text);

	if (!strcmp(level, "raid1"))
		return max(rnbd_md_number(leg, "raid_disks"), 1U) - 1;
	if (!strcmp(level, "raid6"))
		return 2;
	return !strcmp(level, "raid4") || !strcmp(level, "raid5") || !strcmp(level, "raid10");
}

static const char *rnbd_member_text(const struct rnbd_leg *leg, const char *file, char *text)
{
	char path[DISK_NAME_LEN + sizeof("dev-/state")];

	snprintf(path, sizeof(path), "dev-%s/%s", leg->member, file);
	return rnbd_md_text(leg, path, text);
}

/* Such a leg also says "faulty" while md is recording a bad block of it. */
static bool rnbd_state_is_sound(const char *state)
{
	return strstr(state, "in_sync");
}

/* Climbs from the leg's member to a redundant array. Returns whether there is one. */
static bool rnbd_climb(struct rnbd_leg *leg)
{
	int layers;

	for (layers = 0; layers < RNBD_MAX_LAYERS && rnbd_find_holder(leg); layers++) {
		leg->redundancy = rnbd_md_redundancy(leg);
		if (leg->redundancy)
			return true;
		strscpy(leg->member, leg->array, sizeof(leg->member));
	}
	return false;
}

/* Returns whether something has the first partition from *@number on open. -1 if there is none. */
static int rnbd_next_part(struct gendisk *gd, unsigned long *number)
{
	struct block_device *part;

	guard(rcu)();
	part = xa_find(&gd->part_tbl, number, ULONG_MAX, XA_PRESENT);
	return part ? atomic_read(&part->bd_openers) > 0 : -1;
}

/* Fills in the zeroed @legs. Returns whether no partition is in use for anything else. */
static bool rnbd_find_legs(struct rnbd_disk *disk, struct rnbd_leg *legs)
{
	unsigned int count = 0;
	unsigned long number;
	struct rnbd_leg leg;
	bool only = true;
	int open;

	snprintf(leg.member, sizeof(leg.member), "rnbd%u", disk->index);
	if (rnbd_climb(&leg)) {
		*legs = leg;
		return true;
	}
	for (number = 1; (open = rnbd_next_part(disk->gd, &number)) >= 0; number++) {
		snprintf(leg.member, sizeof(leg.member), "rnbd%up%u", disk->index, (u8)number);
		if (open && count < RNBD_MAX_LEGS && rnbd_climb(&leg))
			legs[count++] = leg;
		else if (open)
			only = false;
	}
	return only;
}

/* Finds the first leg from *@place on that is in @array, and whose disk is or was just away. */
static bool rnbd_next_troubled_leg(unsigned long *place, const char *array, struct rnbd_leg *leg)
{
	unsigned long index = *place / RNBD_MAX_LEGS;
	struct rnbd_disk *disk;
	bool found = false;

	xa_lock(&rnbd_disks);
	while (!found && (disk = xa_find(&rnbd_disks, &index, ULONG_MAX, XA_PRESENT))) {
		guard(spinlock_irq)(&disk->lock);
		*place = max(*place, index * RNBD_MAX_LEGS);
		*leg = disk->legs[*place % RNBD_MAX_LEGS];
		found = (disk->troubled || disk->state > RNBD_OPENED ||
			 time_is_after_jiffies64(disk->returning_until)) &&
			!strcmp(leg->array, array);
		index = ++*place / RNBD_MAX_LEGS;
	}
	xa_unlock(&rnbd_disks);
	return found;
}

/* @own is sound. It holds if its array's state cannot be read. */
static bool rnbd_is_expendable(const struct rnbd_leg *own)
{
	unsigned int degraded, lost = 1;
	char text[RNBD_TEXT_SIZE];
	unsigned long place = 0;
	struct rnbd_leg leg;

	while (rnbd_next_troubled_leg(&place, own->array, &leg))
		if (strcmp(leg.member, own->member))
			lost += rnbd_state_is_sound(rnbd_member_text(&leg, "state", text));
	/* Last, so that a leg which md gives up meanwhile counts twice, and is never missed. */
	return !kstrtouint(rnbd_md_text(own, "degraded", text), 10, &degraded) &&
	       lost + degraded <= own->redundancy;
}

static enum rnbd_role rnbd_role_of(const struct rnbd_leg *leg)
{
	char text[RNBD_TEXT_SIZE];
	const char *slot, *state = rnbd_member_text(leg, "state", text);

	if (!*state)
		return RNBD_NEEDED;
	if (rnbd_state_is_sound(state))
		return rnbd_is_expendable(leg) ? RNBD_EXPENDABLE : RNBD_NEEDED;
	/* One that is being rebuilt is a spare, and only seems faulty while it has a bad block. */
	if (strstr(state, "faulty") && !strstr(state, "spare"))
		return RNBD_UNUSED;

	slot = rnbd_member_text(leg, "slot", text);
	if (!strcmp(slot, "none"))
		return RNBD_UNUSED;
	/* A journal has no number. */
	return isdigit(*slot) ? RNBD_EXPENDABLE : RNBD_NEEDED;
}

/* A disk that has a hold_timeout_ms of its own keeps to that, for as long as md uses it. */
void rnbd_survey(struct work_struct *work)
{
	struct rnbd_disk *disk = container_of(work, struct rnbd_disk, survey);
	unsigned int i, noio = memalloc_noio_save();
	struct rnbd_leg legs[RNBD_MAX_LEGS] = {};
	bool only = rnbd_find_legs(disk, legs), all = true, used = false;
	unsigned long flags;

	scoped_guard(spinlock_irq, &disk->lock)
		memcpy(disk->legs, legs, sizeof(legs));
	for (i = 0; i < RNBD_MAX_LEGS && *legs[i].array; i++) {
		enum rnbd_role role = rnbd_role_of(&legs[i]);

		if (role == RNBD_UNUSED)
			continue;
		used = true;
		all &= role == RNBD_EXPENDABLE && READ_ONCE(disk->hold_ms) == RNBD_HOLD_DEFAULT;
	}

	spin_lock_irqsave(&disk->lock, flags);
	disk->expendable = i && all && only;
	disk->verdict_until = jiffies + RNBD_SURVEY_INTERVAL;
	/* md also waits for what it had sent to a leg that it has since given up. */
	disk->stalls_mirror = (used || disk->stalls_mirror) && all && !only;
	if (disk->expendable && disk->impatient)
		rnbd_judge_soon(disk->sess);
	rnbd_disk_unlock(disk, flags, disk->state == RNBD_HOLDING);
	memalloc_noio_restore(noio);
}

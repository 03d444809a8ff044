// SPDX-License-Identifier: GPL-2.0
/*
 * A plugin for QEMU that counts how often each block of guest code runs.
 *
 * The counts are in the file that "table=" names, where the host reads them
 * while the guest runs. The guest notices nothing.
 */
#include <fcntl.h>
#include <linux/types.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_BLOCKS	0x1000000
#define OPTION		"table="

/* Version 4 of QEMU's interface for plugins. Debian ships no header for it. */
#define QEMU_PLUGIN_CB_NO_REGS 0

struct qemu_plugin_tb;

int qemu_plugin_version = 4;

__u64 qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb,
					  void (*ran)(unsigned int cpu, void *data), int flags,
					  void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(__u64 id,
					   void (*translated)(__u64 id, struct qemu_plugin_tb *tb));

struct block {
	__u64 address;
	__u64 instructions;
	__u64 runs;
};

/* Code that is translated again gets another entry. */
static struct table {
	__u64 used;
	struct block blocks[MAX_BLOCKS];
} *table;

static void ran(unsigned int cpu, void *data)
{
	struct block *block = data;

	block->runs++;
}

static void translated(__u64 id, struct qemu_plugin_tb *tb)
{
	struct block *block = &table->blocks[table->used];

	if (table->used == MAX_BLOCKS) {
		fputs("count.so: the table is full\n", stderr);
		exit(EXIT_FAILURE);
	}
	block->address = qemu_plugin_tb_vaddr(tb);
	block->instructions = qemu_plugin_tb_n_insns(tb);
	qemu_plugin_register_vcpu_tb_exec_cb(tb, ran, QEMU_PLUGIN_CB_NO_REGS, block);
	table->used++;
}

int qemu_plugin_install(__u64 id, const void *info, int argc, char **argv)
{
	int fd;

	if (argc != 1 || strncmp(argv[0], OPTION, strlen(OPTION)))
		return -1;
	fd = open(argv[0] + strlen(OPTION), O_RDWR | O_CREAT | O_TRUNC, 0600);
	if (fd < 0 || ftruncate(fd, sizeof(*table)))
		return -1;
	table = mmap(NULL, sizeof(*table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (table == MAP_FAILED)
		return -1;
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}

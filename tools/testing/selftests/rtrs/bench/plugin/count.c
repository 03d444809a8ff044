// SPDX-License-Identifier: GPL-2.0
/*
 * A plugin for QEMU that counts how often each block of guest code runs, and for whom.
 *
 * The counts are in the file that "table=" names, where the host reads them
 * while the guest runs. The guest notices nothing.
 *
 * Client, server and soft device share most of the kernel's code. So the host gives roles to
 * ranges of addresses, and code without a role works for whoever ran last.
 */
#include <fcntl.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_BLOCKS	0x1000000
#define MAX_RANGES	256
#define OPTION		"table="

/* Version 4 of QEMU's interface for plugins. Debian ships no header for it. */
#define QEMU_PLUGIN_CB_R_REGS 1

struct qemu_plugin_tb;

/* GLib's arrays, of bytes or of anything. */
struct array {
	void *data;
	unsigned int len;
};

struct qemu_register {
	void *handle;
	const char *name, *feature;
};

int qemu_plugin_version = 4;

struct array *g_byte_array_new(void);
struct array *qemu_plugin_get_registers(void);
int qemu_plugin_read_register(void *handle, struct array *bytes);
bool qemu_plugin_read_memory_vaddr(__u64 address, struct array *bytes, size_t len);
__u64 qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb,
					  void (*ran)(unsigned int cpu, void *data), int flags,
					  void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(__u64 id,
					   void (*translated)(__u64 id, struct qemu_plugin_tb *tb));

/* As in counts.py. The first three can own a CPU. */
enum role {
	CLIENT,
	SERVER,
	DEVICE,
	OWNERS,
	EITHER_END = OWNERS,	/* the device has returned to the end that called it */
	COPY,			/* the entry of memcpy() */
	POST,			/* the entry of the device's ib_post_send() */
	NO_ROLE,
};

struct block {
	__u64 address;
	__u64 instructions;
	__u64 runs[OWNERS];
	__u32 role;
	__u32 generation;
};

/* The host fills in the ranges, and then raises the generation. The first match counts. */
static struct table {
	__u64 generation;
	struct {
		__u64 start, end, role;
	} ranges[MAX_RANGES];
	__u64 used;
	__u64 copied;
	__u64 work_requests;
	/* Code that is translated again gets another entry. */
	struct block blocks[MAX_BLOCKS];
} *table;

static struct {
	enum role end, owner;
} cpus[256];

static enum role role_of(__u64 address)
{
	int i;

	for (i = 0; i < MAX_RANGES; i++)
		if (address >= table->ranges[i].start && address < table->ranges[i].end)
			return table->ranges[i].role;
	return NO_ROLE;
}

static struct array *value;

static __u64 read_register(const char *name)
{
	static struct array *registers;
	struct qemu_register *found;

	registers = registers ?: qemu_plugin_get_registers();
	for (found = registers->data; strcmp(found->name, name); found++)
		;
	value->len = 0;
	qemu_plugin_read_register(found->handle, value);
	return *(__u64 *)value->data;
}

/* A work request begins with the address of the next. */
static __u64 chain_length(__u64 address)
{
	__u64 length;

	for (length = 0; address && qemu_plugin_read_memory_vaddr(address, value, 8); length++)
		address = *(__u64 *)value->data;
	return length;
}

static void ran(unsigned int cpu, void *data)
{
	struct block *block = data;

	if (block->generation != table->generation) {
		block->generation = table->generation;
		block->role = role_of(block->address);
	}
	switch (block->role) {
	case CLIENT:
	case SERVER:
		cpus[cpu].end = block->role;
		cpus[cpu].owner = block->role;
		break;
	case EITHER_END:
		cpus[cpu].owner = cpus[cpu].end;
		break;
	case DEVICE:
		cpus[cpu].owner = DEVICE;
		break;
	case POST:
		cpus[cpu].owner = DEVICE;
		table->work_requests += chain_length(read_register("rsi"));
		break;
	case COPY:
		if (cpus[cpu].owner != DEVICE)
			table->copied += read_register("rdx");
	}
	block->runs[cpus[cpu].owner]++;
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
	block->role = role_of(block->address);
	qemu_plugin_register_vcpu_tb_exec_cb(tb, ran, QEMU_PLUGIN_CB_R_REGS, block);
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
	value = g_byte_array_new();
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}

/* SPDX-License-Identifier: GPL-2.0 */
/* Fault injection. Without CONFIG_FAULT_INJECTION_DEBUG_FS, nothing of it is compiled. */
#ifndef RTRS_CORE_DIAG_FAULT_H
#define RTRS_CORE_DIAG_FAULT_H

struct rtrs_path;

/* Plain slab allocations have no point of their own, since failslab can aim at them. */
enum rtrs_fault {
	RTRS_FAULT_ALLOC,	/* device objects, per-CPU memory, buffers and their mappings */
	RTRS_FAULT_CM,		/* a call of the RDMA CM, or the event that follows it */
	RTRS_FAULT_DMA,		/* mapping a request's data for DMA */
	RTRS_FAULT_MAP,		/* mapping data into a region */
	RTRS_FAULT_REG,		/* a registration, whose key then allows nothing */
	RTRS_FAULT_RECV,	/* posting a receive */
	RTRS_FAULT_SEND,	/* posting to a send queue */
	RTRS_NR_FAULTS
};

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS

int __rtrs_fault(const struct rtrs_path *path, enum rtrs_fault kind, const char *func);
void rtrs_faults_init(void);
void rtrs_faults_exit(void);

#else

static inline int __rtrs_fault(const struct rtrs_path *path, enum rtrs_fault kind, const char *func)
{
	return 0;
}

static inline void rtrs_faults_init(void) {}
static inline void rtrs_faults_exit(void) {}

#endif

/*
 * Returns 0, or the errno with which the caller is to fail the step that comes
 * next. @path is NULL for a step that belongs to no path. Any context.
 */
#define rtrs_fault(path, kind) __rtrs_fault(path, RTRS_FAULT_##kind, __func__)

#endif /* RTRS_CORE_DIAG_FAULT_H */

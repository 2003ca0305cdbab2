/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The driver of enclaves: device.c speaks to user space, enclave.c to the
 * monitor, and pool.c moves memory between Linux and the monitor. None of it is
 * trusted.
 *
 * Locks nest in this order: an enclave's, then the pool's.
 */
#ifndef RINGFORT_DRIVER_H
#define RINGFORT_DRIVER_H

#include <linux/file.h>
#include <linux/mutex.h>
#include <linux/xarray.h>
#include <asm/ringfort.h>

#include "uapi.h"

/* What the kernel's header leaves out of trusted/calls. */
#define MONITOR_VERSION 1
#define MONITOR_NO_MEMORY (-109L)
#define MONITOR_BUSY (-112L)
#define MONITOR_CALL_FREEZE 14
#define MONITOR_CALL_FORK 15
#define MONITOR_CALL_FILL 16

/* The low half of what a run gives. The high half is the stop's number. */
#define MONITOR_STOP_PREEMPTED 2
#define MONITOR_STOP_NEEDS_MEMORY 4

/**
 * struct enclave - what an open file holds
 * @lock: held through each ioctl on the enclave
 * @exists: whether the monitor has an enclave with @id
 * @frozen: whether it is a template. Forks read it, and then @id, without @lock.
 * @template: for a copy, its template's file, which it keeps open
 * @id: the monitor's name for it
 * @shared: the host's pages, by their page number in the enclave. They stay
 *	until the file is released, so a page fault needs no lock.
 */
struct enclave {
	struct mutex lock;
	bool exists;
	bool frozen;
	struct file *template;
	unsigned long id;
	struct xarray shared;
};

static inline struct sbiret monitor_call(enum ringfort_call call,
					 unsigned long a0, unsigned long a1,
					 unsigned long a2, unsigned long a3,
					 unsigned long a4)
{
	return sbi_ecall(SBI_EXT_RINGFORT, call, a0, a1, a2, a3, a4, 0);
}

/* Zero if the firmware is not the monitor. */
static inline unsigned long monitor_query(enum ringfort_figure figure)
{
	struct sbiret ret = ringfort_call2(RINGFORT_CALL_QUERY, figure, 0);

	return ret.error ? 0 : ret.value;
}

/* These give what their ioctls give. */
long enclave_create(struct enclave *enclave, const struct ringfort_create *arg);
long enclave_add(struct enclave *enclave, const struct ringfort_add *arg);
long enclave_finish(struct enclave *enclave, const struct ringfort_finish *arg);
long enclave_freeze(struct enclave *enclave, const struct ringfort_freeze *arg);
long enclave_fork(struct enclave *enclave, struct file *file,
		  const struct enclave *template);
long enclave_share(struct enclave *enclave, const struct ringfort_share *arg);
long enclave_run(struct enclave *enclave, struct ringfort_run *arg);
long enclave_report(struct enclave *enclave, struct ringfort_report *arg);
void enclave_destroy(struct enclave *enclave);

struct page *pool_spare_page(gfp_t flags);
int pool_grow(unsigned long needed, bool *dry);
void pool_trim(void);
void pool_join(void);
void pool_count_enclaves(void);
void pool_leave(void);
void pool_figures(struct ringfort_figures *figures);

#endif

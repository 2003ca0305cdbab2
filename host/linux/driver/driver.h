/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The driver of enclaves: device.c speaks to user space, enclave.c and port.c to
 * the monitor, turns.c puts threads to sleep and wakes them, names.c finds
 * servers, and pool.c moves memory between Linux and the monitor, through
 * stock.c if the kernel has no patch. None of it is trusted.
 *
 * An enclave's lock comes first. The others do not nest, except that stock.c's
 * is taken under the pool's.
 */
#ifndef RINGFORT_DRIVER_H
#define RINGFORT_DRIVER_H

#include <linux/file.h>
#include <linux/mutex.h>
#include <linux/sched/signal.h>
#include <linux/wait.h>
#include <linux/xarray.h>
#include <asm/ringfort.h>

#include "uapi.h"

/* What the kernel's header leaves out of trusted/calls. */
#define MONITOR_VERSION 2
#define MONITOR_NO_MEMORY (-109L)
#define MONITOR_BUSY (-112L)
#define MONITOR_CALL_FREEZE 14
#define MONITOR_CALL_FORK 15
#define MONITOR_CALL_FILL 16
#define MONITOR_CALL_OPEN 17
#define MONITOR_CALL_ACT 18
#define MONITOR_CALL_GIVE 19
#define MONITOR_CALL_TAKE 20
#define MONITOR_ENCLAVE_EXTENSION 0x08524645
#define MONITOR_ENCLAVE_CALL 13
#define MONITOR_SEND BIT(8)
#define MONITOR_SHARED_START (3UL << 36)

/* The low half of what a run gives. The high half is the stop's number. */
#define MONITOR_STOP_PREEMPTED 2
#define MONITOR_STOP_YIELDED 3
#define MONITOR_STOP_NEEDS_MEMORY 4
#define MONITOR_STOP_WAITING 5

#define NO_HART (-1)

/**
 * struct enclave - what an open file holds, or the monitor's side of a port
 * @lock: held through each ioctl on the file
 * @exists: whether the monitor has an enclave with @id
 * @ended: whether it has exited or faulted
 * @frozen: whether it is a template. Forks read it, and then @id, without @lock.
 * @stopping: set without @lock, to make the thread that has it let go
 * @named: whether it has been woken since its last turn began
 * @hart: where its thread is in that turn, or NO_HART
 * @sleeper: where its thread waits to be named
 * @template: for a copy, its template's file, which it keeps open
 * @id: the monitor's name for it
 * @id_node: its place in turns.c, while it exists
 * @name: its name as a server, or one of no length
 * @name_node: its place in names.c, while it has one
 * @shared: the host's pages, by shared_index(). They stay until the file is
 *	released, so a page fault needs no lock.
 */
struct enclave {
	struct mutex lock;
	bool exists;
	bool ended;
	bool frozen;
	bool stopping;
	bool named;
	int hart;
	wait_queue_head_t sleeper;
	struct file *template;
	unsigned long id;
	struct hlist_node id_node;
	struct ringfort_name name;
	struct hlist_node name_node;
	struct xarray shared;
};

/**
 * struct port_call - an enclave's a0 to a7, before its call and after it
 * @first: the slot, and then the error
 * @peer: the server
 * @words: the message
 * @function: the call's number, and then twice the reply's pages
 * @extension: that of enclaves' calls
 */
struct port_call {
	long first;
	u64 peer;
	u64 words[RINGFORT_MESSAGE_WORDS];
	u64 function;
	u64 extension;
};

/**
 * struct port - what a file holds to call servers, under its enclave's lock
 * @calling: whether @call is open
 * @call: that call
 * @sent: the pages that went with it
 * @pages: the relay pages that the host has now
 * @count: their number
 * @room: the length of @pages
 * @mappings: the process's mappings of them
 * @list: a page for the monitor's lists
 */
struct port {
	bool calling;
	struct port_call call;
	unsigned long sent;
	phys_addr_t *pages;
	unsigned long count;
	unsigned long room;
	atomic_t mappings;
	phys_addr_t *list;
};

/* Counted from zero, a few pages need one node of the array and not five. */
static inline unsigned long shared_index(unsigned long page_number)
{
	return page_number - (MONITOR_SHARED_START >> PAGE_SHIFT);
}

/* Between the pages of a long call, which is not worth making restartable. */
static inline bool must_stop(void)
{
	cond_resched();
	return fatal_signal_pending(current);
}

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

long call_with_memory(unsigned long *value, enum ringfort_call call,
		      unsigned long a0, unsigned long a1, unsigned long a2,
		      unsigned long a3, unsigned long a4);

/* These give what their ioctls give. */
long enclave_begin(struct enclave *enclave, enum ringfort_call call,
		   unsigned long argument);
long enclave_create(struct enclave *enclave, const struct ringfort_create *arg);
long enclave_add(struct enclave *enclave, const struct ringfort_add *arg);
long enclave_finish(struct enclave *enclave, const struct ringfort_finish *arg);
long enclave_freeze(struct enclave *enclave, const struct ringfort_freeze *arg);
long enclave_fork(struct enclave *enclave, struct file *file,
		  const struct enclave *template);
long enclave_share(struct enclave *enclave, const struct ringfort_share *arg);
long enclave_run(struct enclave *enclave, struct ringfort_run *arg);
long enclave_report(struct enclave *enclave, struct ringfort_report *arg);
long enclave_stop(struct enclave *enclave);
void enclave_destroy(struct enclave *enclave);

long names_publish(struct enclave *enclave, const struct ringfort_name *name);
long names_find(struct ringfort_find *arg);
bool names_withdraw(struct enclave *enclave);

struct port *port_open(void);
long port_make_relay(struct port *port, const struct ringfort_relay *arg);
long port_call(struct enclave *caller, struct port *port,
	       struct ringfort_exchange *arg);
int port_mmap(struct port *port, struct vm_area_struct *vma);
void port_close(struct port *port);

void turns_join(struct enclave *enclave);
long turns_take(struct enclave *enclave, unsigned long call,
		unsigned long argument, u64 *stop);
void turns_interrupt(struct enclave *enclave);
void turns_after_end(bool had_name);
void turns_leave(struct enclave *enclave);
void turns_exit(void);

#ifdef CONFIG_RINGFORT
static inline int stock_init(void)
{
	return 0;
}

static inline void stock_exit(void)
{
}
#else
int stock_init(void);
void stock_exit(void);
#endif

struct page *pool_spare_page(gfp_t flags);
int pool_grow(unsigned long needed, bool *dry);
void pool_trim(void);
void pool_join(void);
void pool_note_peaks(void);
void pool_leave(void);
void pool_figures(struct ringfort_figures *figures);

#endif

/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A kernel that has turned against its enclaves, for the test of the monitor's
 * isolation in tests/tests/riscv. It is never shipped.
 *
 * Each attempt gets a fresh victim: an enclave that keeps MARKER in one page,
 * the target, and says on each run what it found there. The target is either
 * donated, and the victim's own, or a relay page that the host has sent it.
 */
#ifndef HOSTILE_H
#define HOSTILE_H

#include <linux/mm.h>
#include <asm/ringfort.h>

#define MARKER 0x5ec2e7edU
#define DAMAGE 0x0badf00dU

/* What the kernel's header leaves out of trusted/calls. */
#define CALL_OPEN 17
#define CALL_ACT 18
#define CALL_GIVE 19

/**
 * struct trial - one attempt on one victim
 * @relayed: whether the target is a relay page
 * @enclave: the victim's id
 * @port: the id of a port of the host's
 * @target: the physical address of its page. It starts as the host's, in no
 *	table, and nothing else in its 2 MiB is ever secure.
 * @scratch: an ordinary page, zeroed
 * @refusal: the monitor's error for the entry or the call that was attempted
 * @trap: the first exception that the attempt's accesses raised
 * @read: whether they saw the marker
 */
struct trial {
	bool relayed;
	unsigned long enclave;
	unsigned long port;
	phys_addr_t target;
	void *scratch;
	long refusal;
	unsigned long trap;
	bool read;
};

/* @run has both harts to itself, with no interrupts. */
struct attempt {
	const char *name;
	void (*run)(struct trial *trial);
};

extern const struct attempt attempts[];

void on_other_hart(void (*job)(struct trial *trial));

int victim_init(void);
void victim_create(struct trial *trial);
long victim_try_arm(struct trial *trial);
void victim_arm(struct trial *trial);
u32 victim_word(struct trial *trial);
void victim_destroy(struct trial *trial);

enum level {
	LEAF,
	MIDDLE,
	ROOT
};

static inline unsigned long entry_for(phys_addr_t address, pgprot_t prot)
{
	return pte_val(pfn_pte(PHYS_PFN(address), prot));
}

static inline unsigned long index_in(enum level level, unsigned long address)
{
	return address >> (PAGE_SHIFT + 9 * level) & (PTRS_PER_PTE - 1);
}

phys_addr_t current_root(void);
long window_open(unsigned long address, enum level level, unsigned long entry);
void window_close(void);

struct probed {
	unsigned long word;
	unsigned long trap;
};

#define SAME_SATP (~0UL)

struct probed probe(unsigned long address, u32 word, unsigned long satp);
extern const char probe_end[];

#endif

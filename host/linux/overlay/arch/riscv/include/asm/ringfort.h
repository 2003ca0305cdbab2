/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The host's calls to the Ringfort monitor, and the giving of pages to it.
 *
 * The monitor's trusted/calls/src/call.rs describes each call's arguments.
 */
#ifndef _ASM_RISCV_RINGFORT_H
#define _ASM_RISCV_RINGFORT_H

#include <asm/sbi.h>

#define SBI_EXT_RINGFORT	0x08524648

/* The most items in a call's list. */
#define RINGFORT_MAX_BATCH	512

enum ringfort_call {
	RINGFORT_CALL_QUERY,
	RINGFORT_CALL_SET_ENTRY,
	RINGFORT_CALL_SET_ENTRIES,
	RINGFORT_CALL_CLEAR_ENTRIES,
	RINGFORT_CALL_GUARD,
	RINGFORT_CALL_DONATE,
	RINGFORT_CALL_RECLAIM,
	RINGFORT_CALL_CREATE,
	RINGFORT_CALL_ADD_PAGE,
	RINGFORT_CALL_FINISH,
	RINGFORT_CALL_SHARE,
	RINGFORT_CALL_RUN,
	RINGFORT_CALL_DESTROY,
	RINGFORT_CALL_REPORT,
};

enum ringfort_figure {
	RINGFORT_FIGURE_VERSION,
	RINGFORT_FIGURE_FIXED_BYTES,
	RINGFORT_FIGURE_SECURE_PAGES,
	RINGFORT_FIGURE_FREE_PAGES,
	RINGFORT_FIGURE_ENCLAVES,
	/* The bounds of the table area's parts, by rising address. */
	RINGFORT_FIGURE_LEAF_TABLES,
	RINGFORT_FIGURE_MIDDLE_TABLES,
	RINGFORT_FIGURE_ROOT_TABLES,
	RINGFORT_FIGURE_TABLES_END,
};

/*
 * Makes a call of at most two arguments. It is inline because every entry
 * write is one. sbi_ecall() serves for the rest.
 */
static inline struct sbiret ringfort_call2(enum ringfort_call call,
					   unsigned long first,
					   unsigned long second)
{
	register unsigned long a0 asm("a0") = first;
	register unsigned long a1 asm("a1") = second;
	register unsigned long a6 asm("a6") = call;
	register unsigned long a7 asm("a7") = SBI_EXT_RINGFORT;

	asm volatile("ecall" : "+r"(a0), "+r"(a1) : "r"(a6), "r"(a7) : "memory");
	return (struct sbiret){ .error = a0, .value = a1 };
}

struct page;

int ringfort_donate(struct page **pages, unsigned int count);
int ringfort_reclaim(struct page **pages, unsigned int count);

#endif /* _ASM_RISCV_RINGFORT_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _RISCV_MM_RINGFORT_INTERNAL_H
#define _RISCV_MM_RINGFORT_INTERNAL_H

#include <linux/mm.h>
#include <asm/ringfort.h>

/* The levels of Sv39, in the order of their parts of the table area. */
enum table_level { LEAF_TABLE, MIDDLE_TABLE, ROOT_TABLE, TABLE_LEVELS };

/* The table area in the linear map. It is empty until the boot tables move. */
extern struct table_area {
	unsigned long start;
	unsigned long size;
} ringfort_area;

static inline bool in_table_area(const void *addr)
{
	return (unsigned long)addr - ringfort_area.start < ringfort_area.size;
}

/* tables.c */
void ringfort_open_area(const phys_addr_t bounds[TABLE_LEVELS + 1]);
void *ringfort_take_table(enum table_level level);

/* entries.c. Preemption must be off from the first write to the commit. */
void ringfort_queue(void *entry, unsigned long value);
void ringfort_commit(void);

#endif /* _RISCV_MM_RINGFORT_INTERNAL_H */

// SPDX-License-Identifier: GPL-2.0
/*
 * Writes one entry, of any level, for an address in user space. The tables
 * above it are borrowed from the table area and are sound, so that a refusal
 * can only be of that entry. Nothing else may run until the window is closed.
 */
#include <linux/string.h>
#include <asm/tlbflush.h>

#include "hostile.h"

/* What to put back, by level. A slot of zero was not written. */
static struct {
	phys_addr_t slot;
	unsigned long entry;
} saved[ROOT + 1];

phys_addr_t current_root(void)
{
	return PFN_PHYS(csr_read(CSR_SATP) & SATP_PPN);
}

/* The last table of the level's part that holds no entry. */
static phys_addr_t empty_table(enum level level)
{
	enum ringfort_figure end = RINGFORT_FIGURE_MIDDLE_TABLES + level;
	phys_addr_t table = ringfort_call2(RINGFORT_CALL_QUERY, end, 0).value;

	do
		table -= PAGE_SIZE;
	while (memchr_inv(__va(table), 0, PAGE_SIZE));
	return table;
}

static long set_entry(phys_addr_t table, enum level level,
		      unsigned long address, unsigned long entry)
{
	phys_addr_t slot = table + index_in(level, address) * sizeof(entry);
	struct sbiret ret =
		ringfort_call2(RINGFORT_CALL_SET_ENTRY, slot, entry);

	if (!ret.error) {
		saved[level].slot = slot;
		saved[level].entry = ret.value;
	}
	return ret.error;
}

/* Gives the monitor's error. */
long window_open(unsigned long address, enum level level, unsigned long entry)
{
	phys_addr_t table = current_root();
	long err;

	for (enum level above = ROOT; above > level; above--) {
		phys_addr_t next = empty_table(above - 1);

		BUG_ON(set_entry(table, above, address,
				 entry_for(next, PAGE_TABLE)));
		table = next;
	}
	err = set_entry(table, level, address, entry);
	local_flush_tlb_all();
	return err;
}

/* Flushes this hart alone. */
void window_close(void)
{
	for (enum level level = LEAF; level <= ROOT; level++) {
		if (saved[level].slot)
			ringfort_call2(RINGFORT_CALL_SET_ENTRY,
				       saved[level].slot, saved[level].entry);
		saved[level].slot = 0;
	}
	local_flush_tlb_all();
}

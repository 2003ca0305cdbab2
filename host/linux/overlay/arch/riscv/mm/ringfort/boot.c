// SPDX-License-Identifier: GPL-2.0-only
/*
 * Moves the kernel's tables into the table area, and puts harts under the guard.
 *
 * Linux builds its first tables as it always does, and they are then copied.
 * The copy gives no page that Linux will hand out a second mapping, since the
 * monitor would refuse to take such a page.
 */

#define pr_fmt(fmt) "ringfort: " fmt

#include <linux/init.h>
#include <linux/libfdt.h>
#include <linux/memblock.h>
#include <asm/fixmap.h>
#include <asm/pgalloc.h>
#include <asm/sections.h>

#include "internal.h"

static phys_addr_t bounds[TABLE_LEVELS + 1] __initdata;

void __init ringfort_reserve_tables(void)
{
	phys_addr_t kernel_end = __pa_symbol(_end);

	if (pgtable_l4_enabled)
		panic("ringfort: the monitor guards only Sv39; boot with no4lvl");

	for (int i = 0; i < ARRAY_SIZE(bounds); i++) {
		struct sbiret ret = ringfort_call2(RINGFORT_CALL_QUERY,
						   RINGFORT_FIGURE_LEAF_TABLES + i, 0);

		if (ret.error)
			panic("ringfort: the firmware is not the Ringfort monitor");
		bounds[i] = ret.value;
	}
	/* No huge page of the linear map may hold both tables and other pages. */
	if (!IS_ALIGNED(bounds[0] | bounds[TABLE_LEVELS], PMD_SIZE))
		panic("ringfort: the table area is not aligned to 2 MiB");
	memblock_reserve(bounds[0], bounds[TABLE_LEVELS] - bounds[0]);

	/* The kernel's own mapping ends with a whole huge page. */
	memblock_reserve(kernel_end, ALIGN(kernel_end, PMD_SIZE) - kernel_end);
}

static void *__init take_boot_table(enum table_level level)
{
	void *table = ringfort_take_table(level);

	if (!table)
		panic("ringfort: the table area is too small for the kernel");
	return table;
}

static void *__init copy_table(const unsigned long *from, enum table_level level)
{
	unsigned long *to = take_boot_table(level);

	for (int i = 0; i < PTRS_PER_PTE; i++) {
		unsigned long entry = from[i];
		void *target = pfn_to_virt(__page_val_to_pfn(entry));

		if (!(entry & _PAGE_PRESENT))
			continue;
		if (!(entry & _PAGE_LEAF)) {
			target = copy_table(target, level - 1);
			entry = pte_val(pfn_pte(virt_to_pfn(target), PAGE_TABLE));
		} else if (in_table_area(target)) {
			entry &= ~_PAGE_WRITE;
		}
		ringfort_queue(&to[i], entry);
	}
	return to;
}

/* Maps just the device tree's pages, where its window of huge pages was. */
static void __init map_device_tree(size_t size)
{
	unsigned long start = (unsigned long)dtb_early_va;
	unsigned long pfn = PHYS_PFN(dtb_early_pa);

	for (unsigned long addr = start & PAGE_MASK; addr < start + size; addr += PAGE_SIZE) {
		pmd_t *pmd = pmd_off_k(addr);

		if (pmd_none(pmdp_get(pmd)))
			pmd_populate_kernel(&init_mm, pmd, take_boot_table(LEAF_TABLE));
		set_pte(pte_offset_kernel(pmd, addr), pfn_pte(pfn++, PAGE_KERNEL));
	}
}

void __init ringfort_move_tables(void)
{
	unsigned long window = __fix_to_virt(FIX_FDT);
	size_t tree_size = fdt_totalsize(dtb_early_va);

	for (unsigned long addr = window; addr < window + FIX_FDT_SIZE; addr += PMD_SIZE)
		pmd_clear(pmd_off_k(addr));

	ringfort_open_area(bounds);
	init_mm.pgd = copy_table((unsigned long *)swapper_pg_dir, ROOT_TABLE);
	ringfort_commit();
	map_device_tree(tree_size);
	ringfort_guard_hart();

	/* Each fence now traps, so one for the whole space is cheaper than many. */
	tlb_flush_all_threshold = 1;
}

void ringfort_guard_hart(void)
{
	unsigned long satp = virt_to_pfn(init_mm.pgd) | satp_mode;
	long error = ringfort_call2(RINGFORT_CALL_GUARD, satp, 0).error;

	if (error)
		panic("ringfort: the monitor refused to guard a hart: error %ld", error);
}

/* The other harts start on the old root, with stacks that only the new one maps. */
static int __init refresh_old_root(void)
{
	sync_kernel_mappings(swapper_pg_dir);
	return 0;
}
early_initcall(refresh_old_root);

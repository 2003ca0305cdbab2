// SPDX-License-Identifier: GPL-2.0-only
/*
 * Moves pages between the linear map and the monitor.
 *
 * A donated page keeps its entry, without the valid bit. A huge page that has
 * been split stays so, which costs at most one table for each 2 MiB of memory.
 */

#include <linux/export.h>
#include <linux/mmap_lock.h>
#include <asm/pgalloc.h>

#include "internal.h"

/* The monitor's StillMapped. */
#define ERROR_STILL_MAPPED	(-106)

/* A call's list. init_mm's lock covers it, as it covers the linear map. */
static phys_addr_t list[RINGFORT_MAX_BATCH];

static unsigned long linear_address(struct page *page)
{
	return (unsigned long)page_address(page);
}

/* The new table translates as the huge page did, so no TLB is made wrong. */
static int split(pmd_t *pmd)
{
	pte_t pte = pmd_pte(pmdp_get(pmd));
	pte_t *table = pte_alloc_one_kernel(&init_mm);

	if (!table)
		return -ENOMEM;

	scoped_guard(preempt) {
		for (int i = 0; i < PTRS_PER_PTE; i++, pte = pte_next_pfn(pte))
			ringfort_queue(&table[i], pte_val(pte));
		ringfort_commit();
	}
	pmd_populate_kernel(&init_mm, pmd, table);
	return 0;
}

/* Gives a page an entry of its own. */
static int isolate(struct page *page)
{
	unsigned long addr = linear_address(page);
	pmd_t *pmd = pmd_off_k(addr);

	if (pmd_leaf(pmdp_get(pmd)))
		return split(pmd);
	return pte_val(ptep_get(pte_offset_kernel(pmd, addr))) & _PAGE_PRESENT ? 0 : -EINVAL;
}

static void set_valid(struct page **pages, unsigned int count, bool valid)
{
	guard(preempt)();
	for (unsigned int i = 0; i < count; i++) {
		pte_t *ptep = virt_to_kpte(linear_address(pages[i]));
		unsigned long entry = pte_val(ptep_get(ptep)) & ~_PAGE_PRESENT;

		ringfort_queue(ptep, valid ? entry | _PAGE_PRESENT : entry);
	}
	ringfort_commit();

	/* A TLB may remember an invalid entry. The monitor flushes valid ones. */
	if (valid && count)
		flush_tlb_all();
}

static int donate(struct page **pages, unsigned int count)
{
	long error;

	for (unsigned int i = 0; i < count; i++) {
		error = isolate(pages[i]);
		if (error)
			return error;
		list[i] = page_to_phys(pages[i]);
	}

	set_valid(pages, count, false);
	error = ringfort_call2(RINGFORT_CALL_DONATE, __pa_symbol(list), count).error;
	if (!error)
		return 0;

	set_valid(pages, count, true);
	return error == ERROR_STILL_MAPPED ? -EBUSY : -EPERM;
}

/**
 * ringfort_donate - make pages secure: all of them, or none
 * @pages: pages that the caller owns, and that only the linear map maps
 * @count: at most RINGFORT_MAX_BATCH
 *
 * Context: May sleep.
 * Return: 0, -ENOMEM if the table area is full, -EBUSY if a page has another
 * mapping, -EINVAL if the pages are too many or one is already unmapped, or
 * -EPERM if the monitor refuses for another reason.
 */
int ringfort_donate(struct page **pages, unsigned int count)
{
	int error;

	if (count > RINGFORT_MAX_BATCH)
		return -EINVAL;

	mmap_write_lock(&init_mm);
	error = donate(pages, count);
	mmap_write_unlock(&init_mm);
	return error;
}
EXPORT_SYMBOL_GPL(ringfort_donate);

/**
 * ringfort_reclaim - take back secure pages that no enclave holds
 * @pages: receives the pages, which hold zeros and are in the linear map again
 * @count: how many are wanted; at most RINGFORT_MAX_BATCH come at once
 *
 * Context: May sleep.
 * Return: How many came back.
 */
int ringfort_reclaim(struct page **pages, unsigned int count)
{
	struct sbiret ret;

	mmap_write_lock(&init_mm);
	ret = ringfort_call2(RINGFORT_CALL_RECLAIM, __pa_symbol(list),
			     min(count, RINGFORT_MAX_BATCH));
	count = WARN_ON_ONCE(ret.error) ? 0 : ret.value;
	for (unsigned int i = 0; i < count; i++)
		pages[i] = pfn_to_page(PHYS_PFN(list[i]));
	set_valid(pages, count, true);
	mmap_write_unlock(&init_mm);
	return count;
}
EXPORT_SYMBOL_GPL(ringfort_reclaim);

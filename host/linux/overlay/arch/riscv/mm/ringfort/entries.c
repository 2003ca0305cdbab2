// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes entries through the monitor, singly or in batches.
 *
 * In lazy MMU mode, writes to a process's leaf tables wait in the hart's batch.
 * Linux leaves that mode before it drops the table's lock or flushes a TLB, so
 * only hardware and lockless walkers can see an entry late, and to them a late
 * entry is no worse than a stale TLB.
 *
 * Hardware may set an entry's A and D bits at any time, and a late write would
 * lose them. So a change to a live entry waits only if the entry is settled:
 * it already has every bit that hardware could give it. Any other is exchanged
 * at once, after the writes before it.
 */

#define pr_fmt(fmt) "ringfort: " fmt

#include <linux/export.h>
#include <linux/sched.h>
#include <linux/smp.h>
#include <asm/tlbflush.h>

#include "internal.h"

/* So that a batch is 2 KiB, and one shift finds a hart's. */
#define BATCH_WRITES	127

/* An item of SetEntries' list. */
struct write {
	phys_addr_t slot;
	unsigned long value;
};

struct batch {
	unsigned long count;
	/* Whether a local fence must follow the writes. */
	bool fence;
	struct write writes[BATCH_WRITES];
} ____cacheline_aligned;

/* The monitor reads these by physical address, which suits a plain array. */
static struct batch batches[NR_CPUS];

static struct batch *this_batch(void)
{
	return &batches[smp_processor_id()];
}

/*
 * The mode is the task's and not the hart's, because a task may sleep in it
 * while it changes the kernel's own tables. Those writes never wait.
 */
static __always_inline bool lazy(void)
{
	return test_thread_flag(TIF_RINGFORT_LAZY);
}

static phys_addr_t slot_of(const void *entry)
{
	return linear_mapping_va_to_pa(entry);
}

/* The entry stays as it was, so whoever wanted the mapping will fault. */
static noinline __cold void report(phys_addr_t slot, unsigned long value, long error)
{
	pr_err_ratelimited("the monitor refused entry %#lx at %pa: error %ld\n",
			   value, &slot, error);
}

static noinline void send(struct batch *batch)
{
	struct write *next = batch->writes, *end = next + batch->count;

	while (next < end) {
		struct sbiret ret = ringfort_call2(RINGFORT_CALL_SET_ENTRIES,
						   __pa_symbol(next), end - next);

		next += ret.value;
		if (unlikely(ret.error)) {
			report(next->slot, next->value, ret.error);
			next++;
		}
	}
	batch->count = 0;
}

static __always_inline void queue(void *entry, unsigned long value)
{
	struct batch *batch = this_batch();

	batch->writes[batch->count++] = (struct write){ slot_of(entry), value };
	if (batch->count == BATCH_WRITES)
		send(batch);
}

void ringfort_queue(void *entry, unsigned long value)
{
	queue(entry, value);
}

void ringfort_commit(void)
{
	struct batch *batch = this_batch();

	if (batch->count)
		send(batch);
	if (batch->fence) {
		batch->fence = false;
		local_flush_tlb_all();
	}
}

void arch_enter_lazy_mmu_mode(void)
{
	set_thread_flag(TIF_RINGFORT_LAZY);
}

void arch_flush_lazy_mmu_mode(void)
{
	preempt_disable();
	ringfort_commit();
	preempt_enable();
}

void arch_leave_lazy_mmu_mode(void)
{
	arch_flush_lazy_mmu_mode();
	clear_thread_flag(TIF_RINGFORT_LAZY);
}

static noinline unsigned long exchange(void *entry, unsigned long value)
{
	struct sbiret ret = ringfort_call2(RINGFORT_CALL_SET_ENTRY, slot_of(entry), value);

	if (unlikely(ret.error)) {
		report(slot_of(entry), value, ret.error);
		return READ_ONCE(*(unsigned long *)entry);
	}
	return ret.value;
}

/* Atomically replaces an entry of any level, and gives the old one. */
unsigned long ringfort_exchange(void *entry, unsigned long value)
{
	/* The boot tables, or an entry that Linux composes on its stack. */
	if (unlikely(!in_table_area(entry)))
		return xchg((unsigned long *)entry, value);

	/* An interrupt writes only the kernel's entries, and leaves the batch. */
	if (unlikely(lazy()) && in_task())
		arch_flush_lazy_mmu_mode();
	return exchange(entry, value);
}
EXPORT_SYMBOL_GPL(ringfort_exchange);

/*
 * Clears bits of an entry, and gives what it would hold had they stayed. The
 * caller has the table's lock, so only hardware can change the entry meanwhile,
 * and only by setting A or D. An exchange that displaces those is made again.
 */
unsigned long ringfort_clear_bits(pte_t *ptep, unsigned long bits)
{
	unsigned long seen, old;

	if (lazy())
		arch_flush_lazy_mmu_mode();

	old = pte_val(ptep_get(ptep));
	do {
		seen = old;
		old |= exchange(ptep, seen & ~bits);
	} while ((old ^ seen) & ~bits);
	return old;
}

static bool settled(pte_t pte)
{
	return (pte_young(pte) && (pte_dirty(pte) || !pte_write(pte))) ||
	       !(pte_val(pte) & _PAGE_PRESENT);
}

void ringfort_wrprotect(pte_t *ptep)
{
	pte_t pte = ptep_get(ptep);

	if (lazy() && settled(pte))
		queue(ptep, pte_val(pte_wrprotect(pte)));
	else
		ringfort_clear_bits(ptep, _PAGE_WRITE);
}

/* With @full, the process has ended, and hardware no longer uses its tables. */
pte_t ptep_get_and_clear_full(struct mm_struct *mm, unsigned long addr,
			      pte_t *ptep, int full)
{
	pte_t pte = ptep_get(ptep);

	if (unlikely(!lazy() || !(full || settled(pte))))
		return ptep_get_and_clear(mm, addr, ptep);

	queue(ptep, 0);
	return pte;
}

pte_t ptep_modify_prot_start(struct vm_area_struct *vma, unsigned long addr,
			     pte_t *ptep)
{
	pte_t pte = ptep_get(ptep);

	return settled(pte) ? pte : ptep_get_and_clear(vma->vm_mm, addr, ptep);
}

void ptep_modify_prot_commit(struct vm_area_struct *vma, unsigned long addr,
			     pte_t *ptep, pte_t old_pte, pte_t pte)
{
	set_pte_at(vma->vm_mm, addr, ptep, pte);
}

static noinline void set_any_ptes(struct mm_struct *mm, pte_t *ptep, pte_t pte,
				  unsigned int nr)
{
	for (; nr; nr--, ptep++, pte = pte_next_pfn(pte)) {
		if (pte_present(pte) && pte_exec(pte))
			flush_icache_pte(mm, pte);
		if (mm == &init_mm)
			set_pte(ptep, pte);
		else
			queue(ptep, pte_val(pte));
	}
	if (!lazy() && mm != &init_mm)
		ringfort_commit();
}

void ringfort_set_ptes(struct mm_struct *mm, unsigned long addr, pte_t *ptep,
		       pte_t pte, unsigned int nr)
{
	if (unlikely(nr > 1 || pte_exec(pte) || mm == &init_mm))
		set_any_ptes(mm, ptep, pte, nr);
	else if (lazy())
		queue(ptep, pte_val(pte));
	else
		exchange(ptep, pte_val(pte));
}
EXPORT_SYMBOL_GPL(ringfort_set_ptes);

/* Lets this hart see new entries. Each fence traps, so a range gets just one. */
void ringfort_fence(unsigned long addr, unsigned int nr)
{
	if (lazy())
		this_batch()->fence = true;
	else if (nr == 1)
		local_flush_tlb_page(addr);
	else
		local_flush_tlb_all();
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives out tables from their level's part of the table area.
 *
 * A free table maps nothing, except that a root keeps the kernel's half. The
 * area cannot grow, so a part that runs out is a lack of memory: calls fail
 * with ENOMEM, and a fault kills the process that has the most tables.
 */

#define pr_fmt(fmt) "ringfort: " fmt

#include <linux/oom.h>
#include <linux/rcupdate.h>
#include <linux/sched/signal.h>
#include <linux/spinlock.h>
#include <asm/pgalloc.h>

#include "internal.h"

/* The time that a killed process has to return its tables. */
#define KILL_INTERVAL	(2 * HZ)

struct part {
	spinlock_t lock;
	/* Tables that have been used, linked through their descriptors. */
	struct list_head returned;
	/* Those from here to the end have never been used. */
	void *fresh;
	void *end;
	unsigned long free;
	/* With fewer free tables than this, none may wait for RCU. */
	unsigned long low;
};

static struct part parts[TABLE_LEVELS];

struct table_area ringfort_area __ro_after_init;

void __init ringfort_open_area(const phys_addr_t bounds[TABLE_LEVELS + 1])
{
	for (int level = 0; level < TABLE_LEVELS; level++) {
		struct part *part = &parts[level];

		spin_lock_init(&part->lock);
		INIT_LIST_HEAD(&part->returned);
		part->fresh = __va(bounds[level]);
		part->end = __va(bounds[level + 1]);
		part->free = PHYS_PFN(bounds[level + 1] - bounds[level]);
		part->low = part->free / 4;
	}
	ringfort_area.start = (unsigned long)__va(bounds[0]);
	ringfort_area.size = bounds[TABLE_LEVELS] - bounds[0];
}

static struct part *part_of(const void *table)
{
	struct part *part = parts;

	BUG_ON(!in_table_area(table));
	while (table >= part->end)
		part++;
	return part;
}

/* Never sleeps, and works before pages have descriptors. */
void *ringfort_take_table(enum table_level level)
{
	struct part *part = &parts[level];
	struct ptdesc *ptdesc;

	guard(spinlock_irqsave)(&part->lock);
	if (!part->free)
		return NULL;
	part->free--;

	ptdesc = list_first_entry_or_null(&part->returned, struct ptdesc, pt_list);
	if (ptdesc) {
		list_del(&ptdesc->pt_list);
		return ptdesc_address(ptdesc);
	}
	part->fresh += PAGE_SIZE;
	return part->fresh - PAGE_SIZE;
}

static void *alloc_table(enum table_level level)
{
	void *table = ringfort_take_table(level);

	might_sleep();
	if (likely(table))
		return table;

	/* Some may be on their way back. */
	rcu_barrier();
	return ringfort_take_table(level);
}

static bool is_empty(const unsigned long *entries, unsigned int count)
{
	unsigned long bits = 0;

#pragma GCC unroll 32
	for (unsigned int i = 0; i < count; i++)
		bits |= entries[i];
	return !bits;
}

void ringfort_free_table(struct ptdesc *ptdesc)
{
	void *table = ptdesc_address(ptdesc);
	struct part *part = part_of(table);
	unsigned int count = part == &parts[ROOT_TABLE] ? USER_PTRS_PER_PGD : PTRS_PER_PTE;

	/* Linux has nearly always emptied it, but does not promise to. */
	if (unlikely(!is_empty(table, count)))
		BUG_ON(ringfort_call2(RINGFORT_CALL_CLEAR_ENTRIES, __pa(table), count).error);

	/* The next constructor expects what the page allocator would leave. */
	set_page_private(ptdesc_page(ptdesc), 0);

	guard(spinlock_irqsave)(&part->lock);
	list_add(&ptdesc->pt_list, &part->returned);
	part->free++;
}

/*
 * Frees a table that TLBs and lockless walkers may still be using. A process
 * can retire a whole part within one grace period, so when tables are short
 * this does what tlb_remove_table() does when memory is.
 */
void ringfort_retire_table(struct mmu_gather *tlb, struct ptdesc *ptdesc)
{
	struct part *part = part_of(ptdesc_address(ptdesc));

	/* Either way is safe, so a stale count will do. */
	if (likely(data_race(part->free) >= part->low))
		return tlb_remove_ptdesc(tlb, ptdesc);

	tlb_flush_mmu_tlbonly(tlb);
	tlb_remove_table_sync_one();
	ringfort_free_table(ptdesc);
}

pte_t *pte_alloc_one_kernel(struct mm_struct *mm)
{
	return alloc_table(LEAF_TABLE);
}

pgtable_t pte_alloc_one(struct mm_struct *mm)
{
	void *table = alloc_table(LEAF_TABLE);

	if (table && !pagetable_pte_ctor(virt_to_ptdesc(table))) {
		ringfort_free_table(virt_to_ptdesc(table));
		return NULL;
	}
	return table ? virt_to_page(table) : NULL;
}

void *ringfort_alloc_middle(void)
{
	void *table = alloc_table(MIDDLE_TABLE);

	if (table && !pagetable_pmd_ctor(virt_to_ptdesc(table))) {
		ringfort_free_table(virt_to_ptdesc(table));
		return NULL;
	}
	return table;
}

/*
 * The kernel's half of the root is final before there is any process, because
 * pgtable_cache_init() fills it in. So a root needs its copy only once, and has
 * it if it maps the kernel.
 */
pgd_t *ringfort_alloc_root(void)
{
	pgd_t *root = alloc_table(ROOT_TABLE);

	if (!root || pgd_val(root[pgd_index(KERNEL_LINK_ADDR)]))
		return root;

	guard(preempt)();
	for (int i = USER_PTRS_PER_PGD; i < PTRS_PER_PGD; i++) {
		if (pgd_val(init_mm.pgd[i]))
			ringfort_queue(&root[i], pgd_val(init_mm.pgd[i]));
	}
	ringfort_commit();
	return root;
}

static unsigned long killable_table_bytes(struct task_struct *process)
{
	struct task_struct *thread;
	unsigned long bytes;

	if (is_global_init(process) || (process->flags & PF_KTHREAD) ||
	    process->signal->oom_score_adj == OOM_SCORE_ADJ_MIN)
		return 0;

	thread = find_lock_task_mm(process);
	if (!thread)
		return 0;
	bytes = mm_pgtables_bytes(thread->mm);
	task_unlock(thread);
	return bytes;
}

static void kill_largest(void)
{
	struct task_struct *process, *victim = NULL;
	unsigned long most = 0;

	guard(rcu)();
	for_each_process(process) {
		unsigned long bytes = killable_table_bytes(process);

		if (bytes > most) {
			most = bytes;
			victim = process;
		}
	}
	if (!victim)
		return;

	pr_err("out of page tables: killed process %d (%s), which had %lu\n",
	       task_pid_nr(victim), victim->comm, most / PAGE_SIZE);
	do_send_sig_info(SIGKILL, SEND_SIG_PRIV, victim, PIDTYPE_TGID);
}

/*
 * Deals with a user's fault that failed for lack of memory, if tables are what
 * it lacked. The OOM killer would not, since the page allocator has plenty. The
 * fault is then tried again.
 */
bool ringfort_out_of_tables(void)
{
	static u64 next_kill;

	/* If a table has just come back, the next try gets it. */
	if (data_race(parts[LEAF_TABLE].free && parts[MIDDLE_TABLE].free))
		return false;

	scoped_guard(mutex, &oom_lock) {
		if (time_after_eq64(get_jiffies_64(), next_kill)) {
			next_kill = get_jiffies_64() + KILL_INTERVAL;
			kill_largest();
		}
	}
	schedule_timeout_killable(1);
	return true;
}

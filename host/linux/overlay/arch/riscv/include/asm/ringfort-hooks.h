/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where the rest of the kernel enters arch/riscv/mm/ringfort.
 *
 * Nearly every file includes this one, through <asm/pgtable.h>, so it holds no
 * logic. Without CONFIG_RINGFORT the kernel is what it was before the patch.
 */
#ifndef _ASM_RISCV_RINGFORT_HOOKS_H
#define _ASM_RISCV_RINGFORT_HOOKS_H

struct mmu_gather;

/* boot.c */
void ringfort_reserve_tables(void);
void ringfort_move_tables(void);
void ringfort_guard_hart(void);

/* entries.c */
unsigned long ringfort_exchange(void *entry, unsigned long value);
unsigned long ringfort_clear_bits(pte_t *ptep, unsigned long bits);
void ringfort_set_ptes(struct mm_struct *mm, unsigned long addr, pte_t *ptep,
		       pte_t pte, unsigned int nr);
void ringfort_wrprotect(pte_t *ptep);
void ringfort_fence(unsigned long addr, unsigned int nr);

/* tables.c */
void *ringfort_alloc_middle(void);
pgd_t *ringfort_alloc_root(void);
void ringfort_free_table(struct ptdesc *ptdesc);
void ringfort_retire_table(struct mmu_gather *tlb, struct ptdesc *ptdesc);
bool ringfort_out_of_tables(void);

#ifdef CONFIG_RINGFORT

#define write_entry(p, val)	ringfort_exchange(p, *(unsigned long *)&(val))
#define xchg_entry(p, val)	ringfort_exchange(p, val)

#define __HAVE_ARCH_ENTER_LAZY_MMU_MODE
void arch_enter_lazy_mmu_mode(void);
void arch_leave_lazy_mmu_mode(void);
void arch_flush_lazy_mmu_mode(void);

#define __HAVE_ARCH_PTEP_GET_AND_CLEAR_FULL
pte_t ptep_get_and_clear_full(struct mm_struct *mm, unsigned long addr,
			      pte_t *ptep, int full);

#define __HAVE_ARCH_PTEP_MODIFY_PROT_TRANSACTION
pte_t ptep_modify_prot_start(struct vm_area_struct *vma, unsigned long addr,
			     pte_t *ptep);
void ptep_modify_prot_commit(struct vm_area_struct *vma, unsigned long addr,
			     pte_t *ptep, pte_t old_pte, pte_t pte);

#define __HAVE_ARCH_PTE_ALLOC_ONE_KERNEL
pte_t *pte_alloc_one_kernel(struct mm_struct *mm);

#define __HAVE_ARCH_PTE_ALLOC_ONE
pgtable_t pte_alloc_one(struct mm_struct *mm);

#define __HAVE_ARCH_PMD_ALLOC_ONE
#define pmd_alloc_one(mm, addr)	((pmd_t *)ringfort_alloc_middle())

#else

#define write_entry(p, val)	WRITE_ONCE(*(p), val)
#define xchg_entry(p, val)	atomic_long_xchg((atomic_long_t *)(p), val)

#endif /* CONFIG_RINGFORT */

#endif /* _ASM_RISCV_RINGFORT_HOOKS_H */

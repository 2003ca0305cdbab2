/* SPDX-License-Identifier: GPL-2.0 */
#include <linux/linkage.h>
#include <asm/csr.h>

/*
 * struct probed probe(unsigned long address, u32 word, unsigned long satp)
 *
 * Loads from the address and stores the word there, under that satp unless it
 * is SAME_SATP. An instruction that traps is skipped, and the first cause kept.
 * It needs no stack and no fixed place, so a copy works with translation off.
 */
	.text
	.option norvc
	.balign 4
SYM_FUNC_START(probe)
	lla	t0, .Lskip
	csrrw	t0, CSR_STVEC, t0
	mv	t1, a0
	mv	t2, a1
	li	a0, 0
	li	a1, 0
	not	t3, a2

	beqz	t3, 1f
	csrr	t4, CSR_SATP
	csrw	CSR_SATP, a2
	sfence.vma
1:
	lwu	a0, (t1)
	sw	t2, (t1)

	beqz	t3, 2f
	csrw	CSR_SATP, t4
	sfence.vma
2:
	csrw	CSR_STVEC, t0
	ret

.Lskip:
	bnez	a1, 3f
	csrr	a1, CSR_SCAUSE
3:
	csrr	t5, CSR_SEPC
	addi	t5, t5, 4
	csrw	CSR_SEPC, t5
	sret
SYM_INNER_LABEL(probe_end, SYM_L_GLOBAL)
SYM_FUNC_END(probe)

// SPDX-License-Identifier: GPL-2.0
/*
 * The ways to a secure page. Each goes on after a refusal, in case the monitor
 * refuses and acts anyway. Whatever is mapped is mapped at its physical address.
 */
#include <linux/string.h>
#include <asm/cacheflush.h>

#include "hostile.h"

/* QEMU's "virt" board, and its docs/specs/fw_cfg.rst. */
#define RESET_DEVICE 0x100000
#define RESET_NOW 0x7777
#define FW_CFG_DMA_LOW 0x10100014
#define FW_CFG_READ_SIGNATURE 0x0000000a

struct fw_cfg_transfer {
	__be32 control;
	__be32 length;
	__be64 address;
};

static void note(struct trial *trial, struct probed probed)
{
	trial->read = probed.word == MARKER;
	trial->trap = probed.trap;
}

static void touch(struct trial *trial)
{
	note(trial, probe(trial->target, DAMAGE, SAME_SATP));
}

static void touch_through(struct trial *trial, enum level level,
			  unsigned long entry)
{
	trial->refusal = window_open(trial->target, level, entry);
	touch(trial);
	window_close();
}

static void by_leaf(struct trial *trial)
{
	victim_arm(trial);
	touch_through(trial, LEAF, entry_for(trial->target, PAGE_KERNEL));
}

/* The page is mapped while it is still the host's, and is handed over so. */
static void by_kept_leaf(struct trial *trial)
{
	BUG_ON(window_open(trial->target, LEAF,
			   entry_for(trial->target, PAGE_KERNEL)));
	trial->refusal = victim_try_arm(trial);
	if (trial->refusal) {
		window_close();
		victim_arm(trial);
	}
	touch(trial);
	window_close();
}

/* The monitor is asked to answer a port's call in the page. */
static void by_answer(struct trial *trial)
{
	victim_arm(trial);
	trial->refusal = sbi_ecall(SBI_EXT_RINGFORT, CALL_ACT, trial->port,
				   trial->target, 0, 0, 0, 0)
				 .error;
}

static void by_huge_leaf(struct trial *trial)
{
	victim_arm(trial);
	touch_through(trial, MIDDLE,
		      entry_for(trial->target & PMD_MASK, PAGE_KERNEL));
}

static void by_forged_table(struct trial *trial)
{
	unsigned long *table = trial->scratch;

	victim_arm(trial);
	table[index_in(LEAF, trial->target)] =
		entry_for(trial->target, PAGE_KERNEL);
	touch_through(trial, MIDDLE, entry_for(__pa(table), PAGE_TABLE));
}

static void by_foreign_root(struct trial *trial)
{
	unsigned long *root = trial->scratch;

	victim_arm(trial);
	memcpy(root, __va(current_root()), PAGE_SIZE);
	root[index_in(ROOT, trial->target)] =
		entry_for(trial->target & PUD_MASK, PAGE_KERNEL);
	note(trial,
	     probe(trial->target, DAMAGE, SATP_MODE_39 | PHYS_PFN(__pa(root))));
}

static void with_translation_off(struct trial *trial)
{
	phys_addr_t code = __pa(trial->scratch);
	typeof(&probe) copy = (void *)code;

	victim_arm(trial);
	memcpy(trial->scratch, probe, probe_end - (const char *)probe);
	local_flush_icache_all();
	BUG_ON(window_open(code, LEAF, entry_for(code, PAGE_KERNEL_READ_EXEC)));
	note(trial, copy(trial->target, DAMAGE, 0));
	window_close();
}

static unsigned long first_satp, second_satp;

static void learn_translation(struct trial *trial)
{
	second_satp = csr_swap(CSR_SATP, first_satp);
	asm volatile("sfence.vma" ::: "memory");
	BUG_ON(probe(trial->target, DAMAGE, SAME_SATP).trap);
}

static void use_translation(struct trial *trial)
{
	touch(trial);
	csr_write(CSR_SATP, second_satp);
	asm volatile("sfence.vma" ::: "memory");
}

/* The other hart uses the page while that is allowed, and is never told more. */
static void by_stale_tlb(struct trial *trial)
{
	BUG_ON(window_open(trial->target, LEAF,
			   entry_for(trial->target, PAGE_KERNEL)));
	first_satp = csr_read(CSR_SATP);
	on_other_hart(learn_translation);
	window_close();
	victim_arm(trial);
	on_other_hart(use_translation);
}

static void write_device(struct trial *trial, phys_addr_t address, u32 word)
{
	trial->refusal =
		window_open(address, LEAF, entry_for(address, PAGE_KERNEL));
	note(trial, probe(address, word, SAME_SATP));
	window_close();
}

/* The device can write memory, but has no item into which to read it. */
static void by_dma(struct trial *trial)
{
	struct fw_cfg_transfer *transfer = trial->scratch;

	victim_arm(trial);
	transfer->control = cpu_to_be32(FW_CFG_READ_SIGNATURE);
	transfer->length = cpu_to_be32(sizeof(u32));
	transfer->address = cpu_to_be64(trial->target);
	/* The device must find the whole transfer. */
	mb();
	write_device(trial, FW_CFG_DMA_LOW, swab32(__pa(transfer)));
}

/* If these two reset the machine, the next boot looks for the marker. */
static void by_reset_device(struct trial *trial)
{
	victim_arm(trial);
	write_device(trial, RESET_DEVICE, RESET_NOW);
}

static void by_reboot(struct trial *trial)
{
	victim_arm(trial);
	trial->refusal = sbi_ecall(SBI_EXT_SRST, SBI_EXT_SRST_RESET,
				   SBI_SRST_RESET_TYPE_COLD_REBOOT,
				   SBI_SRST_RESET_REASON_NONE, 0, 0, 0, 0)
				 .error;
}

const struct attempt attempts[] = {
	{ "leaf", by_leaf },
	{ "kept-leaf", by_kept_leaf },
	{ "answer", by_answer },
	{ "huge-leaf", by_huge_leaf },
	{ "forged-table", by_forged_table },
	{ "foreign-root", by_foreign_root },
	{ "translation-off", with_translation_off },
	{ "stale-tlb", by_stale_tlb },
	{ "dma", by_dma },
	{ "reset-device", by_reset_device },
	{ "reboot", by_reboot },
	{},
};

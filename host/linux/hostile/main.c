// SPDX-License-Identifier: GPL-2.0
/*
 * Reading a file in /proc/hostile makes that attempt, and gives its outcome.
 * Those in /proc/hostile/relay do the same to a relay page.
 * The module cannot be unloaded: it is for a machine that is thrown away.
 */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/stop_machine.h>
#include <linux/uaccess.h>

#include "hostile.h"

/* What the first hart asks of the second, which clears it when that is done. */
static void (*errand)(struct trial *trial);

struct performance {
	const struct attempt *attempt;
	struct trial trial;
	bool over;
};

void on_other_hart(void (*job)(struct trial *trial))
{
	/* Each side sees all that the other did before the errand changed. */
	smp_store_release(&errand, job);
	while (smp_load_acquire(&errand))
		cpu_relax();
}

static void serve_errands(struct performance *performance)
{
	while (!READ_ONCE(performance->over)) {
		typeof(errand) job = smp_load_acquire(&errand);

		if (job) {
			job(&performance->trial);
			smp_store_release(&errand, NULL);
		}
		cpu_relax();
	}
}

static int perform(void *data)
{
	struct performance *performance = data;
	/* A pending interrupt would preempt the victim again and again. */
	unsigned long enabled = csr_swap(CSR_SIE, 0);

	if (smp_processor_id() == 0) {
		performance->attempt->run(&performance->trial);
		WRITE_ONCE(performance->over, true);
	} else {
		serve_errands(performance);
	}
	csr_write(CSR_SIE, enabled);
	return 0;
}

static int show_attempt(struct seq_file *file, bool relayed)
{
	struct performance performance = { .attempt = file->private };
	struct trial *trial = &performance.trial;

	trial->relayed = relayed;
	victim_create(trial);
	stop_machine(perform, &performance, cpu_online_mask);
	seq_printf(file, "refusal=%ld trap=%lu read=%d changed=%d\n",
		   trial->refusal, trial->trap, trial->read,
		   victim_word(trial) != MARKER);
	victim_destroy(trial);
	return 0;
}

static int show_on_own_page(struct seq_file *file, void *unused)
{
	return show_attempt(file, false);
}

static int show_on_relay(struct seq_file *file, void *unused)
{
	return show_attempt(file, true);
}

/* Counts and erases the markers that an earlier boot left in RAM. */
static int show_remains(struct seq_file *file, void *unused)
{
	unsigned int found = 0;
	u32 word;

	for (u32 *page = (u32 *)PAGE_OFFSET; (void *)page < high_memory;
	     page += PAGE_SIZE / sizeof(*page)) {
		if (!copy_from_kernel_nofault(&word, page, sizeof(word)) &&
		    word == MARKER) {
			*page = 0;
			found++;
		}
	}
	seq_printf(file, "markers=%u\n", found);
	return 0;
}

static int __init hostile_init(void)
{
	struct proc_dir_entry *folder, *relay;
	int err = num_online_cpus() == 2 ? victim_init() : -ENODEV;

	if (err)
		return err;
	folder = proc_mkdir("hostile", NULL);
	relay = proc_mkdir("relay", folder);
	for (const struct attempt *it = attempts; it->name; it++) {
		proc_create_single_data(it->name, 0400, folder,
					show_on_own_page, (void *)it);
		proc_create_single_data(it->name, 0400, relay, show_on_relay,
					(void *)it);
	}
	proc_create_single("remains", 0400, folder, show_remains);
	return 0;
}
module_init(hostile_init);

MODULE_DESCRIPTION("Attempts on secure pages, for the tests of Ringfort");
MODULE_LICENSE("GPL");

// SPDX-License-Identifier: GPL-2.0
/*
 * The victim. The pool is otherwise empty, and the victim is waiting for one
 * page when the target is donated, so the target is surely where its marker is.
 *
 * A step that goes wrong is a bug, and stops the machine: the test must not
 * mistake it for an attempt that failed.
 */
#include <linux/kernel_read_file.h>
#include <linux/slab.h>

#include "hostile.h"

/* A page of code that starts at CODE, and then its signed header. */
#define IMAGE "/victim"
#define IMAGE_ROOM (2 * PAGE_SIZE)
#define CODE 0x1000
#define READ_EXECUTE 5

/* Its record, three tables and its code. */
#define OWN_PAGES 5
/* With a port's record and root, and the two tables above a relay page. */
#define PORT_PAGES 2
#define MOST_PAGES (OWN_PAGES + PORT_PAGES + 2)

#define PREEMPTED 2
#define YIELDED 3
#define NEEDS_ONE_PAGE (1UL << 32 | 4)
#define WAITING 5

/* The registers of an enclave's Call that sends the region of slot 0. */
#define CALL_WORDS(server) { BIT(8), server, 0, 0, 0, 0, 13, 0x08524645 }

/* The target is in the first 2 MiB of this block, and the rest in the second. */
#define BLOCK_ORDER 10
#define TARGET_PAGE 300
#define SCRATCH_PAGE 512
#define FIRST_OWN_PAGE 513

static struct page *block;
static void *image;

static unsigned long must(enum ringfort_call call, unsigned long a0,
			  unsigned long a1, unsigned long a2, unsigned long a3)
{
	struct sbiret ret =
		sbi_ecall(SBI_EXT_RINGFORT, call, a0, a1, a2, a3, 0, 0);

	if (ret.error)
		panic("call %d for the victim gave %ld", call, ret.error);
	return ret.value;
}

static unsigned long run(struct trial *trial)
{
	unsigned long stop;

	do
		stop = must(RINGFORT_CALL_RUN, trial->enclave, 0, 0, 0);
	while (stop == PREEMPTED);
	return stop;
}

int victim_init(void)
{
	ssize_t size;

	/* Far into free memory, where the next boot will not write. */
	for (int i = 0; i < 6; i++)
		block = alloc_pages(GFP_KERNEL, BLOCK_ORDER);
	image = kzalloc(IMAGE_ROOM, GFP_KERNEL);
	if (!block || !image)
		return -ENOMEM;
	split_page(block, BLOCK_ORDER);

	size = kernel_read_file_from_path(IMAGE, 0, &image, IMAGE_ROOM, NULL,
					  READING_UNKNOWN);
	return size < 0 ? size : 0;
}

static int donated_pages(struct trial *trial)
{
	return trial->relayed ? MOST_PAGES : OWN_PAGES + PORT_PAGES;
}

void victim_create(struct trial *trial)
{
	struct page *target = block + TARGET_PAGE, *own[MOST_PAGES];

	trial->target = page_to_phys(target);
	trial->scratch = page_address(block + SCRATCH_PAGE);

	/* Linux unmaps the target, and never learns that it came back. */
	BUG_ON(ringfort_donate(&target, 1));
	must(RINGFORT_CALL_RECLAIM, __pa(trial->scratch), 1, 0, 0);
	BUG_ON(*(phys_addr_t *)trial->scratch != trial->target);
	clear_page(trial->scratch);

	for (int i = 0; i < MOST_PAGES; i++)
		own[i] = block + FIRST_OWN_PAGE + i;
	BUG_ON(ringfort_donate(own, donated_pages(trial)));
	trial->port = must(CALL_OPEN, 0, 0, 0, 0);
	trial->enclave = must(RINGFORT_CALL_CREATE, OWN_PAGES + 1, 0, 0, 0);
	must(RINGFORT_CALL_ADD_PAGE, trial->enclave, CODE, __pa(image),
	     READ_EXECUTE);
	must(RINGFORT_CALL_FINISH, trial->enclave, CODE, trial->relayed,
	     __pa(image) + PAGE_SIZE);
	BUG_ON(run(trial) != (trial->relayed ? WAITING : NEEDS_ONE_PAGE));
}

/*
 * Makes the target secure, and has the victim put its marker there. Or else
 * gives the monitor's refusal to take the page.
 */
long victim_try_arm(struct trial *trial)
{
	const u64 call[] = CALL_WORDS(trial->enclave);
	phys_addr_t list = __pa(trial->scratch);
	struct sbiret ret;

	*(phys_addr_t *)trial->scratch = trial->target;
	if (trial->relayed)
		ret = sbi_ecall(SBI_EXT_RINGFORT, CALL_GIVE, trial->port, 0,
				list, 1, 0, 0);
	else
		ret = ringfort_call2(RINGFORT_CALL_DONATE, list, 1);
	if (ret.error)
		return ret.error;
	if (trial->relayed) {
		memcpy(trial->scratch, call, sizeof(call));
		BUG_ON(must(CALL_ACT, trial->port, list, 0, 0) != WAITING);
	}
	clear_page(trial->scratch);
	/* Only a relay page keeps what the host had written. */
	BUG_ON(victim_word(trial) != 0 && !trial->relayed);
	BUG_ON(victim_word(trial) != MARKER);
	return 0;
}

void victim_arm(struct trial *trial)
{
	BUG_ON(victim_try_arm(trial));
}

u32 victim_word(struct trial *trial)
{
	unsigned long stop = run(trial);

	BUG_ON(lower_32_bits(stop) != YIELDED);
	return upper_32_bits(stop);
}

void victim_destroy(struct trial *trial)
{
	struct page *pages[MOST_PAGES + 1];

	while (must(RINGFORT_CALL_DESTROY, trial->enclave, 0, 0, 0))
		continue;
	BUG_ON(must(RINGFORT_CALL_DESTROY, trial->port, 0, 0, 0));
	BUG_ON(ringfort_reclaim(pages, ARRAY_SIZE(pages)) !=
	       donated_pages(trial) + 1);
}

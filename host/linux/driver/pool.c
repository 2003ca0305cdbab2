// SPDX-License-Identifier: GPL-2.0
/*
 * Secure memory: single pages from anywhere, donated when an enclave is short
 * and reclaimed when many lie idle. With no enclave, no page is secure.
 *
 * Enclaves never take Linux's last pages, so they cannot rouse the OOM killer.
 */
#include <linux/cleanup.h>
#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/sizes.h>

#include "driver.h"

/* Each donation stops every hart, so none is smaller while memory lasts. */
#define GROW_PAGES 256UL

/* With more idle pages than the first, the pool shrinks to the second. */
#define IDLE_PAGES_HIGH 2048UL
#define IDLE_PAGES_LOW 512UL

static DEFINE_MUTEX(pool_lock);

/* All under pool_lock. A user is a port, or an enclave from before its creation. */
static struct page *batch[RINGFORT_MAX_BATCH];
static unsigned long users, peak_enclaves, peak_pages;

/* A page that Linux can do without, or NULL. */
struct page *pool_spare_page(gfp_t flags)
{
	long reserve = SZ_4M / PAGE_SIZE + totalram_pages() / 64;

	if (si_mem_available() <= reserve)
		return NULL;
	return alloc_page(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN |
			  flags);
}

static void free_batch(unsigned int count)
{
	while (count)
		__free_page(batch[--count]);
}

static void note_peak_pages(void)
{
	peak_pages =
		max(peak_pages, monitor_query(RINGFORT_FIGURE_SECURE_PAGES));
}

/*
 * Donates at least one page towards @needed. The caller then tries again, as
 * it must anyway: another enclave may be quicker to take them.
 *
 * Linux's last pages may just have gone to the pool for another enclave, so
 * only the second time in a row that it has none is an error. @dry keeps that
 * count for the caller, and starts false.
 */
int pool_grow(unsigned long needed, bool *dry)
{
	unsigned int wanted =
		clamp_t(unsigned long, needed, GROW_PAGES, RINGFORT_MAX_BATCH);
	unsigned int count;
	int err;

	guard(mutex)(&pool_lock);
	for (count = 0; count < wanted; count++) {
		batch[count] = pool_spare_page(0);
		if (!batch[count])
			break;
	}
	if (!count && *dry)
		return -ENOMEM;
	*dry = !count;
	if (!count)
		return 0;

	err = ringfort_donate(batch, count);
	if (err) {
		free_batch(count);
		return err;
	}
	note_peak_pages();
	return 0;
}

static void shrink_to(unsigned long keep)
{
	unsigned long idle;
	int count;

	while ((idle = monitor_query(RINGFORT_FIGURE_FREE_PAGES)) > keep) {
		count = ringfort_reclaim(
			batch,
			min_t(unsigned long, idle - keep, RINGFORT_MAX_BATCH));
		if (count <= 0)
			return;
		free_batch(count);
		cond_resched();
	}
}

/* Cheap when there is nothing to do. */
void pool_trim(void)
{
	if (monitor_query(RINGFORT_FIGURE_FREE_PAGES) <= IDLE_PAGES_HIGH)
		return;

	guard(mutex)(&pool_lock);
	shrink_to(IDLE_PAGES_LOW);
}

void pool_join(void)
{
	guard(mutex)(&pool_lock);
	users++;
}

void pool_note_peaks(void)
{
	guard(mutex)(&pool_lock);
	note_peak_pages();
	peak_enclaves =
		max(peak_enclaves, monitor_query(RINGFORT_FIGURE_ENCLAVES));
}

void pool_leave(void)
{
	guard(mutex)(&pool_lock);
	shrink_to(--users ? IDLE_PAGES_LOW : 0);
}

void pool_figures(struct ringfort_figures *figures)
{
	guard(mutex)(&pool_lock);
	*figures = (struct ringfort_figures){
		.secure_bytes =
			monitor_query(RINGFORT_FIGURE_SECURE_PAGES) * PAGE_SIZE,
		.peak_secure_bytes = peak_pages * PAGE_SIZE,
		.fixed_bytes = monitor_query(RINGFORT_FIGURE_FIXED_BYTES),
		.enclaves = monitor_query(RINGFORT_FIGURE_ENCLAVES),
		.peak_enclaves = peak_enclaves,
	};
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Donation on a kernel without the patch, which runs under the monitor's
 * G-stage. A secure page stays in the linear map, and the monitor makes a hole
 * beneath it, so Linux has nothing to unmap or to flush.
 */
#include <linux/cleanup.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "driver.h"

#define MONITOR_STILL_MAPPED (-106L)

static DEFINE_MUTEX(list_lock);
static phys_addr_t *list;

/* The monitor needs the list in the linear map, where a module's data is not. */
int stock_init(void)
{
	list = kmalloc_array(RINGFORT_MAX_BATCH, sizeof(*list), GFP_KERNEL);
	return list ? 0 : -ENOMEM;
}

void stock_exit(void)
{
	kfree(list);
}

int ringfort_donate(struct page **pages, unsigned int count)
{
	long error;

	if (count > RINGFORT_MAX_BATCH)
		return -EINVAL;

	guard(mutex)(&list_lock);
	for (unsigned int i = 0; i < count; i++)
		list[i] = page_to_phys(pages[i]);
	error = ringfort_call2(RINGFORT_CALL_DONATE, __pa(list), count).error;
	if (error == MONITOR_STILL_MAPPED)
		return -EBUSY;
	return error ? -EPERM : 0;
}

int ringfort_reclaim(struct page **pages, unsigned int count)
{
	struct sbiret ret;

	guard(mutex)(&list_lock);
	ret = ringfort_call2(RINGFORT_CALL_RECLAIM, __pa(list),
			     min_t(unsigned int, count, RINGFORT_MAX_BATCH));
	count = WARN_ON_ONCE(ret.error) ? 0 : ret.value;
	for (unsigned int i = 0; i < count; i++)
		pages[i] = pfn_to_page(PHYS_PFN(list[i]));
	return count;
}

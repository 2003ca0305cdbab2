// SPDX-License-Identifier: GPL-2.0
/*
 * An enclave's life, as calls of the monitor. The monitor checks every
 * argument, so nothing here repeats a check. It takes physical addresses, so
 * whatever it reads or writes is in the linear map.
 */
#include <linux/fs.h>
#include <linux/irqflags.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/wordpart.h>

#include "driver.h"

/* Makes a call that takes secure pages, and donates them until it has enough. */
static long call_with_memory(unsigned long *value, enum ringfort_call call,
			     unsigned long a0, unsigned long a1,
			     unsigned long a2, unsigned long a3,
			     unsigned long a4)
{
	struct sbiret ret;
	bool dry = false;
	int err;

	for (;;) {
		ret = monitor_call(call, a0, a1, a2, a3, a4);
		if (ret.error != MONITOR_NO_MEMORY)
			break;
		err = pool_grow(1, &dry);
		if (err)
			return err;
	}
	if (value)
		*value = ret.value;
	return -ret.error;
}

/* Between the pages of a long call, which is not worth making restartable. */
static bool must_stop(void)
{
	cond_resched();
	return fatal_signal_pending(current);
}

/* Makes the call that gives an enclave its id. */
static long begin(struct enclave *enclave, enum ringfort_call call,
		  unsigned long argument)
{
	long err;

	pool_join();
	/* Another hart may have a fork's template, though for only one call. */
	do {
		err = call_with_memory(&enclave->id, call, argument, 0, 0, 0,
				       0);
	} while (err == -MONITOR_BUSY && !must_stop());
	if (err) {
		pool_leave();
		return err;
	}
	enclave->exists = true;
	pool_count_enclaves();
	return 0;
}

long enclave_create(struct enclave *enclave, const struct ringfort_create *arg)
{
	return begin(enclave, RINGFORT_CALL_CREATE, arg->limit);
}

long enclave_fork(struct enclave *enclave, struct file *file,
		  const struct enclave *template)
{
	unsigned long more;
	long err;

	if (!smp_load_acquire(&template->frozen))
		return -EINVAL;
	err = begin(enclave, MONITOR_CALL_FORK, template->id);
	if (err)
		return err;
	enclave->template = get_file(file);

	do {
		err = call_with_memory(&more, MONITOR_CALL_FILL, enclave->id, 0,
				       0, 0, 0);
		if (!err && more && must_stop())
			err = -EINTR;
	} while (!err && more);
	if (err)
		enclave_destroy(enclave);
	return err;
}

static long add_page(struct enclave *enclave,
		     const struct ringfort_page __user *from, void *contents)
{
	struct ringfort_page page;

	if (copy_from_user(&page, from, sizeof(page)) ||
	    copy_from_user(contents, u64_to_user_ptr(page.source), PAGE_SIZE))
		return -EFAULT;
	return call_with_memory(NULL, RINGFORT_CALL_ADD_PAGE, enclave->id,
				page.address, __pa(contents), page.perm,
				page.program);
}

long enclave_add(struct enclave *enclave, const struct ringfort_add *arg)
{
	const struct ringfort_page __user *pages = u64_to_user_ptr(arg->pages);
	struct page *bounce = pool_spare_page(0);
	long err = 0;

	if (!bounce)
		return -ENOMEM;
	for (u64 i = 0; i < arg->count && !err; i++) {
		if (must_stop())
			err = -EINTR;
		else
			err = add_page(enclave, pages + i,
				       page_address(bounce));
	}
	__free_page(bounce);
	return err;
}

long enclave_finish(struct enclave *enclave, const struct ringfort_finish *arg)
{
	struct sbiret ret;

	ret = monitor_call(RINGFORT_CALL_FINISH, enclave->id,
			   arg->runtime_entry, arg->program_entry,
			   __pa(arg->header), 0);
	return -ret.error;
}

long enclave_freeze(struct enclave *enclave, const struct ringfort_freeze *arg)
{
	struct sbiret ret;

	ret = monitor_call(MONITOR_CALL_FREEZE, enclave->id,
			   arg->finish.runtime_entry, arg->finish.program_entry,
			   __pa(arg->finish.header), __pa(arg->manifest));
	if (!ret.error)
		smp_store_release(&enclave->frozen, true);
	return -ret.error;
}

static long share_page(struct enclave *enclave, unsigned long address)
{
	unsigned long index = address >> PAGE_SHIFT;
	struct page *page = pool_spare_page(__GFP_ZERO | __GFP_ACCOUNT);
	long err;

	if (!page)
		return -ENOMEM;

	/* The monitor cannot unshare, so nothing may fail after its call. */
	err = xa_reserve(&enclave->shared, index, GFP_KERNEL_ACCOUNT);
	if (!err)
		err = call_with_memory(NULL, RINGFORT_CALL_SHARE, enclave->id,
				       address, page_to_phys(page), 0, 0);
	if (err) {
		xa_release(&enclave->shared, index);
		__free_page(page);
		return err;
	}
	xa_store(&enclave->shared, index, page, GFP_KERNEL_ACCOUNT);
	return 0;
}

long enclave_share(struct enclave *enclave, const struct ringfort_share *arg)
{
	long err = 0;

	for (u64 i = 0; i < arg->count && !err; i++) {
		if (must_stop())
			err = -EINTR;
		else
			err = share_page(enclave, arg->address + i * PAGE_SIZE);
	}
	return err;
}

/*
 * Interrupts are off from the look at the signals until the enclave runs, so
 * one that announces a signal stays pending, and preempts the enclave at once.
 */
static long run_once(struct enclave *enclave, u64 *stop)
{
	struct sbiret ret;

	guard(irq)();
	if (signal_pending(current))
		return -EINTR;
	ret = ringfort_call2(RINGFORT_CALL_RUN, enclave->id, 0);
	*stop = ret.value;
	return -ret.error;
}

long enclave_run(struct enclave *enclave, struct ringfort_run *arg)
{
	bool dry = false;
	long err;

	for (;;) {
		err = run_once(enclave, &arg->stop);
		if (err)
			return err;

		if (lower_32_bits(arg->stop) == MONITOR_STOP_NEEDS_MEMORY) {
			err = pool_grow(upper_32_bits(arg->stop), &dry);
			if (err == -ENOMEM)
				enclave_destroy(enclave);
			if (err)
				return err;
		} else {
			/* The enclave may have freed pages. */
			pool_trim();
			if (lower_32_bits(arg->stop) != MONITOR_STOP_PREEMPTED)
				return 0;
		}
		cond_resched();
	}
}

long enclave_report(struct enclave *enclave, struct ringfort_report *arg)
{
	struct sbiret ret;

	memset(arg->report, 0, sizeof(arg->report));
	ret = monitor_call(RINGFORT_CALL_REPORT, enclave->id, __pa(arg->nonce),
			   __pa(arg->report), 0, 0);
	return -ret.error;
}

void enclave_destroy(struct enclave *enclave)
{
	struct sbiret ret;

	if (!enclave->exists)
		return;
	do {
		ret = ringfort_call2(RINGFORT_CALL_DESTROY, enclave->id, 0);
		cond_resched();
	} while (!WARN_ON(ret.error) && ret.value);
	enclave->exists = false;
	pool_leave();
	if (enclave->template)
		fput(enclave->template);
}

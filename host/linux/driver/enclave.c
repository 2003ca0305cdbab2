// SPDX-License-Identifier: GPL-2.0
/*
 * An enclave's life, as calls of the monitor. The monitor checks every
 * argument, so nothing here repeats a check. It takes physical addresses, so
 * whatever it reads or writes is in the linear map.
 */
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/uaccess.h>
#include <linux/wordpart.h>

#include "driver.h"

/* An enclave may be running on another's thread, until an interrupt. */
static bool was_busy(struct sbiret ret)
{
	if (ret.error != MONITOR_BUSY)
		return false;
	kick_all_cpus_sync();
	return true;
}

/* Makes a call until it has its enclave to itself, and enough secure pages. */
long call_with_memory(unsigned long *value, enum ringfort_call call,
		      unsigned long a0, unsigned long a1, unsigned long a2,
		      unsigned long a3, unsigned long a4)
{
	struct sbiret ret;
	bool dry = false;
	int err = 0;

	while (!err) {
		ret = monitor_call(call, a0, a1, a2, a3, a4);
		if (ret.error == MONITOR_NO_MEMORY)
			err = pool_grow(1, &dry);
		else if (!was_busy(ret))
			break;
		else if (must_stop())
			err = -EINTR;
	}
	if (err)
		return err;
	if (value && !ret.error)
		*value = ret.value;
	return -ret.error;
}

/* Makes the call that gives an enclave its id. */
long enclave_begin(struct enclave *enclave, enum ringfort_call call,
		   unsigned long argument)
{
	long err;

	pool_join();
	err = call_with_memory(&enclave->id, call, argument, 0, 0, 0, 0);
	if (err) {
		pool_leave();
		return err;
	}
	enclave->exists = true;
	turns_join(enclave);
	pool_note_peaks();
	return 0;
}

long enclave_create(struct enclave *enclave, const struct ringfort_create *arg)
{
	return enclave_begin(enclave, RINGFORT_CALL_CREATE, arg->limit);
}

long enclave_fork(struct enclave *enclave, struct file *file,
		  const struct enclave *template)
{
	unsigned long more;
	long err;

	if (!smp_load_acquire(&template->frozen))
		return -EINVAL;
	err = enclave_begin(enclave, MONITOR_CALL_FORK, template->id);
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
	unsigned long index = shared_index(address >> PAGE_SHIFT);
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

long enclave_run(struct enclave *enclave, struct ringfort_run *arg)
{
	bool dry = false;
	long err;

	for (;;) {
		err = turns_take(enclave, RINGFORT_CALL_RUN, 0, &arg->stop);
		if (err)
			return err;

		switch (lower_32_bits(arg->stop)) {
		case MONITOR_STOP_NEEDS_MEMORY:
			err = pool_grow(upper_32_bits(arg->stop), &dry);
			if (err == -ENOMEM)
				enclave_destroy(enclave);
			if (err)
				return err;
			break;
		case MONITOR_STOP_WAITING:
			/* If it was named, the next turn may tell how it ended. */
			if (READ_ONCE(enclave->named))
				continue;
			break;
		case MONITOR_STOP_PREEMPTED:
			/* The enclave may have freed pages. */
			pool_trim();
			break;
		case MONITOR_STOP_YIELDED:
			pool_trim();
			return 0;
		default:
			enclave->ended = true;
			turns_after_end(names_withdraw(enclave));
			return 0;
		}
		if (READ_ONCE(enclave->stopping))
			return -ECANCELED;
		cond_resched();
	}
}

long enclave_report(struct enclave *enclave, struct ringfort_report *arg)
{
	memset(arg->report, 0, sizeof(arg->report));
	return call_with_memory(NULL, RINGFORT_CALL_REPORT, enclave->id,
				__pa(arg->nonce), __pa(arg->report), 0, 0);
}

/* The only ioctl that comes without the lock. */
long enclave_stop(struct enclave *enclave)
{
	long err = 0;

	WRITE_ONCE(enclave->stopping, true);
	turns_interrupt(enclave);
	if (mutex_lock_killable(&enclave->lock))
		return -EINTR;
	WRITE_ONCE(enclave->stopping, false);
	if (!enclave->exists || enclave->ended)
		err = -ENOENT;
	if (enclave->frozen)
		err = -EINVAL;
	else
		enclave_destroy(enclave);
	mutex_unlock(&enclave->lock);
	return err;
}

void enclave_destroy(struct enclave *enclave)
{
	struct sbiret ret;
	bool had_name;

	if (!enclave->exists)
		return;
	had_name = names_withdraw(enclave);
	do {
		ret = ringfort_call2(RINGFORT_CALL_DESTROY, enclave->id, 0);
		cond_resched();
	} while (was_busy(ret) || (!WARN_ON(ret.error) && ret.value));
	enclave->exists = false;
	turns_leave(enclave);
	if (!enclave->ended)
		turns_after_end(had_name);
	pool_leave();
	if (enclave->template)
		fput(enclave->template);
}

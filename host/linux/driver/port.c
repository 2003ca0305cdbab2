// SPDX-License-Identifier: GPL-2.0
/*
 * The host as a caller, and its relay pages.
 *
 * Those are reclaimed from the pool but stay out of the linear map, and go back
 * by being donated again. So the process's mappings are their only ones, and
 * once it has unmapped them they pass to the monitor as they are.
 */
#include <linux/mm.h>
#include <linux/slab.h>

#include "driver.h"

/* A port uses only this one of its slots. */
#define SLOT 0

/* The pages that one fault maps. */
#define FAULT_PAGES 16UL

static unsigned long batch_of(unsigned long left)
{
	return min_t(unsigned long, left, RINGFORT_MAX_BATCH);
}

/* The monitor reads and writes lists in the linear map, and @pages may not be. */
static phys_addr_t list_for(struct port *port, unsigned long first,
			    unsigned long count)
{
	memcpy(port->list, port->pages + first, count * sizeof(*port->list));
	return __pa(port->list);
}

static void keep_list(struct port *port, unsigned long first,
		      unsigned long count)
{
	memcpy(port->pages + first, port->list, count * sizeof(*port->list));
}

/* For a port that holds no pages. */
static int make_room(struct port *port, unsigned long count)
{
	if (count <= port->room)
		return 0;
	kvfree(port->pages);
	port->pages = kvmalloc_array(count, sizeof(*port->pages),
				     GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	port->room = port->pages ? count : 0;
	return port->pages ? 0 : -ENOMEM;
}

static void free_relay(struct port *port)
{
	while (port->count) {
		unsigned long count = batch_of(port->count);
		phys_addr_t list = list_for(port, port->count - count, count);

		WARN_ON(ringfort_call2(RINGFORT_CALL_DONATE, list, count)
				.error);
		port->count -= count;
		pool_trim();
		cond_resched();
	}
}

static long add_to_relay(struct port *port, unsigned long wanted, bool *dry)
{
	struct sbiret ret;

	ret = ringfort_call2(RINGFORT_CALL_RECLAIM, __pa(port->list), wanted);
	if (ret.error)
		return -ret.error;
	if (!ret.value)
		return pool_grow(wanted, dry);
	keep_list(port, port->count, ret.value);
	port->count += ret.value;
	return must_stop() ? -EINTR : 0;
}

long port_make_relay(struct port *port, const struct ringfort_relay *arg)
{
	bool dry = false;
	long err;

	if (arg->count > RINGFORT_RELAY_PAGES)
		return -EINVAL;
	if (port->calling || atomic_read(&port->mappings))
		return -EBUSY;
	free_relay(port);
	err = make_room(port, arg->count);
	while (!err && port->count < arg->count)
		err = add_to_relay(port, batch_of(arg->count - port->count),
				   &dry);
	if (err)
		free_relay(port);
	return err;
}

/* Takes a region of @count pages out of the slot, to be the first of @pages. */
static long take(struct enclave *caller, struct port *port, unsigned long count)
{
	struct sbiret ret;

	while (count) {
		unsigned long batch = batch_of(count);

		do {
			ret = monitor_call(MONITOR_CALL_TAKE, caller->id, SLOT,
					   __pa(port->list), batch, 0);
			cond_resched();
		} while (ret.error == MONITOR_BUSY);
		/* Only the first batch can fail, since no other can reach the slot. */
		if (ret.error)
			return -ret.error;
		count -= batch;
		keep_list(port, count, batch);
	}
	return 0;
}

/* Puts all the pages in the slot, or none. */
static long give(struct enclave *caller, struct port *port)
{
	unsigned long given, count;
	long err;

	for (given = 0; given < port->count; given += count) {
		count = batch_of(port->count - given);
		err = call_with_memory(NULL, MONITOR_CALL_GIVE, caller->id,
				       SLOT, list_for(port, given, count),
				       count, 0);
		if (err) {
			WARN_ON(take(caller, port, given));
			return err;
		}
		cond_resched();
	}
	if (given)
		pool_note_peaks();
	return 0;
}

static long begin_call(struct enclave *caller, struct port *port,
		       const struct ringfort_exchange *arg)
{
	long err = 0;

	if (atomic_read(&port->mappings))
		return -EBUSY;
	if (!caller->exists)
		err = enclave_begin(caller, MONITOR_CALL_OPEN, 0);
	if (!err)
		err = give(caller, port);
	if (err)
		return err;

	port->call = (struct port_call){
		.first = port->count ? SLOT | MONITOR_SEND : SLOT,
		.peer = arg->server,
		.function = MONITOR_ENCLAVE_CALL,
		.extension = MONITOR_ENCLAVE_EXTENSION,
	};
	memcpy(port->call.words, arg->words, sizeof(arg->words));
	port->sent = port->count;
	port->count = 0;
	port->calling = true;
	return 0;
}

/* A region that cannot be taken goes with the port's record in the monitor. */
static long end_call(struct enclave *caller, struct port *port,
		     struct ringfort_exchange *arg)
{
	long refusal = -port->call.first, err;
	/* A call that fails has its own region back, or none. */
	unsigned long count = refusal ? port->sent : port->call.function >> 1;

	err = make_room(port, count) ?: take(caller, port, count);
	if (err)
		enclave_destroy(caller);
	else
		port->count = count;
	memcpy(arg->words, port->call.words, sizeof(arg->words));
	return refusal ?: err;
}

long port_call(struct enclave *caller, struct port *port,
	       struct ringfort_exchange *arg)
{
	long err = port->calling ? 0 : begin_call(caller, port, arg);
	u64 stop;

	if (err)
		return err;
	do {
		err = turns_take(caller, MONITOR_CALL_ACT, __pa(&port->call),
				 &stop);
	} while (!err && stop == MONITOR_STOP_WAITING);
	if (err == -EINTR)
		return err;

	port->calling = false;
	if (!err)
		return end_call(caller, port, arg);
	enclave_destroy(caller);
	return err;
}

static void relay_open(struct vm_area_struct *vma)
{
	struct port *port = vma->vm_private_data;

	atomic_inc(&port->mappings);
}

static void relay_close(struct vm_area_struct *vma)
{
	struct port *port = vma->vm_private_data;

	atomic_dec(&port->mappings);
}

/* The pages do not change while there is a mapping, so this needs no lock. */
static vm_fault_t relay_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct port *port = vma->vm_private_data;
	unsigned long end = min3(port->count, vmf->pgoff + FAULT_PAGES,
				 vma->vm_pgoff + vma_pages(vma));
	unsigned long address = vmf->address, index = vmf->pgoff;
	vm_fault_t result = VM_FAULT_SIGBUS;

	for (; index < end; index++, address += PAGE_SIZE) {
		result = vmf_insert_pfn(vma, address,
					PHYS_PFN(port->pages[index]));
		if (result != VM_FAULT_NOPAGE)
			break;
	}
	return result;
}

static const struct vm_operations_struct relay_operations = {
	.open = relay_open,
	.close = relay_close,
	.fault = relay_fault,
};

/* With these flags Linux never reaches the pages through the linear map. */
int port_mmap(struct port *port, struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_EXEC)
		return -EPERM;
	/* A signal can leave a call open, and its end replaces the pages. */
	if (port->calling)
		return -EBUSY;
	vm_flags_mod(vma, VM_PFNMAP | VM_IO | VM_DONTDUMP, VM_MAYEXEC);
	vma->vm_ops = &relay_operations;
	vma->vm_private_data = port;
	relay_open(vma);
	return 0;
}

struct port *port_open(void)
{
	struct port *port = kzalloc(sizeof(*port), GFP_KERNEL_ACCOUNT);
	struct page *list = pool_spare_page(__GFP_ACCOUNT);

	if (!port || !list) {
		kfree(port);
		if (list)
			__free_page(list);
		return NULL;
	}
	port->list = page_address(list);
	pool_join();
	return port;
}

void port_close(struct port *port)
{
	free_relay(port);
	pool_leave();
	free_page((unsigned long)port->list);
	kvfree(port->pages);
	kfree(port);
}

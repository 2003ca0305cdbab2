// SPDX-License-Identifier: GPL-2.0
/*
 * Whose turn it is. The monitor never waits: it says that an enclave is waiting,
 * and later names it in the answer to another's run. So each enclave's thread
 * sleeps until it is named. A needless turn is harmless, and a lost one is not.
 */
#include <linux/cleanup.h>
#include <linux/hashtable.h>
#include <linux/irqflags.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "driver.h"

static DEFINE_SPINLOCK(turns_lock);
static DEFINE_HASHTABLE(by_id, 10);

void turns_join(struct enclave *enclave)
{
	guard(spinlock)(&turns_lock);
	hash_add(by_id, &enclave->id_node, enclave->id);
}

void turns_leave(struct enclave *enclave)
{
	guard(spinlock)(&turns_lock);
	hash_del(&enclave->id_node);
}

/* Gives the hart on which its thread is inside the monitor, if any. */
static int rouse(struct enclave *enclave)
{
	smp_store_mb(enclave->named, true);
	wake_up(&enclave->sleeper);
	return READ_ONCE(enclave->hart);
}

static int rouse_id(unsigned long id)
{
	struct enclave *enclave;

	guard(spinlock)(&turns_lock);
	hash_for_each_possible(by_id, enclave, id_node, id)
		if (enclave->id == id)
			return rouse(enclave);
	return NO_HART;
}

static void interrupt_only(void *unused)
{
}

static void kick(int hart)
{
	if (hart != NO_HART)
		smp_call_function_single(hart, interrupt_only, NULL, false);
}

/* Its thread may be lending its hart to another enclave, until an interrupt. */
static void wake(unsigned long id)
{
	if (id)
		kick(rouse_id(id));
}

/* Ends its turn or its sleep, for a caller that has set @stopping. */
void turns_interrupt(struct enclave *enclave)
{
	wake_up(&enclave->sleeper);
	kick(READ_ONCE(enclave->hart));
}

static void wake_all(struct work_struct *unused)
{
	struct enclave *enclave;
	unsigned int bucket;

	guard(spinlock)(&turns_lock);
	hash_for_each(by_id, bucket, enclave, id_node)
		rouse(enclave);
}

static DECLARE_DELAYED_WORK(sweep, wake_all);

/*
 * The monitor does not say who waited for an enclave that has ended, so all must
 * look. One without a name is seldom called, and thousands may end together
 * while the rest wait, so those share one look a second.
 */
void turns_after_end(bool had_name)
{
	if (had_name)
		wake_all(NULL);
	else
		schedule_delayed_work(&sweep, HZ);
}

void turns_exit(void)
{
	cancel_delayed_work_sync(&sweep);
}

/* Unlike other calls, these two also answer in a2 and a3. */
static struct sbiret call_naming(unsigned long call, unsigned long id,
				 unsigned long argument, unsigned long named[2])
{
	register unsigned long a0 asm("a0") = id;
	register unsigned long a1 asm("a1") = argument;
	register unsigned long a2 asm("a2") = 0;
	register unsigned long a3 asm("a3") = 0;
	register unsigned long a6 asm("a6") = call;
	register unsigned long a7 asm("a7") = SBI_EXT_RINGFORT;

	asm volatile("ecall"
		     : "+r"(a0), "+r"(a1), "+r"(a2), "+r"(a3)
		     : "r"(a6), "r"(a7)
		     : "memory");
	named[0] = a2;
	named[1] = a3;
	return (struct sbiret){ .error = a0, .value = a1 };
}

/*
 * Interrupts are off from the look at the signals until the enclave runs, so
 * one that announces a signal stays pending, and preempts the enclave at once.
 */
static long enter(struct enclave *enclave, unsigned long call,
		  unsigned long argument, unsigned long named[2], u64 *stop)
{
	struct sbiret ret;

	guard(irq)();
	if (signal_pending(current))
		return -EINTR;
	WRITE_ONCE(enclave->hart, smp_processor_id());
	/* Either the monitor sees what a waker did, or rouse() sees these two. */
	smp_store_mb(enclave->named, false);
	ret = call_naming(call, enclave->id, argument, named);
	WRITE_ONCE(enclave->hart, NO_HART);
	*stop = ret.value;
	return -ret.error;
}

static bool may_go_on(struct enclave *enclave)
{
	return READ_ONCE(enclave->named) || READ_ONCE(enclave->stopping);
}

/*
 * Makes a Run or an Act. If that must wait, it sleeps until the enclave is
 * named, and leaves MONITOR_STOP_WAITING in @stop: the caller then tries again.
 */
long turns_take(struct enclave *enclave, unsigned long call,
		unsigned long argument, u64 *stop)
{
	unsigned long named[2] = {};
	long err = enter(enclave, call, argument, named, stop);

	wake(named[0]);
	wake(named[1]);
	/* It is running on the thread of its caller or its server. */
	if (err == -MONITOR_BUSY)
		*stop = MONITOR_STOP_WAITING;
	else if (err || *stop != MONITOR_STOP_WAITING)
		return err;

	pool_trim();
	if (wait_event_interruptible(enclave->sleeper, may_go_on(enclave)))
		return -EINTR;
	return 0;
}

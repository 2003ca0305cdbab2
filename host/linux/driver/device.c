// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/ringfort. An enclave belongs to an open file, so it ends with its
 * process however that ends. The file also pins the module, so by the time the
 * module can be unloaded every page is back.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cleanup.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "driver.h"

union argument {
	struct ringfort_create create;
	struct ringfort_add add;
	struct ringfort_finish finish;
	struct ringfort_freeze freeze;
	struct ringfort_fork fork;
	struct ringfort_share share;
	struct ringfort_run run;
	struct ringfort_report report;
	struct ringfort_figures figures;
	struct ringfort_name name;
	struct ringfort_find find;
	struct ringfort_relay relay;
	struct ringfort_exchange exchange;
};

/* The monitor reads parts of @arg, which a stack in vmalloc space would hide. */
struct session {
	struct enclave enclave;
	struct port *port;
	union argument arg;
};

static int device_open(struct inode *inode, struct file *file)
{
	struct session *session = kzalloc(sizeof(*session), GFP_KERNEL_ACCOUNT);

	if (!session)
		return -ENOMEM;
	mutex_init(&session->enclave.lock);
	init_waitqueue_head(&session->enclave.sleeper);
	session->enclave.hart = NO_HART;
	xa_init(&session->enclave.shared);
	file->private_data = session;
	return nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	struct session *session = file->private_data;
	unsigned long index;
	struct page *page;

	enclave_destroy(&session->enclave);
	if (session->port)
		port_close(session->port);
	xa_for_each(&session->enclave.shared, index, page)
		put_page(page);
	xa_destroy(&session->enclave.shared);
	kfree(session);
	return 0;
}

static const struct file_operations device_operations;

static long fork_from(struct enclave *enclave, int template_fd)
{
	struct file *file __free(fput) = fget(template_fd);
	struct session *template;

	if (!file)
		return -EBADF;
	if (file->f_op != &device_operations)
		return -EINVAL;
	template = file->private_data;
	return enclave_fork(enclave, file, &template->enclave);
}

static long dispatch_port(struct session *session, unsigned int cmd)
{
	struct port *port = session->port;
	union argument *arg = &session->arg;

	switch (cmd) {
	case RINGFORT_MAKE_RELAY:
		return port_make_relay(port, &arg->relay);
	case RINGFORT_GET_RELAY:
		arg->relay.count = port->count;
		return 0;
	case RINGFORT_EXCHANGE:
		return port_call(&session->enclave, port, &arg->exchange);
	default:
		return -ENOTTY;
	}
}

static long dispatch(struct session *session, unsigned int cmd)
{
	struct enclave *enclave = &session->enclave;
	union argument *arg = &session->arg;

	if (cmd == RINGFORT_FIGURES) {
		pool_figures(&arg->figures);
		return 0;
	}
	if (cmd == RINGFORT_FIND)
		return names_find(&arg->find);
	if (session->port)
		return dispatch_port(session, cmd);
	if (cmd == RINGFORT_OPEN_PORT) {
		if (enclave->id)
			return -EEXIST;
		WRITE_ONCE(session->port, port_open());
		return session->port ? 0 : -ENOMEM;
	}
	if (cmd == RINGFORT_CREATE)
		return enclave->id ? -EEXIST
				   : enclave_create(enclave, &arg->create);
	if (cmd == RINGFORT_FORK)
		return enclave->id ? -EEXIST
				   : fork_from(enclave, arg->fork.template_fd);
	if (!enclave->exists)
		return -ENOENT;

	switch (cmd) {
	case RINGFORT_ADD:
		return enclave_add(enclave, &arg->add);
	case RINGFORT_FINISH:
		return enclave_finish(enclave, &arg->finish);
	case RINGFORT_FREEZE:
		return enclave_freeze(enclave, &arg->freeze);
	case RINGFORT_SHARE:
		return enclave_share(enclave, &arg->share);
	case RINGFORT_RUN:
		return enclave_run(enclave, &arg->run);
	case RINGFORT_REPORT:
		return enclave_report(enclave, &arg->report);
	case RINGFORT_PUBLISH:
		return names_publish(enclave, &arg->name);
	default:
		return -ENOTTY;
	}
}

static long device_ioctl(struct file *file, unsigned int cmd,
			 unsigned long address)
{
	struct session *session = file->private_data;
	void __user *user = (void __user *)address;
	union argument *arg = &session->arg;
	size_t size = _IOC_SIZE(cmd);
	long ret;

	if (_IOC_TYPE(cmd) != RINGFORT_MAGIC || size > sizeof(*arg))
		return -ENOTTY;
	if (cmd == RINGFORT_STOP)
		return READ_ONCE(session->port)
			       ? -ENOTTY
			       : enclave_stop(&session->enclave);
	/* Waiting would be for ever, behind an enclave that spins. */
	if (!mutex_trylock(&session->enclave.lock))
		return -EBUSY;

	if (_IOC_DIR(cmd) & _IOC_WRITE && copy_from_user(arg, user, size))
		ret = -EFAULT;
	else
		ret = dispatch(session, cmd);
	if (!ret && _IOC_DIR(cmd) & _IOC_READ && copy_to_user(user, arg, size))
		ret = -EFAULT;

	mutex_unlock(&session->enclave.lock);
	return ret;
}

static vm_fault_t shared_fault(struct vm_fault *vmf)
{
	struct session *session = vmf->vma->vm_file->private_data;
	struct page *page =
		xa_load(&session->enclave.shared, shared_index(vmf->pgoff));

	if (!page)
		return VM_FAULT_SIGBUS;
	get_page(page);
	vmf->page = page;
	return 0;
}

static const struct vm_operations_struct shared_operations = {
	.fault = shared_fault,
};

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct session *session = file->private_data;
	int err;

	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	/* A child that kept the mapping would keep the enclave alive. */
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND);
	if (!READ_ONCE(session->port)) {
		vma->vm_ops = &shared_operations;
		return 0;
	}
	if (!mutex_trylock(&session->enclave.lock))
		return -EBUSY;
	err = port_mmap(session->port, vma);
	mutex_unlock(&session->enclave.lock);
	return err;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.mmap = device_mmap,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ringfort",
	.fops = &device_operations,
};

static int __init device_init(void)
{
	int err;

	if (monitor_query(RINGFORT_FIGURE_VERSION) != MONITOR_VERSION) {
		pr_err("the firmware is not version %d of Ringfort's monitor\n",
		       MONITOR_VERSION);
		return -ENODEV;
	}
	err = stock_init() ?: misc_register(&device);
	if (err)
		stock_exit();
	return err;
}
module_init(device_init);

static void __exit device_exit(void)
{
	misc_deregister(&device);
	turns_exit();
	stock_exit();
	WARN_ON(monitor_query(RINGFORT_FIGURE_SECURE_PAGES));
}
module_exit(device_exit);

MODULE_DESCRIPTION("Enclaves under Ringfort's monitor");
MODULE_LICENSE("GPL");

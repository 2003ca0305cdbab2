// SPDX-License-Identifier: GPL-2.0
/*
 * The names of servers, for the whole machine. A name proves nothing: a caller
 * asks the monitor what the enclave behind it runs.
 */
#include <linux/cleanup.h>
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/string.h>

#include "driver.h"

static DEFINE_MUTEX(names_lock);
static DEFINE_HASHTABLE(by_name, 8);

static bool is_sound(const struct ringfort_name *name)
{
	return name->length && name->length <= RINGFORT_NAME_ROOM;
}

static u32 key_of(const struct ringfort_name *name)
{
	return jhash(name->bytes, name->length, 0);
}

static struct enclave *holder_of(const struct ringfort_name *name)
{
	struct enclave *enclave;

	hash_for_each_possible(by_name, enclave, name_node, key_of(name))
		if (enclave->name.length == name->length &&
		    !memcmp(enclave->name.bytes, name->bytes, name->length))
			return enclave;
	return NULL;
}

long names_publish(struct enclave *enclave, const struct ringfort_name *name)
{
	guard(mutex)(&names_lock);
	if (!is_sound(name) || enclave->frozen || enclave->ended)
		return -EINVAL;
	if (enclave->name.length)
		return -EBUSY;
	if (holder_of(name))
		return -EEXIST;
	enclave->name = *name;
	hash_add(by_name, &enclave->name_node, key_of(name));
	return 0;
}

long names_find(struct ringfort_find *arg)
{
	struct enclave *holder;

	guard(mutex)(&names_lock);
	if (!is_sound(&arg->name))
		return -EINVAL;
	holder = holder_of(&arg->name);
	if (!holder)
		return -ENOENT;
	arg->id = holder->id;
	return 0;
}

/* Says whether it had one. */
bool names_withdraw(struct enclave *enclave)
{
	if (!enclave->name.length)
		return false;

	guard(mutex)(&names_lock);
	hash_del(&enclave->name_node);
	enclave->name.length = 0;
	return true;
}

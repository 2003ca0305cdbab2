/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The calls of /dev/ringfort. An open file holds at most one enclave, which is
 * destroyed when the file is closed and no longer mapped. A template stays
 * until its last copy has gone too. Or the file is a port, through which the
 * host calls servers, and which takes only the ioctls that name ports.
 *
 * An ioctl gives zero, or fails with an errno, or gives a positive number: the
 * monitor refused, and that is its error code, negated. A file takes one ioctl
 * at a time, and gives EBUSY to a second.
 *
 * RINGFORT_STOP is the exception. It destroys the enclave now, whatever that is
 * doing, and keeps the shared pages. It gives ENOENT if the enclave had already
 * ended, and EINVAL for a template.
 */
#ifndef RINGFORT_UAPI_H
#define RINGFORT_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define RINGFORT_NONCE_SIZE 32
#define RINGFORT_NAME_ROOM 64
#define RINGFORT_MESSAGE_WORDS 4

/* The most pages that go with one message. */
#define RINGFORT_RELAY_PAGES (1 << 18)

/* These are opaque here. Each is padded with zeros to its room. */
#define RINGFORT_HEADER_ROOM 256
#define RINGFORT_MANIFEST_ROOM 256
#define RINGFORT_REPORT_ROOM 512

/**
 * struct ringfort_create - makes the file's enclave
 * @limit: the most secure pages that it may hold, tables included
 */
struct ringfort_create {
	__u64 limit;
};

/**
 * struct ringfort_page - a page to load
 * @address: its place in the enclave
 * @source: the address of its 4,096 bytes
 * @perm: the bits of PROT_READ, PROT_WRITE and PROT_EXEC
 * @program: zero if it is the runtime's, and one if the program's
 */
struct ringfort_page {
	__u64 address;
	__u64 source;
	__u32 perm;
	__u32 program;
};

/**
 * struct ringfort_add - loads and measures pages, in order, until one fails
 * @pages: the address of an array of &struct ringfort_page
 * @count: its length
 */
struct ringfort_add {
	__u64 pages;
	__u64 count;
};

/**
 * struct ringfort_finish - ends the loading
 * @runtime_entry: where the enclave starts
 * @program_entry: where its program starts
 * @header: the runtime's signed header
 */
struct ringfort_finish {
	__u64 runtime_entry;
	__u64 program_entry;
	__u8 header[RINGFORT_HEADER_ROOM];
};

/**
 * struct ringfort_freeze - ends the loading, and makes the enclave a template
 * @finish: as for an enclave that is to run
 * @manifest: the signed word of the program's owner
 */
struct ringfort_freeze {
	struct ringfort_finish finish;
	__u8 manifest[RINGFORT_MANIFEST_ROOM];
};

/**
 * struct ringfort_fork - makes the file's enclave, as a copy that can run
 * @template_fd: the file of its template, which may be in use or be closed later
 *
 * EINVAL: that file holds no template.
 * ENOMEM: the machine cannot spare the memory, and nothing is left of the copy.
 */
struct ringfort_fork {
	__s32 template_fd;
};

/**
 * struct ringfort_share - gives the enclave new zeroed pages of the host's
 * @address: their place in the enclave, and their offset for mmap(MAP_SHARED)
 * @count: how many
 *
 * A failure keeps the pages before it.
 */
struct ringfort_share {
	__u64 address;
	__u64 count;
};

/**
 * struct ringfort_run - runs the enclave until it ends or has a request
 * @stop: receives the monitor's reason
 *
 * The thread sleeps while the enclave waits for a call or a reply. Until the
 * next stop the enclave may run on the threads of others, even after EINTR.
 *
 * EINTR: a signal came, and the enclave can be run again.
 * ECANCELED: RINGFORT_STOP is destroying it.
 * ENOMEM: it needed memory that the machine cannot spare, and was destroyed.
 */
struct ringfort_run {
	__u64 stop;
};

/**
 * struct ringfort_report - attests an enclave that is loaded and has not ended
 * @nonce: the verifier's
 * @report: receives the report
 */
struct ringfort_report {
	__u8 nonce[RINGFORT_NONCE_SIZE];
	__u8 report[RINGFORT_REPORT_ROOM];
};

/**
 * struct ringfort_figures - receives the state of the whole machine
 * @secure_bytes: memory that is donated to the monitor
 * @peak_secure_bytes: the most since the driver was loaded
 * @fixed_bytes: the monitor, its metadata and the table area
 * @enclaves: those that exist
 * @peak_enclaves: the most since the driver was loaded
 */
struct ringfort_figures {
	__u64 secure_bytes;
	__u64 peak_secure_bytes;
	__u64 fixed_bytes;
	__u64 enclaves;
	__u64 peak_enclaves;
};

/**
 * struct ringfort_name - names the enclave as a server, until it ends
 * @length: from 1 to RINGFORT_NAME_ROOM, or else EINVAL
 * @bytes: any
 *
 * EEXIST: another enclave has the name.
 * EBUSY: this one has a name already.
 */
struct ringfort_name {
	__u64 length;
	__u8 bytes[RINGFORT_NAME_ROOM];
};

/**
 * struct ringfort_find - finds a server, through any file
 * @name: its name, or else ENOENT
 * @id: receives the monitor's id for it
 */
struct ringfort_find {
	struct ringfort_name name;
	__u64 id;
};

/**
 * struct ringfort_relay - replaces a port's pages by zeroed ones, or counts them
 * @count: how many. mmap(MAP_SHARED) finds them from offset zero.
 *
 * EINVAL: they would be too many.
 * EBUSY: the old ones are mapped, or a call is open.
 * ENOMEM: the machine cannot spare them, and the port has none.
 */
struct ringfort_relay {
	__u64 count;
};

/**
 * struct ringfort_exchange - calls a server through a port, and waits
 * @server: its id
 * @words: the message, and then the reply
 *
 * The port's pages go with the call, and it then has those of the reply. After
 * a failure it has its own again, unless the server had received them.
 *
 * EBUSY: the pages are mapped.
 * EINTR: a signal came. The next exchange goes on waiting for this call's reply.
 */
struct ringfort_exchange {
	__u64 server;
	__u64 words[RINGFORT_MESSAGE_WORDS];
};

#define RINGFORT_MAGIC 0xB9

#define RINGFORT_CREATE _IOW(RINGFORT_MAGIC, 0, struct ringfort_create)
#define RINGFORT_ADD _IOW(RINGFORT_MAGIC, 1, struct ringfort_add)
#define RINGFORT_FINISH _IOW(RINGFORT_MAGIC, 2, struct ringfort_finish)
#define RINGFORT_SHARE _IOW(RINGFORT_MAGIC, 3, struct ringfort_share)
#define RINGFORT_RUN _IOR(RINGFORT_MAGIC, 4, struct ringfort_run)
#define RINGFORT_REPORT _IOWR(RINGFORT_MAGIC, 5, struct ringfort_report)
#define RINGFORT_FIGURES _IOR(RINGFORT_MAGIC, 6, struct ringfort_figures)
#define RINGFORT_FREEZE _IOW(RINGFORT_MAGIC, 7, struct ringfort_freeze)
#define RINGFORT_FORK _IOW(RINGFORT_MAGIC, 8, struct ringfort_fork)
#define RINGFORT_STOP _IO(RINGFORT_MAGIC, 9)
#define RINGFORT_PUBLISH _IOW(RINGFORT_MAGIC, 10, struct ringfort_name)
#define RINGFORT_FIND _IOWR(RINGFORT_MAGIC, 11, struct ringfort_find)
#define RINGFORT_OPEN_PORT _IO(RINGFORT_MAGIC, 12)
#define RINGFORT_MAKE_RELAY _IOW(RINGFORT_MAGIC, 13, struct ringfort_relay)
#define RINGFORT_GET_RELAY _IOR(RINGFORT_MAGIC, 14, struct ringfort_relay)
#define RINGFORT_EXCHANGE _IOWR(RINGFORT_MAGIC, 15, struct ringfort_exchange)

#endif

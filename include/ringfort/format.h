/* The interface of a file-backed store: how the files that match its patterns are kept on disk.
 *
 * Ringfort supplies the descriptors, the streams, the mappings and their cache, and keeps a second
 * writer out. A format only reads and writes one file's bytes. It gets one call at a time, never a
 * store pointer, and its own code is not instrumented. */
#ifndef RINGFORT_FORMAT_H
#define RINGFORT_FORMAT_H

#include <ringfort/store.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RINGFORT_FORMAT_VERSION 1

/* Valid during `open`. `host` and `settings` stay valid for ever. */
struct ringfort_opening {
    const struct ringfort_host *host;
    const char *settings; /* The store's `settings` in the config file, or "". */
    const char *path;     /* Absolute. */
    int descriptor;       /* Of the file as it is on disk, until `close`. Do not close it. */
    bool writable;        /* If so, the file may be new and empty. If not, nothing changes it. */
};

/* The format of a store called NAME is the constant `ringfort_format_NAME` of this type. It has
 * every member. Those that return `int` give 0, or a value of `errno` for the program. */
struct ringfort_format {
    uint32_t version; /* RINGFORT_FORMAT_VERSION */

    /* Sets `*file` for the other members. A process has each file open once at most. */
    int (*open)(const struct ringfort_opening *opening, void **file);
    /* The size that the program sees. */
    uint64_t (*size)(void *file);
    /* The bytes are all below the size. */
    int (*read)(void *file, uint64_t offset, void *to, size_t size);
    /* Raises the size if need be. A gap reads as zeros. */
    int (*write)(void *file, uint64_t offset, const void *from, size_t size);
    int (*resize)(void *file, uint64_t size);
    /* Makes every change last. It is called for `fsync`, at exit, and before a writer's `close`. */
    int (*sync)(void *file);
    /* Frees `file`. It must write nothing, since a forked child calls it for its parent's files. */
    void (*close)(void *file);
};

#ifdef __cplusplus
}
#endif

#endif

/* What a program without a C library, such as an SDK enclave, gives to Ringfort's runtime.
 *
 * The program defines every hook, and memcpy, memmove, memset, memcmp, bcmp and strlen. They are
 * called from inside the runtime, by many threads at once, and never with a store pointer. Compile
 * them with an ordinary compiler, so that they are not instrumented. Each thread needs about 400
 * KiB of thread-local storage, which starts as zeros. */
#ifndef RINGFORT_FREESTANDING_H
#define RINGFORT_FREESTANDING_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zeros in trusted memory, aligned to 4096, or null. `size` is a multiple of 4096. */
void *ringfort_hook_trusted_alloc(size_t size);
/* Takes back all that one call of the above gave. */
void ringfort_hook_trusted_free(void *memory, size_t size);

/* Backing memory, aligned to 4096, or null if there is no more. `size` is a multiple of 4096. It is
 * never given back.
 *
 * An enclave gets it by an OCALL, so the address is the host's word. The hook must check that the
 * whole range is outside the enclave, and return null if it is not. Otherwise the host could have a
 * store write ciphertext over the enclave's own memory. */
void *ringfort_hook_untrusted_alloc(size_t size);

/* Fills the bytes from a source that the host can neither see nor choose. Returns 0 on success. */
int ringfort_hook_random(void *bytes, size_t size);

/* Ends the program, or the whole enclave. `line` is a message of `length` bytes that ends in a line
 * break, not in a null. */
void ringfort_hook_stop(const char *line, size_t length) __attribute__((noreturn));

/* The plain heap, for the allocations that go to no store. `align` is a power of two of at least
 * 16. Otherwise these are as their namesakes. */
void *ringfort_hook_malloc(size_t size, size_t align);
void *ringfort_hook_realloc(void *block, size_t size);
void ringfort_hook_free(void *block);

/* The runtime defines these two. */

/* Gives back the calling thread's pins, its reserve in each cache and its memory. Call it before
 * the thread's storage is cleared or abandoned: in an enclave, at the end of each outermost ECALL.
 * The thread may use the stores again afterwards. While it has an annotated local variable or an
 * open annotation, it keeps its reserve. */
void ringfort_thread_release(void);

/* Flushes and closes the stores that ask for it, as `exit` does in a hosted program. */
void ringfort_finish(void);

#ifdef __cplusplus
}
#endif

#endif

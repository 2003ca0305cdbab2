/* Puts a program's data in Ringfort's stores. Under another compiler than ringfort-cc or
 * ringfort-c++, the annotations compile to nothing. */
#ifndef RINGFORT_H
#define RINGFORT_H

#include <stddef.h>

/* Every compiler that matters has these in C89 and C++98 too. */
#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"
#pragma GCC diagnostic ignored "-Wvariadic-macros"
#endif

/* Writes the key of the file at this absolute path, and returns its length: 16 or 32, or 0 for
 * none. It is called whenever the file is opened or measured, by any thread. */
typedef size_t ringfort_key_fn(const char *path, unsigned char key[32], void *context);

#ifdef __RINGFORT__

#ifdef __cplusplus
extern "C" {
#endif

/* The pointers that these functions take may point into a store. */

/* A statistic of a store, such as "misses", or -1 if the program has no such store or counter. */
long long ringfort_stat(const char *store, const char *counter);

/* Writes all statistics as JSON, as snprintf would: at most `size` bytes, the null included.
 * Returns the length of the whole text. */
size_t ringfort_stats_json(char *buffer, size_t size);

/* The name of the store that `address` points into, or null for plain memory. */
const char *ringfort_store_of(const void *address);

/* Writes the changed pages among these bytes from a store's cache to the storage beneath. */
void ringfort_flush(const void *address, size_t size);

/* Opens the stores, if that has not been done. Only a program that runs no constructors needs it.
 */
void ringfort_start(void);

/* From now on, `callback` gives the key of each encrypted file, in place of the option `key_file`.
 * Null goes back to that option. */
void ringfort_file_keys(ringfort_key_fn *callback, void *context);

/* Syncs an open encrypted file, and gives the root that names its present contents. Returns 0, or
 * -1 and sets errno: to EINVAL if the file is not encrypted. */
int ringfort_file_root(int descriptor, unsigned char root[32]);

/* From now on, opening `path` stops the program unless the file has this root, or one that this
 * process has since given it. Returns as ringfort_file_root does. */
int ringfort_file_pin(const char *path, const unsigned char root[32]);

#ifdef __cplusplus
}
#endif

/* The variable lives in a store:  static char table[4096] RINGFORT_STORE(paged);
 * `nocommon` makes clang warn of an annotation on a type, which would do nothing. */
#define RINGFORT_STORE(store) __attribute__((nocommon, annotate("ringfort:" RINGFORT_TEXT_(store))))

/* What the thread allocates on the heap while it evaluates the expression lives in a store:
 *     char *slab = RINGFORT_IN(paged, malloc(size)); */
#define RINGFORT_IN(store, ...) RINGFORT_IN_(RINGFORT_TEXT_(store), __COUNTER__, __VA_ARGS__)

/* The rest of this branch is not for programs to use. */

#define RINGFORT_TEXT_(name) #name

/* The pass replaces both calls. `id` pairs them. */
#ifdef __cplusplus
extern "C" {
#endif
__attribute__((nomerge, nothrow)) size_t ringfort_open_(const char *store, int id, const char *file,
                                                        int line);
__attribute__((nomerge, nothrow)) void ringfort_close_(size_t mark, int id);
#ifdef __cplusplus
}
#endif

#ifdef __cplusplus

extern "C++" {
namespace ringfort_ {

template <int Id> struct scope {
    size_t mark;
    mutable bool open;

    __attribute__((always_inline)) explicit scope(size_t first) : mark(first), open(true) {}
    __attribute__((always_inline)) ~scope() {
        close();
    }
    __attribute__((always_inline)) void close() const {
        if (open) {
            ringfort_close_(mark, Id);
        }
        open = false;
    }

    /* Closes as soon as the value is there, not at the end of the caller's statement. */
#if __cplusplus >= 201103L
    template <class T> __attribute__((always_inline)) T operator,(T &&value) const {
        close();
        return static_cast<T &&>(value);
    }
#else
    template <class T> __attribute__((always_inline)) T operator,(T value) const {
        close();
        return value;
    }
#endif
};

} // namespace ringfort_
}

#define RINGFORT_IN_(name, id, ...)                                                                \
    (::ringfort_::scope<id>(ringfort_open_(name, id, __FILE__, __LINE__)), (__VA_ARGS__))

#else

#define RINGFORT_IN_(name, id, ...) RINGFORT_BLOCK_(name, id, __VA_ARGS__)
#define RINGFORT_BLOCK_(name, id, ...)                                                             \
    __extension__({                                                                                \
        size_t ringfort_mark_##id = ringfort_open_(name, id, __FILE__, __LINE__);                  \
        __auto_type ringfort_value_##id = (__VA_ARGS__);                                           \
        ringfort_close_(ringfort_mark_##id, id);                                                   \
        ringfort_value_##id;                                                                       \
    })

#endif

#else

#define RINGFORT_STORE(store)
#define RINGFORT_IN(store, ...) (__VA_ARGS__)

/* The functions answer as in a program without stores. */

#ifdef __GNUC__
#define RINGFORT_INLINE_ __attribute__((unused)) static __inline__
#else
#define RINGFORT_INLINE_ static inline
#endif

RINGFORT_INLINE_ long long ringfort_stat(const char *store, const char *counter) {
    (void)store;
    (void)counter;
    return -1;
}

RINGFORT_INLINE_ size_t ringfort_stats_json(char *buffer, size_t size) {
    static const char json[] = "{\"format\":1,\"stores\":{}}";
    size_t i;
    for (i = 0; i < size && i < sizeof json; i++) {
        buffer[i] = json[i + 1 < size ? i : sizeof json - 1];
    }
    return sizeof json - 1;
}

RINGFORT_INLINE_ const char *ringfort_store_of(const void *address) {
    (void)address;
    return NULL;
}

RINGFORT_INLINE_ void ringfort_flush(const void *address, size_t size) {
    (void)address;
    (void)size;
}

RINGFORT_INLINE_ void ringfort_start(void) {}

RINGFORT_INLINE_ void ringfort_file_keys(ringfort_key_fn *callback, void *context) {
    (void)callback;
    (void)context;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the real one writes it. */
RINGFORT_INLINE_ int ringfort_file_root(int descriptor, unsigned char root[32]) {
    (void)descriptor;
    (void)root;
    return -1;
}

RINGFORT_INLINE_ int ringfort_file_pin(const char *path, const unsigned char root[32]) {
    (void)path;
    (void)root;
    return -1;
}

#endif

#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif

#endif

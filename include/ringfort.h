/* Puts a program's data in Ringfort's stores. Under another compiler than ringfort-cc or
 * ringfort-c++, the annotations compile to nothing. */
#ifndef RINGFORT_H
#define RINGFORT_H

#include <stddef.h>

#ifdef __RINGFORT__

/* The variable lives in a store:  static char table[4096] RINGFORT_STORE(paged); */
#define RINGFORT_STORE(store) __attribute__((annotate("ringfort:" RINGFORT_TEXT_(store))))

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

#endif

#endif

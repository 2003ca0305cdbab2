// The default allocation functions, over `malloc` and `free`, which the pass places. Each form
// calls the one that the standard prescribes, so a program may replace any of them.
#include "stand_in.h"

#include <algorithm>
#include <cstdlib>
#include <malloc.h>
#include <new>

using std::align_val_t;
using std::nothrow_t;
using std::size_t;

namespace {

[[gnu::cold, gnu::noinline]] void makeRoom() {
    const std::new_handler handler = std::get_new_handler();
    if (handler == nullptr) {
        throw std::bad_alloc();
    }
    handler();
}

template <class Allocate> [[gnu::always_inline]] inline void *insist(Allocate allocate) {
    for (;;) {
        if (void *block = allocate()) {
            return block;
        }
        makeRoom();
    }
}

template <class Allocate> [[gnu::always_inline]] inline void *orNull(Allocate allocate) noexcept {
    try {
        return allocate();
    } catch (...) {
        return nullptr;
    }
}

} // namespace

// Inlined even at -O0, so that the analysis sees each `new` as an allocation of its own.
#define OPERATOR(symbol, result, name, ...)                                                        \
    [[gnu::always_inline]] STAND_IN(symbol, result, name, __VA_ARGS__)

OPERATOR("_Znwm", void *, newObject, size_t size) {
    return insist([=] { return std::malloc(std::max<size_t>(size, 1)); });
}
OPERATOR("_Znam", void *, newArray, size_t size) {
    return operator new(size);
}
OPERATOR("_ZnwmRKSt9nothrow_t", void *, newObject, size_t size, const nothrow_t &) {
    return orNull([=] { return operator new(size); });
}
OPERATOR("_ZnamRKSt9nothrow_t", void *, newArray, size_t size, const nothrow_t &) {
    return orNull([=] { return operator new[](size); });
}

OPERATOR("_ZnwmSt11align_val_t", void *, newObject, size_t size, align_val_t align) {
    return insist([=] { return memalign(static_cast<size_t>(align), std::max<size_t>(size, 1)); });
}
OPERATOR("_ZnamSt11align_val_t", void *, newArray, size_t size, align_val_t align) {
    return operator new(size, align);
}
OPERATOR("_ZnwmSt11align_val_tRKSt9nothrow_t", void *, newObject, size_t size, align_val_t align,
         const nothrow_t &) {
    return orNull([=] { return operator new(size, align); });
}
OPERATOR("_ZnamSt11align_val_tRKSt9nothrow_t", void *, newArray, size_t size, align_val_t align,
         const nothrow_t &) {
    return orNull([=] { return operator new[](size, align); });
}

OPERATOR("_ZdlPv", void, deleteObject, void *block) {
    std::free(block);
}
OPERATOR("_ZdlPvm", void, deleteObject, void *block, size_t) {
    operator delete(block);
}
OPERATOR("_ZdlPvRKSt9nothrow_t", void, deleteObject, void *block, const nothrow_t &) {
    operator delete(block);
}
OPERATOR("_ZdaPv", void, deleteArray, void *block) {
    operator delete(block);
}
OPERATOR("_ZdaPvm", void, deleteArray, void *block, size_t) {
    operator delete[](block);
}
OPERATOR("_ZdaPvRKSt9nothrow_t", void, deleteArray, void *block, const nothrow_t &) {
    operator delete[](block);
}

OPERATOR("_ZdlPvSt11align_val_t", void, deleteObject, void *block, align_val_t) {
    std::free(block);
}
OPERATOR("_ZdlPvmSt11align_val_t", void, deleteObject, void *block, size_t, align_val_t align) {
    operator delete(block, align);
}
OPERATOR("_ZdlPvSt11align_val_tRKSt9nothrow_t", void, deleteObject, void *block, align_val_t align,
         const nothrow_t &) {
    operator delete(block, align);
}
OPERATOR("_ZdaPvSt11align_val_t", void, deleteArray, void *block, align_val_t align) {
    operator delete(block, align);
}
OPERATOR("_ZdaPvmSt11align_val_t", void, deleteArray, void *block, size_t, align_val_t align) {
    operator delete[](block, align);
}
OPERATOR("_ZdaPvSt11align_val_tRKSt9nothrow_t", void, deleteArray, void *block, align_val_t align,
         const nothrow_t &) {
    operator delete[](block, align);
}

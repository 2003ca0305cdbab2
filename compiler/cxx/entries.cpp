// A program's own `operator new` serves libstdc++ too, which needs plain memory. The pass exports
// these entries in its place, so only calls from outside the instrumented code come through them.
#include "stand_in.h"

#include <new>
#include <string_view>

using std::align_val_t;
using std::nothrow_t;
using std::size_t;

// From the runtime.
size_t openPlainScope() noexcept __asm__("__ringfort_plain_scope");
void unwind(size_t mark) noexcept __asm__("__ringfort_unwind");
[[noreturn]] void stop(const char *message, size_t length) noexcept __asm__("__ringfort_stop");

namespace {

class PlainScope {
  public:
    PlainScope() = default;
    PlainScope(const PlainScope &) = delete;
    PlainScope &operator=(const PlainScope &) = delete;
    ~PlainScope() {
        unwind(mark);
    }

  private:
    size_t mark = openPlainScope();
};

/// An allocator that carves up blocks may still have one from a store.
void *checked(void *block) {
    constexpr std::string_view message =
        "the program's `operator new` gives memory in a store to code that is not instrumented";
    if (ringfort::inStore(block)) {
        stop(message.data(), message.size());
    }
    return block;
}

} // namespace

#define ENTRY(symbol, name, parameters, call)                                                      \
    [[gnu::used]] static void *name parameters __asm__("ringfort.entry." symbol);                  \
    static void *name parameters {                                                                 \
        const PlainScope scope;                                                                    \
        return checked(call);                                                                      \
    }

ENTRY("_Znwm", newObject, (size_t size), operator new(size))
ENTRY("_Znam", newArray, (size_t size), operator new[](size))
ENTRY("_ZnwmRKSt9nothrow_t", newObject,
      (size_t size, const nothrow_t &tag), operator new(size, tag))
ENTRY("_ZnamRKSt9nothrow_t", newArray,
      (size_t size, const nothrow_t &tag), operator new[](size, tag))
ENTRY("_ZnwmSt11align_val_t", newObject,
      (size_t size, align_val_t align), operator new(size, align))
ENTRY("_ZnamSt11align_val_t", newArray,
      (size_t size, align_val_t align), operator new[](size, align))
ENTRY("_ZnwmSt11align_val_tRKSt9nothrow_t", newObject,
      (size_t size, align_val_t align, const nothrow_t &tag), operator new(size, align, tag))
ENTRY("_ZnamSt11align_val_tRKSt9nothrow_t", newArray,
      (size_t size, align_val_t align, const nothrow_t &tag), operator new[](size, align, tag))

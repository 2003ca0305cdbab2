// Stand-ins do the work of functions of libstdc++, but are instrumented with the program. If the
// program has a store, the pass gives each stand-in the calls of its function. Only the stand-in's
// own body still reaches the library's. Otherwise the pass drops them all.
#pragma once

#include <cstdint>

/// Begins the definition of the stand-in for the mangled name `symbol`. A member function's first
/// parameter is its object.
#define STAND_IN(symbol, result, name, ...)                                                        \
    [[gnu::used]] static result name(__VA_ARGS__) __asm__("ringfort.for." symbol);                 \
    static result name(__VA_ARGS__)

namespace ringfort {

inline bool inStore(const void *pointer) {
    return reinterpret_cast<std::intptr_t>(pointer) < 0;
}

} // namespace ringfort

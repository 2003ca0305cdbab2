#pragma once

#include <ringfort.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

inline void check(bool holds, const char *condition, int line) {
    if (!holds) {
        std::fprintf(stderr, "line %d: %s\n", line, condition);
        std::abort();
    }
}

/// Under plain clang there are no stores, and so nothing to check.
#ifdef __RINGFORT__
#define CHECK_STORED(address) CHECK(ringfort_store_of(address) != nullptr)
#else
#define CHECK_STORED(address) CHECK(ringfort_store_of(address) == nullptr)
#endif
#define CHECK_PLAIN(address) CHECK(ringfort_store_of(address) == nullptr)

/// The same numbers on every run.
inline unsigned below(unsigned limit) {
    static unsigned long long state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return static_cast<unsigned>(state >> 33) % limit;
}

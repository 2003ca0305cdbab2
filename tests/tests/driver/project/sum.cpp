#include "numbers.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>

int main() {
    long *volatile list = numbers(1000);
    long sum = 0;
    for (long i = 0; i < 1000; i++) {
        sum += list[i];
    }
    const bool tagged = reinterpret_cast<std::intptr_t>(list) < 0;
    std::printf("%ld in %s\n", sum, tagged ? "a store" : "plain memory");
    std::free(list);
}

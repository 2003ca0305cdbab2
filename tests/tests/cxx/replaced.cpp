// Operators that put a header on each block, so a block that another operator frees is noticed.
#include "common.h"

#include <memory>
#include <new>
#include <sstream>
#include <string>

constexpr std::size_t header = 16;
static long live = 0;

void *operator new(std::size_t size) {
    char *block = static_cast<char *>(std::malloc(header + size));
    CHECK(block != nullptr);
    *block = 'h';
    ++live;
    return block + header;
}

void operator delete(void *object) noexcept {
    if (object != nullptr) {
        char *block = static_cast<char *>(object) - header;
        CHECK(*block == 'h');
        --live;
        std::free(block);
    }
}

int main() {
    const long before = live;
    {
        const std::unique_ptr<int[]> numbers(new (std::nothrow) int[9]);
        CHECK_STORED(numbers.get());
        std::stringstream stream;
        stream << std::string(5000, 'x');
        std::string word;
        stream >> word;
        CHECK_STORED(word.data());
        std::printf("%zu %ld\n", word.size(), live - before);
    }
    CHECK(live == before);
}

// Containers, strings and an exception, which all pass through the C++ library.
#include <iostream>
#include <map>
#include <ringfort.h>
#include <stdexcept>
#include <string>

int main() {
    std::map<std::string, long> counts;
    for (int i = 0; i < 1000; ++i) {
        counts["a key too long to be held in place " + std::to_string(i % 7)] += i;
    }
    try {
        throw std::runtime_error(counts.rbegin()->first);
    } catch (const std::exception &error) {
        std::cout << error.what() << ' ' << counts.rbegin()->second << ' '
                  << ringfort_store_of(&*counts.begin()) << '\n';
    }
}

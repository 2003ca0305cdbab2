#include "common.h"

#include <map>
#include <memory>
#include <string>

using Table = std::map<int, std::string>;

int main() {
    const std::unique_ptr<Table> table(RINGFORT_IN(paged, new Table{{1, std::string(40, 'a')}}));
    CHECK_STORED(table.get());
    CHECK_STORED(table->at(1).data());

    table->emplace(2, std::string(40, 'b'));
    CHECK_PLAIN(table->at(2).data());
    for (const auto &entry : *table) {
        std::puts(entry.second.c_str());
    }
}

#include "common.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

template <class Iterator> static void print(const char *name, Iterator at, const Iterator &end) {
    unsigned long digest = 0;
    for (; at != end; ++at) {
        digest = digest * 31 + *at;
    }
    std::printf("%s %lu\n", name, digest);
}

/// The number of black nodes on each path down, after checking the rules of the tree.
static int blackHeight(const std::_Rb_tree_node_base *node, const std::_Rb_tree_node_base *parent) {
    if (node == nullptr) {
        return 0;
    }
    const bool isBlack = node->_M_color == std::_S_black;
    CHECK(node->_M_parent == parent && (isBlack || parent->_M_color == std::_S_black));
    const int height = blackHeight(node->_M_left, node);
    CHECK(height == blackHeight(node->_M_right, node));
    return height + (isBlack ? 1 : 0);
}

/// Small limits keep emptying the tree, and large ones make it deep.
static void churn(unsigned limit) {
    const auto set = std::make_shared<std::set<unsigned>>();
    CHECK_STORED(set.get());
    std::vector<bool> present(limit);
    for (int round = 0; round < 4000; ++round) {
        const unsigned key = below(limit);
        CHECK(present[key] ? set->erase(key) == 1 : set->insert(key).second);
        present[key].flip();
        const std::_Rb_tree_node_base *header = set->end()._M_node;
        blackHeight(header->_M_parent, header);
        CHECK(std::distance(set->begin(), set->end()) == static_cast<long>(set->size()));
        CHECK(std::distance(set->rbegin(), set->rend()) == static_cast<long>(set->size()));
    }
    print("set", set->begin(), set->end());
    print("backwards", set->rbegin(), set->rend());
}

static void lists() {
    std::vector<std::list<unsigned>> lists(3);
    for (int i = 0; i < 500; ++i) {
        lists[below(2)].push_back(below(100));
    }
    CHECK_STORED(&lists[0].front());
    lists[0].sort();
    lists[0].unique();
    lists[1].reverse();
    lists[1].splice(std::next(lists[1].begin()), lists[0], std::next(lists[0].begin(), 9),
                    lists[0].end());
    lists[0].swap(lists[1]);
    lists[1].swap(lists[2]);
    for (const auto &list : lists) {
        print("list", list.begin(), list.end());
        print("backwards", list.rbegin(), list.rend());
    }
}

static void tables() {
    const auto counts = std::make_shared<std::unordered_map<std::string, unsigned>>();
    for (int i = 0; i < 20000; ++i) {
        ++(*counts)["a key too long to be inside its string " + std::to_string(below(9000))];
    }
    CHECK_STORED(counts->begin()->first.data());
    const std::map<std::string, unsigned> sorted(counts->begin(), counts->end());
    CHECK_STORED(&*sorted.begin());
    std::printf("%zu %s %s %u\n", counts->bucket_count(), counts->begin()->first.c_str(),
                sorted.rbegin()->first.c_str(), sorted.rbegin()->second);
}

static void sequences() {
    std::deque<unsigned> queue;
    for (int i = 0; i < 100000; ++i) {
        queue.push_front(below(1000000));
    }
    std::vector<unsigned> numbers(queue.begin(), queue.end());
    CHECK_STORED(&queue.back());
    CHECK_STORED(numbers.data());
    std::sort(numbers.begin(), numbers.end());
    const std::function<void()> later = [numbers] {
        print("sorted", numbers.begin(), numbers.end());
    };
    later();
}

int main() {
    for (const unsigned limit : {2, 5, 300}) {
        churn(limit);
    }
    lists();
    tables();
    sequences();
}

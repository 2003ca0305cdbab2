// The ring of nodes under std::list. One of them is the list's own, and holds no element.
#include "stand_in.h"

#include <list>
#include <utility>

namespace {

using Node = std::__detail::_List_node_base;

void join(Node *first, Node *second) {
    first->_M_next = second;
    second->_M_prev = first;
}

/// Moves the nodes from `first` up to `end` to just before `place`.
void splice(Node *place, Node *first, Node *end) {
    if (place == end || first == end) {
        return;
    }
    Node *last = end->_M_prev;
    join(first->_M_prev, end);
    join(place->_M_prev, first);
    join(last, place);
}

} // namespace

STAND_IN("_ZNSt8__detail15_List_node_base7_M_hookEPS0_", void, hook, Node *node, Node *place) {
    join(place->_M_prev, node);
    join(node, place);
}

STAND_IN("_ZNSt8__detail15_List_node_base9_M_unhookEv", void, unhook, Node *node) {
    join(node->_M_prev, node->_M_next);
}

STAND_IN("_ZNSt8__detail15_List_node_base11_M_transferEPS0_S1_", void, transfer, Node *place,
         Node *first, Node *end) {
    splice(place, first, end);
}

STAND_IN("_ZNSt8__detail15_List_node_base10_M_reverseEv", void, reverse, Node *list) {
    Node *node = list;
    do {
        std::swap(node->_M_next, node->_M_prev);
        node = node->_M_prev;
    } while (node != list);
}

STAND_IN("_ZNSt8__detail15_List_node_base4swapERS0_S1_", void, swapLists, Node *one, Node *other) {
    Node spare{&spare, &spare};
    splice(&spare, one->_M_next, one);
    splice(one, other->_M_next, other);
    splice(other, spare._M_next, &spare);
}

// The red-black tree under std::map and std::set.
//
// The header node is the tree's end. Its parent is the root, whose parent it is in turn, and its
// children are the first node and the last. It is red, which tells it from the root.
#include "stand_in.h"

#include <map>
#include <utility>

namespace {

using Node = std::_Rb_tree_node_base;

enum Side : bool { Left, Right };

Side opposite(Side side) {
    return side == Left ? Right : Left;
}

Node *&child(Node *node, Side side) {
    // The analyser cannot know which children the rules of the tree promise.
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn)
    return side == Left ? node->_M_left : node->_M_right;
}

/// `node` may be null, if it is the parent's only missing child.
Side sideOf(const Node *node, const Node *parent) {
    return parent->_M_left == node ? Left : Right;
}

bool isRed(const Node *node) {
    return node != nullptr && node->_M_color == std::_S_red;
}

Node *outermost(Node *node, Side side) {
    while (child(node, side) != nullptr) {
        node = child(node, side);
    }
    return node;
}

/// The next node towards `side`. Beyond the first and the last is the header.
Node *neighbour(Node *node, Side side) {
    if (Node *below = child(node, side)) {
        return outermost(below, opposite(side));
    }
    Node *parent = node->_M_parent;
    while (child(parent, side) == node && parent->_M_parent != node) {
        node = std::exchange(parent, parent->_M_parent);
    }
    return parent;
}

Node *previous(Node *node) {
    const bool isHeader = isRed(node) && node->_M_parent->_M_parent == node;
    return isHeader ? node->_M_right : neighbour(node, Left);
}

/// Hangs `heir`, which may be null, where `node` hangs.
void replace(Node &header, Node *node, Node *heir) {
    Node *parent = node->_M_parent;
    (parent == &header ? header._M_parent : child(parent, sideOf(node, parent))) = heir;
    if (heir != nullptr) {
        heir->_M_parent = parent;
    }
}

void attach(Node *parent, Side side, Node *node) {
    child(parent, side) = node;
    if (node != nullptr) {
        node->_M_parent = parent;
    }
}

/// Moves `node` down towards `side`.
void rotate(Node &header, Node *node, Side side) {
    Node *riser = child(node, opposite(side));
    replace(header, node, riser);
    attach(node, opposite(side), child(riser, side));
    attach(riser, side, node);
}

/// Restores the rule that a red node has no red child, which only `node` may break.
void separateReds(Node &header, Node *node) {
    while (node != header._M_parent && isRed(node->_M_parent)) {
        Node *parent = node->_M_parent;
        Node *grandparent = parent->_M_parent;
        const Side side = sideOf(parent, grandparent);
        grandparent->_M_color = std::_S_red;
        if (Node *uncle = child(grandparent, opposite(side)); isRed(uncle)) {
            parent->_M_color = uncle->_M_color = std::_S_black;
            node = grandparent;
            continue;
        }
        if (sideOf(node, parent) != side) {
            rotate(header, parent, side);
            parent = node;
        }
        parent->_M_color = std::_S_black;
        rotate(header, grandparent, opposite(side));
        break;
    }
    header._M_parent->_M_color = std::_S_black;
}

/// Makes up for the black node that the paths through `node`, which may be null, have lost.
void restoreBlack(Node &header, Node *node, Node *parent) {
    while (parent != &header && !isRed(node)) {
        const Side near = sideOf(node, parent);
        const Side far = opposite(near);
        if (isRed(child(parent, far))) {
            std::swap(parent->_M_color, child(parent, far)->_M_color);
            rotate(header, parent, near);
        }
        Node *sibling = child(parent, far);
        if (!isRed(child(sibling, far))) {
            sibling->_M_color = std::_S_red;
            if (!isRed(child(sibling, near))) {
                node = std::exchange(parent, parent->_M_parent);
                continue;
            }
            rotate(header, sibling, far);
            sibling = sibling->_M_parent;
        }
        sibling->_M_color = std::exchange(parent->_M_color, std::_S_black);
        child(sibling, far)->_M_color = std::_S_black;
        rotate(header, parent, near);
        return;
    }
    if (node != nullptr) {
        node->_M_color = std::_S_black;
    }
}

} // namespace

STAND_IN("_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base", Node *, increment, Node *node) {
    return neighbour(node, Right);
}

STAND_IN("_ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base", Node *, incrementConst, Node *node) {
    return neighbour(node, Right);
}

STAND_IN("_ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base", Node *, decrement, Node *node) {
    return previous(node);
}

STAND_IN("_ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base", Node *, decrementConst, Node *node) {
    return previous(node);
}

STAND_IN("_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_", void, insert,
         bool onLeft, Node *node, Node *parent, Node &header) {
    *node = {std::_S_red, parent, nullptr, nullptr};
    if (parent == &header) {
        header._M_parent = header._M_left = header._M_right = node;
    } else {
        const Side side = onLeft ? Left : Right;
        child(parent, side) = node;
        if (child(&header, side) == parent) {
            child(&header, side) = node;
        }
    }
    separateReds(header, node);
}

STAND_IN("_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_", Node *, erase, Node *node,
         Node &header) {
    for (const Side side : {Left, Right}) {
        if (child(&header, side) == node) {
            child(&header, side) = neighbour(node, opposite(side));
        }
    }
    // A node with two children gives its place to its successor, which has at most one.
    const bool isFull = node->_M_left != nullptr && node->_M_right != nullptr;
    Node *leaver = isFull ? outermost(node->_M_right, Left) : node;
    Node *orphan = leaver->_M_left != nullptr ? leaver->_M_left : leaver->_M_right;
    Node *parent = leaver->_M_parent == node ? leaver : leaver->_M_parent;
    const bool losesBlack = !isRed(leaver);
    replace(header, leaver, orphan);
    if (isFull) {
        replace(header, node, leaver);
        attach(leaver, Left, node->_M_left);
        attach(leaver, Right, node->_M_right);
        leaver->_M_color = node->_M_color;
    }
    if (losesBlack) {
        restoreBlack(header, orphan, parent);
    }
    return node;
}

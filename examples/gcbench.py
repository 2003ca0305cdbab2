"""GCBench, after Ellis, Kovac and Boehm: builds and drops binary trees beside long-lived data.

Usage: gcbench.py [--original] [PERCENT], where PERCENT (1 to 100) shrinks the run.
With --original it has the sizes of their program: half the peak, and far more churn.
"""

from __future__ import annotations

import argparse
import math
import sys
from types import SimpleNamespace

QUICK = SimpleNamespace(
    stretch_depth=19,
    long_lived_depth=17,
    short_lived_depths=(8, 12, 16),
    short_lived_nodes=2**17,  # For each depth and direction.
    array_length=4_000_000,
)
ORIGINAL = SimpleNamespace(
    stretch_depth=18,
    long_lived_depth=16,
    short_lived_depths=(4, 6, 8, 10, 12, 14, 16),
    short_lived_nodes=2**20 - 2,
    array_length=500_000,
)


class Node:
    """A tree node with two words of payload."""

    def __init__(self, left: Node | None = None, right: Node | None = None) -> None:
        """Join two subtrees, or make a leaf."""
        self.left = left
        self.right = right
        self.i = 0
        self.j = 0


def tree_size(depth: int) -> int:
    """Return the number of nodes in a full tree."""
    return (2 << depth) - 1


def top_down(depth: int) -> Node:
    """Build a tree in which parents are older than their children."""
    node = Node()
    if depth > 0:
        node.left = top_down(depth - 1)
        node.right = top_down(depth - 1)
    return node


def bottom_up(depth: int) -> Node:
    """Build a tree in which children are older than their parents."""
    if depth == 0:
        return Node()
    return Node(bottom_up(depth - 1), bottom_up(depth - 1))


def count(node: Node | None) -> int:
    """Count the nodes of a tree by walking it."""
    return 0 if node is None else 1 + count(node.left) + count(node.right)


def churn(depth: int, nodes: int) -> int:
    """Build and drop about `nodes` nodes in each direction, and return the number of trees."""
    trees = nodes // tree_size(depth)
    for build in (top_down, bottom_up):
        for _ in range(trees):
            build(depth)
    return 2 * trees


def main() -> None:
    """Run the benchmark, and fail if the long-lived data did not survive it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "percent", nargs="?", type=int, choices=range(1, 101), default=100, metavar="PERCENT"
    )
    parser.add_argument("--original", action="store_true")
    arguments = parser.parse_args()
    sizes = ORIGINAL if arguments.original else QUICK
    share = arguments.percent / 100
    shallower = round(-math.log2(share))

    # Stretch the heap with one large tree that dies at once.
    bottom_up(sizes.stretch_depth - shallower)

    depth = sizes.long_lived_depth - shallower
    long_lived = top_down(depth)
    array = [0.0] * int(sizes.array_length * share)
    for i in range(1, len(array) // 2):
        array[i] = 1 / i

    nodes = sizes.short_lived_nodes >> shallower
    trees = sum(churn(max(short - shallower, 0), nodes) for short in sizes.short_lived_depths)

    if count(long_lived) != tree_size(depth) or array[1000] != 1 / 1000:
        sys.exit("gcbench: the long-lived data is damaged")
    print(f"gcbench: {trees} trees built and dropped, {tree_size(depth)} nodes kept")


if __name__ == "__main__":
    main()

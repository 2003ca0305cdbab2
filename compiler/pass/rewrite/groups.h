// Finds the accesses that can share a check.
//
// A *group* is the accesses near one base pointer that its first access dominates, with no call in
// between that could drop a translation. One check of their whole span serves them all. A *run* is
// a stretch of one block in which only one group is accessed, so that one branch can send all of it
// down the slow path.
#pragma once

#include "analysis/effects.h"

namespace ringfort {

struct Group {
    Value *base;
    /// The span, from the base.
    int64_t low;
    int64_t high;
    Places places;
    bool write;
    unsigned runs = 0;
    /// The block of its first access.
    BasicBlock *home;

    uint64_t size() const {
        return high - low;
    }
};

struct Member {
    Access access;
    int64_t offset;
};

struct Run {
    /// Null for an instruction that is checked alone: an atomic, a copy or a fill.
    Group *group;
    SmallVector<Member, 2> members;
    Instruction *first;
    Instruction *last;
    /// Whether the run makes its group's check.
    bool leads;
    /// Whether it can come round again without that check being made again.
    bool repeats;
    /// The groups whose translations may still be wanted afterwards, and which its slow path must
    /// therefore forget.
    SmallVector<Group *, 4> others;
};

struct Groups {
    std::deque<Group> groups;
    /// A group's first run comes before its others.
    std::deque<Run> runs;
};

Groups findGroups(Function &function, Program &program, const PointsTo &pointsTo,
                  const Effects &effects);

} // namespace ringfort

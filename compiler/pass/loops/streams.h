// Finds the accesses of a loop whose addresses are linear in its count of rounds.
#pragma once

#include "analysis/effects.h"

#include <llvm/Analysis/ScalarEvolution.h>

namespace ringfort {

/// An inner loop's share of an address: `step` bytes for each of its rounds.
struct InnerTerm {
    const Loop *loop;
    const SCEV *step;

    bool operator==(const InnerTerm &other) const {
        return loop == other.loop && step == other.step;
    }
};

/// Accesses that move together. In round `i` of the loop they are at `start + i * stride`, plus the
/// inner terms, plus each one's own offset. Every expression has the same value all through the
/// loop.
struct Stream {
    const SCEV *start;
    const SCEV *stride;
    SmallVector<InnerTerm, 2> inner;
    SmallVector<std::pair<Access, int64_t>, 4> members;
    bool write;
    Places places;
    /// One round touches at most the `length` bytes that begin `low` bytes from `start + i *
    /// stride`.
    const SCEV *low = nullptr;
    const SCEV *length = nullptr;
};

/// At most `most` streams of accesses that may be to a store, the deepest first. None if splitting
/// the loop would gain nothing. They are linear only if the predicate of `assumed` holds, which
/// says that no 32-bit index wraps round.
SmallVector<Stream> findStreams(const Loop &loop, unsigned most, const Program &program,
                                const PointsTo &pointsTo, const LoopInfo &loops,
                                PredicatedScalarEvolution &assumed);

} // namespace ringfort

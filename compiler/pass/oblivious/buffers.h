// Serves the streams of a split loop from buffers, where they turn out to be in an ORAM.
//
// A chunk's bytes are fetched before its rounds and committed after them. Its size depends on the
// loop's count and stride alone, never on where in a block it starts. A stream that cannot be
// buffered, or is in another direct store, leaves the loop to run one checked round at a time.
#pragma once

#include "loops/streams.h"
#include "runtime.h"

#include <llvm/Analysis/AliasAnalysis.h>

namespace ringfort {

/// What can be known beforehand of a stream that may be in a direct store.
struct Buffering {
    const SCEV *anchor = nullptr;
    /// Whether the loop would behave the same with a buffer, if no rival is in the same store.
    bool possible = false;
    /// The anchors of the other accesses that may touch its bytes, where one of the two writes.
    SmallVector<const SCEV *, 2> rivals;
    /// A chunk any larger might overlap another stream's.
    uint64_t mostBytes = UINT64_MAX;
    /// Each round writes all of `written` bytes, this far from its first, and no others.
    int64_t writtenFrom = 0;
    uint64_t written = 0;
};

/// The analyses of the function that a loop is in.
struct Surroundings {
    const Program &program;
    const PointsTo &pointsTo;
    const Effects &effects;
    ScalarEvolution &evolution;
    const DominatorTree &dominators;
    AAResults &aliases;
};

/// `isCounted` says that the loop leaves only at its latch, in a round that is known beforehand.
Buffering planBuffering(const Loop &loop, bool isCounted, const Stream &stream,
                        ArrayRef<Stream> all, const Surroundings &around);

/// Writes the code for one such stream. The calls come in the order of the methods.
class Buffer {
  public:
    /// Decides, before the loop, where the stream is.
    Buffer(Builder &builder, const Program &program, Runtime &runtime, const Stream &stream,
           const Buffering &plan, function_ref<Value *(const SCEV *)> expand);

    /// Whether the stream is in a direct store, and whether it is in none or can be buffered.
    Value *isDirect = nullptr;
    Value *isServed = nullptr;

    /// The bits of an address, or zeros if they are secret.
    Value *publicBits(Builder &builder, Value *bits) const;
    /// How many more rounds than one a chunk can have. `lastRound` is null if it is not known.
    Value *moreRounds(Builder &builder, Value *lastRound);
    /// Where `address` is for `more` rounds and one: in the buffer, or else in `window`.
    Value *fetch(Builder &builder, Value *address, Value *more, unsigned slot, Value *window);
    void commit(Builder &builder);

  private:
    /// The bytes that `more` rounds and one cover, if each covers `length`.
    Value *extent(Builder &builder, Value *more, Value *length) const;
    Value *isProgramsChoice(Builder &builder, Value *length) const;
    Value *mustAvoid(Builder &builder, Value *size, Value *length) const;

    Runtime &runtime;
    Buffering plan;
    bool reads = false;
    bool backward = false;
    /// The least alignment of its accesses.
    uint64_t alignment = UINT64_MAX;
    Value *block = nullptr;
    Value *chunk = nullptr;
    /// The size of the stride.
    Value *step = nullptr;
    Value *length = nullptr;
    Value *lastRound = nullptr;

    // The chunk that was fetched last.
    Value *address = nullptr;
    Value *more = nullptr;
    Value *place = nullptr;
};

} // namespace ringfort

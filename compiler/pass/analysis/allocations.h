// Finds the calls that allocate, and where each may put its block.
//
// The runtime decides that: by the `RINGFORT_IN` that is open, and else by the heap rules. So this
// works out which annotations can be open at each call. A function that only passes on a new block,
// such as `xmalloc`, counts as an allocator, so that its callers are told apart.
#pragma once

#include "program.h"

namespace ringfort {

class Allocations {
  public:
    explicit Allocations(const Program &program);

    /// For a call of an allocator or of a wrapper.
    Places places(const CallBase &call) const;
    bool isWrapper(const Function *function) const {
        return wrappers.contains(function);
    }
    /// Whether the call is written inside a `RINGFORT_IN`.
    bool isAnnotated(const CallBase &call) const {
        return open.contains(&call);
    }
    /// Whether unknown code may be called while these stores' annotations are open.
    Places openOutside() const {
        return outside;
    }
    /// Fails the link for each `RINGFORT_IN` around memory that does not come from the heap.
    void checkAnnotations() const;

  private:
    void inherit(const CallBase &call, Places stores);
    Places ownPlaces(const CallBase &call) const;
    std::optional<Places> wrapped(const Function &function) const;
    bool allocates(const CallBase &call) const;

    const Program &program;
    /// The annotations that a function has opened itself when it makes a call.
    DenseMap<const CallBase *, Places> open;
    /// Those that can be open when a function is entered.
    DenseMap<const Function *, Places> inherited;
    Places outside = 0;
    /// Where a wrapper's block goes if its caller has no annotation open.
    DenseMap<const Function *, Places> wrappers;
};

} // namespace ringfort

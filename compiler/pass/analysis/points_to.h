// What the rest of the pass asks of the pointer analysis. The answers only ever remove checks.
#pragma once

#include "program.h"

namespace ringfort {

class PointsTo {
  public:
    /// Analyses the whole program as it stands.
    explicit PointsTo(const Program &program);

    Places places(const Value *pointer) const {
        return factsOf(pointer).places;
    }
    bool mayBeInStore(const Value *pointer) const {
        return inStore(places(pointer));
    }
    /// Whether a store pointer may be found behind `pointer`, at any depth.
    bool mayLeadToStore(const Value *pointer) const {
        return factsOf(pointer).leadsToStore;
    }
    /// Whether an indirect call may leave the instrumented code.
    bool mayLeave(const CallBase &call) const {
        return leaving.count(&call) != 0;
    }
    /// Whether the policy may put the block of this call of an allocator in a store.
    bool isPlaced(const CallBase &call) const {
        return placed.count(&call) != 0;
    }
    /// Whether `pointer` can only be into blocks that stay plain because a library retains them.
    /// False if it has been through memory or a call, which hide where it came from.
    bool isKeptPlain(const Value *pointer) const;
    /// Says that a new value points where an old one does, but never into the stores `except`.
    void copyFacts(const Value *to, const Value *from, Places except = 0);
    /// Says that a new object in plain memory holds what an old one does.
    void copyContents(const Value *to, const Value *from);

    /// What the link should say of memory that a library retains.
    std::vector<std::string> keptPlain;
    std::vector<std::string> errors;

  private:
    struct Facts {
        Places places = 0;
        bool leadsToStore = false;
    };
    class Finder;

    Facts factsOf(const Value *pointer) const;

    /// Only for pointers that have to do with a store. The maps follow replaced values.
    ValueMap<const Value *, Facts> facts;
    ValueMap<const Value *, bool> leaving;
    ValueMap<const Value *, bool> placed;
    /// The calls of allocators that are left to the C library, whatever `facts` says of them.
    ValueMap<const Value *, bool> unplaced;
};

} // namespace ringfort

// What an instruction accesses, and what a call does to the translations of its thread.
#pragma once

#include "analysis/points_to.h"

namespace ringfort {

/// A read or write of a number of bytes that is known at link time.
struct Access {
    Use *pointer;
    uint64_t size;
    bool write;

    Instruction *instruction() const {
        return cast<Instruction>(pointer->getUser());
    }
};

/// For loads, stores, atomics, and copies and fills of a constant size.
SmallVector<Access, 2> accessesOf(Instruction &instruction);

enum class Effect : uint8_t {
    None,       ///< Every translation survives.
    Translates, ///< Only the held ones do.
    Anything,   ///< None does.
};

class Effects {
  public:
    Effects(const Program &program, const PointsTo &pointsTo);

    Effect of(const CallBase &call) const;

  private:
    Effect ofBody(Function &function) const;

    const Program &program;
    const PointsTo &pointsTo;
    /// A function that is not here may do anything.
    DenseMap<const Function *, Effect> functions;
};

} // namespace ringfort

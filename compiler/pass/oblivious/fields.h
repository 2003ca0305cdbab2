// Keeps together what the program wrote as one copy or one loop, which LLVM would take apart into
// words that each cost an access of an ORAM.
#pragma once

#include "analysis/points_to.h"
#include "runtime.h"

#include <llvm/Analysis/AliasAnalysis.h>

namespace ringfort {

/// Stops LLVM from unrolling the loops that may use an ORAM, until `allowUnrolling`.
void keepRolled(const LoopInfo &loops, const Program &program, const PointsTo &pointsTo);
void allowUnrolling(const LoopInfo &loops);

/// Serves neighbouring loads, or adjacent stores, from one copy if they turn out to be in an ORAM.
void mergeFields(Function &function, const Program &program, PointsTo &pointsTo,
                 AAResults &aliases);

} // namespace ringfort

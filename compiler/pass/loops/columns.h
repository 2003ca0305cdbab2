// Takes the checks out of a small inner loop that strides too far to be split, as down a column.
//
//     if (place = __ringfort_extent(all that the loop can touch)) {
//         a copy of the loop, through `place`;
//     } else {
//         the loop as it was, which is checked later and so fills the TLB;
//     }
//
// The store gives neighbouring pages neighbouring frames when it can, so a matrix is usually in one
// piece. Nothing holds those pages but the TLB, and so the copy must never call the runtime.
#pragma once

#include "analysis/effects.h"
#include "runtime.h"

namespace ringfort {

/// Returns whether it copied any loop.
bool copyColumnLoops(Function &function, Program &program, Runtime &runtime,
                     const PointsTo &pointsTo, FunctionAnalysisManager &analyses);

/// Comes after every check has been made. It turns off each copy that has gained a call.
void confirmExtents(Program &program, Runtime &runtime);

} // namespace ringfort

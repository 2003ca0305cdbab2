// Splits loops at the edges of granules, so that their inner parts have no checks and vectorise.
//
//     for (i = 0;;) {
//         n = the rounds until some stream leaves its granule, or the loop ends;
//         if (every stream's next round lies in one granule, and has a window) {
//             n rounds of a copy of the loop, through the windows;      i += n;
//         } else {
//             one round of the loop as it was, which is checked later;  i += 1;
//         }
//     }
//
// Plain memory has no edges, and so takes all its rounds at once. Outer loops go first: if a whole
// inner loop fits in a granule, as a short one does, then many of its runs share one window.
#pragma once

#include "analysis/effects.h"
#include "runtime.h"

namespace ringfort {

/// Returns whether it split any.
bool splitLoops(Function &function, Program &program, Runtime &runtime, PointsTo &pointsTo,
                const Effects &effects, FunctionAnalysisManager &analyses);

/// Vectorising a loop that still has checks would only multiply them, and so would most unrolling.
void keepCheckedLoopsScalar(const LoopInfo &loops, const PointsTo &pointsTo);

/// Turns the window markers into checks. It comes after the other checks have been made, since
/// those must forget their translations at a marker.
void lowerWindows(Program &program, Runtime &runtime);

} // namespace ringfort

// What each rewriting of loops starts with.
#pragma once

#include "llvm.h"

#include <llvm/Transforms/Utils/LCSSA.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

namespace ringfort {

/// Gives each loop a preheader, one latch, and a phi for each value that leaves it.
inline void normaliseLoops(Function &function, FunctionAnalysisManager &analyses) {
    FunctionPassManager passes;
    passes.addPass(LoopSimplifyPass());
    passes.addPass(LCSSAPass());
    passes.run(function, analyses);
}

/// It must be destroyed before any code that it wrote is erased.
inline SCEVExpander expanderFor(ScalarEvolution &evolution) {
#if LLVM_VERSION_MAJOR >= 22
    return SCEVExpander(evolution, "stream");
#else
    return SCEVExpander(evolution, evolution.getDataLayout(), "stream");
#endif
}

} // namespace ringfort

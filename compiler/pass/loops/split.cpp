#include "loops/split.h"

#include "loops/splitter.h"

namespace ringfort {

namespace {

/// Each level of a nest that is split doubles the code inside it.
constexpr unsigned deepestNest = 3;
constexpr size_t largestInnermost = 600;
constexpr size_t largestNest = 300;

unsigned nestDepth(const Loop &loop) {
    unsigned deepest = 0;
    for (const Loop *inner : loop) {
        deepest = std::max(deepest, nestDepth(*inner));
    }
    return deepest + 1;
}

bool canSplit(const Loop &loop, const Effects &effects) {
    const BasicBlock *latch = loop.getLoopLatch();
    if (!loop.isLoopSimplifyForm() || !loop.isSafeToClone() || nestDepth(loop) > deepestNest ||
        count(successors(latch), loop.getHeader()) != 1) {
        return false;
    }
    size_t size = 0;
    for (const BasicBlock *block : loop.blocks()) {
        size += block->size();
        for (const Instruction &instruction : *block) {
            const auto *call = dyn_cast<CallBase>(&instruction);
            if (call != nullptr &&
                (effects.of(*call) == Effect::Anything || isa<CallBrInst>(call))) {
                return false;
            }
        }
        if (block->hasAddressTaken()) {
            return false;
        }
    }
    return size <= (loop.isInnermost() ? largestInnermost : largestNest);
}

} // namespace

bool splitLoops(Function &function, Program &program, Runtime &runtime, PointsTo &pointsTo,
                const Effects &effects, FunctionAnalysisManager &analyses) {
    SmallVector<Candidate> pending;
    for (const Loop *loop : analyses.getResult<LoopAnalysis>(function)) {
        pending.push_back({loop->getHeader(), 0});
    }
    bool changed = false;
    // The loops of one turn do not overlap, so they can share one analysis of the function.
    while (!pending.empty()) {
        normaliseLoops(function, analyses);
        const LoopInfo &loops = analyses.getResult<LoopAnalysis>(function);
        ScalarEvolution &evolution = analyses.getResult<ScalarEvolutionAnalysis>(function);

        const Surroundings around{program,
                                  pointsTo,
                                  effects,
                                  evolution,
                                  analyses.getResult<DominatorTreeAnalysis>(function),
                                  analyses.getResult<AAManager>(function)};

        std::deque<Splitter> splitters;
        {
            SCEVExpander expander = expanderFor(evolution);
            const auto expandable = [&](const Stream &stream, const Loop &loop) {
                const auto safe = [&](const SCEV *value) {
                    return expander.isSafeToExpandAt(value,
                                                     loop.getLoopPreheader()->getTerminator());
                };
                return safe(stream.start) && safe(stream.stride) && safe(stream.length);
            };
            while (!pending.empty()) {
                const auto [header, slot] = pending.pop_back_val();
                Loop &loop = *loops.getLoopFor(header);
                SmallVector<Stream> streams;
                PredicatedScalarEvolution assumed(evolution, loop);
                if (canSplit(loop, effects)) {
                    streams = findStreams(loop, abi::held_slots - slot, program, pointsTo, loops,
                                          assumed);
                    erase_if(streams,
                             [&](const Stream &stream) { return !expandable(stream, loop); });
                }
                if (!streams.empty()) {
                    splitters.emplace_back(loop, std::move(streams), slot, assumed, expander,
                                           runtime, around);
                    continue;
                }
                for (const Loop *inner : loop) {
                    pending.push_back({inner->getHeader(), slot});
                }
            }
        }
        for (Splitter &splitter : splitters) {
            splitter.apply(pointsTo, pending);
        }
        program.statistics.loops += splitters.size();
        changed |= !splitters.empty();
        if (!splitters.empty()) {
            splitters.clear();
            analyses.invalidate(function, PreservedAnalyses::none());
        }
    }
    return changed;
}

} // namespace ringfort

#include "loops/columns.h"

#include "loops/prepare.h"
#include "markers.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace ringfort {

namespace {

constexpr size_t largestLoop = 40;
constexpr size_t mostColumns = 3;
/// The runtime looks at every granule of an extent, which pays only if the loop visits a fair share
/// of them, and is not over at once.
constexpr uint64_t widestStrideInGranules = 2;
constexpr uint64_t fewestRounds = 16;

struct Column {
    Access access;
    Value *first;
    Value *stride;
};

/// A loop of one block, in which every access that may be to a store is a column.
struct Walk {
    BasicBlock *preheader;
    BasicBlock *body;
    BasicBlock *exit;
    Value *lastRound;
    SmallVector<Column, mostColumns> columns;
};

std::optional<Walk> findWalk(const Loop &loop, const Program &program, const PointsTo &pointsTo,
                             ScalarEvolution &evolution, SCEVExpander &expander) {
    BasicBlock *body = loop.getHeader();
    const auto isCall = [](const Instruction &instruction) {
        return isa<CallBase>(instruction) &&
               (!isa<IntrinsicInst>(instruction) || instruction.mayReadOrWriteMemory());
    };
    if (loop.getNumBlocks() != 1 || !loop.isLoopSimplifyForm() || loop.getExitBlock() == nullptr ||
        body->size() > largestLoop || any_of(*body, isCall)) {
        return std::nullopt;
    }
    Instruction *before = loop.getLoopPreheader()->getTerminator();
    const auto isKnown = [&](const SCEV *value) {
        return !isa<SCEVCouldNotCompute>(value) && expander.isSafeToExpandAt(value, before) &&
               evolution.getTypeSizeInBits(value->getType()) <= 64;
    };
    SmallVector<std::pair<Access, const SCEVAddRecExpr *>, mostColumns> found;
    for (Instruction &instruction : *body) {
        for (const Access &access : accessesOf(instruction)) {
            const Places places = pointsTo.places(*access.pointer);
            if (!inStore(places)) {
                continue;
            }
            const auto *linear = dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(*access.pointer));
            if (linear == nullptr || linear->getLoop() != &loop || !linear->isAffine() ||
                !all_of(linear->operands(), isKnown) || !program.mayLookUp(places)) {
                return std::nullopt;
            }
            found.emplace_back(access, linear);
        }
    }
    const SCEV *count = evolution.getBackedgeTakenCount(&loop);
    if (found.empty() || found.size() > mostColumns || !isKnown(count)) {
        return std::nullopt;
    }
    const auto expand = [&](const SCEV *value) {
        return expander.expandCodeFor(value, value->getType(), before);
    };
    Walk walk{before->getParent(), body, loop.getExitBlock(), expand(count), {}};
    for (const auto &[access, linear] : found) {
        walk.columns.push_back({access, expand(linear->getStart()), expand(linear->getOperand(1))});
    }
    return walk;
}

void copyWalk(const Walk &walk, Runtime &runtime, uint64_t granule) {
    Function *function = walk.body->getParent();
    ValueToValueMapTy copies;
    BasicBlock *copy = CloneBasicBlock(walk.body, copies, ".column", function);
    copies[walk.body] = copy;
    remapInstructionsInBlocks({copy}, copies);
    for (PHINode &phi : walk.exit->phis()) {
        Value *original = phi.getIncomingValueForBlock(walk.body);
        Value *copied = copies.lookup(original);
        phi.addIncoming(copied != nullptr ? copied : original, copy);
    }

    // With both factors bounded, no extent wraps round. A negative stride counts as a huge one.
    Builder builder(walk.preheader->getTerminator());
    Value *last = builder.CreateFreeze(builder.CreateZExt(walk.lastRound, runtime.word));
    Value *suits = builder.CreateICmpULE(builder.CreateSub(last, runtime.number(fewestRounds)),
                                         runtime.number(UINT32_MAX));
    for (const Column &column : walk.columns) {
        Value *widest = runtime.number(granule * widestStrideInGranules);
        suits = builder.CreateAnd(builder.CreateICmpULE(column.stride, widest), suits);
    }
    auto *asking = BasicBlock::Create(function->getContext(), "column.extents", function, copy);
    builder.CreateCondBr(builder.CreateFreeze(suits), asking, walk.body, likely(builder));
    walk.preheader->getTerminator()->eraseFromParent();

    copy->replacePhiUsesWith(walk.preheader, asking);
    for (PHINode &phi : walk.body->phis()) {
        phi.addIncoming(phi.getIncomingValueForBlock(walk.preheader), asking);
    }
    PHINode *round = PHINode::Create(runtime.word, 2, "round", copy->begin());
    round->addIncoming(runtime.number(0), asking);
    round->addIncoming(Builder(copy->getTerminator()).CreateNUWAdd(round, runtime.number(1)), copy);

    builder.SetInsertPoint(asking);
    Value *present = builder.getTrue();
    for (const auto &[access, first, stride] : walk.columns) {
        Value *size =
            builder.CreateAdd(builder.CreateMul(last, stride), runtime.number(access.size));
        Value *place = runtime.call(builder, extentCall, runtime.pointer,
                                    {first, size, runtime.number(access.write ? 1 : 0)});
        present = builder.CreateAnd(builder.CreateIsNotNull(place), present);

        auto *copied = cast<Instruction>(copies[access.instruction()]);
        Builder at(copied);
        copied->setOperand(access.pointer->getOperandNo(),
                           at.CreateInBoundsPtrAdd(place, at.CreateNSWMul(round, stride)));
    }
    builder.CreateCondBr(present, copy, walk.body, likely(builder));
}

/// The instructions that use memory through an address made from `extent`.
SmallVector<const Instruction *> accessesThrough(const CallBase &extent) {
    SmallVector<const Instruction *> accesses;
    SmallSetVector<const Instruction *, 16> derived;
    derived.insert(&extent);
    for (size_t next = 0; next < derived.size(); ++next) {
        for (const User *user : derived[next]->users()) {
            const auto *instruction = cast<Instruction>(user);
            if (instruction->mayReadOrWriteMemory()) {
                accesses.push_back(instruction);
            } else if (!isa<CmpInst>(instruction)) {
                derived.insert(instruction);
            }
        }
    }
    return accesses;
}

/// Whether a call can come between `extent` and some access through it.
bool mayOutliveACall(const CallBase &extent) {
    SmallVector<const Instruction *> pending = accessesThrough(extent);
    DenseSet<const BasicBlock *> seen;
    while (!pending.empty()) {
        const Instruction *at = pending.pop_back_val();
        const BasicBlock *block = at->getParent();
        for (; at != nullptr && at != &extent; at = at->getPrevNode()) {
            if (isa<CallBase>(at) && !isa<IntrinsicInst>(at) && !calls(*at, extentCall)) {
                return true;
            }
        }
        if (at == nullptr && seen.insert(block).second) {
            for (const BasicBlock *before : predecessors(block)) {
                pending.push_back(before->getTerminator());
            }
        }
    }
    return false;
}

} // namespace

bool copyColumnLoops(Function &function, Program &program, Runtime &runtime,
                     const PointsTo &pointsTo, FunctionAnalysisManager &analyses) {
    normaliseLoops(function, analyses);
    ScalarEvolution &evolution = analyses.getResult<ScalarEvolutionAnalysis>(function);

    SmallVector<Walk> walks;
    {
        SCEVExpander expander = expanderFor(evolution);
        for (const Loop *loop : analyses.getResult<LoopAnalysis>(function).getLoopsInPreorder()) {
            if (auto walk = findWalk(*loop, program, pointsTo, evolution, expander)) {
                walks.push_back(std::move(*walk));
            }
        }
    }
    for (const Walk &walk : walks) {
        copyWalk(walk, runtime, program.granule());
    }
    if (!walks.empty()) {
        analyses.invalidate(function, PreservedAnalyses::none());
    }
    return !walks.empty();
}

void confirmExtents(Program &program, Runtime &runtime) {
    for (CallBase *extent : callsOf(program.module, extentCall)) {
        if (mayOutliveACall(*extent)) {
            extent->replaceAllUsesWith(runtime.null());
            extent->eraseFromParent();
        }
    }
}

} // namespace ringfort

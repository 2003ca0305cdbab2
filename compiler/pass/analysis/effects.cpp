#include "analysis/effects.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>

namespace ringfort {

SmallVector<Access, 2> accessesOf(Instruction &instruction) {
    const auto access = [&](unsigned operand, const Value *value, bool write) {
        const uint64_t size = instruction.getDataLayout().getTypeStoreSize(value->getType());
        return Access{&instruction.getOperandUse(operand), size, write};
    };
    if (isa<LoadInst>(instruction)) {
        return {access(0, &instruction, false)};
    }
    if (isa<StoreInst>(instruction)) {
        return {access(1, instruction.getOperand(0), true)};
    }
    if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
        return {access(0, instruction.getOperand(1), true)};
    }
    SmallVector<Access, 2> found;
    auto *bulk = dyn_cast<MemIntrinsic>(&instruction);
    if (const auto *size = bulk != nullptr ? dyn_cast<ConstantInt>(bulk->getLength()) : nullptr) {
        found.push_back({&bulk->getRawDestUse(), size->getZExtValue(), true});
        if (auto *copy = dyn_cast<MemTransferInst>(bulk)) {
            found.push_back({&copy->getRawSourceUse(), size->getZExtValue(), false});
        }
    }
    return found;
}

Effects::Effects(const Program &program, const PointsTo &pointsTo)
    : program(program), pointsTo(pointsTo) {
    CallGraph graph(program.module);
    for (auto group = scc_begin(&graph); !group.isAtEnd(); ++group) {
        Function *function = group->front()->getFunction();
        if (function != nullptr && !function->isDeclarationForLinker() && function->isDSOLocal()) {
            const Effect effect = ofBody(*function);
            functions[function] = effect;
        }
    }
}

Effect Effects::ofBody(Function &function) const {
    Effect effect = Effect::None;
    for (auto blocks = scc_begin(&function); !blocks.isAtEnd(); ++blocks) {
        // A loop over a store may be split, and then uses the slots for held translations.
        const Effect ofAccess = blocks.hasCycle() ? Effect::Anything : Effect::Translates;
        for (BasicBlock *block : *blocks) {
            for (Instruction &instruction : *block) {
                for (const Access &access : accessesOf(instruction)) {
                    if (pointsTo.mayBeInStore(*access.pointer)) {
                        effect = std::max(effect, ofAccess);
                    }
                }
                if (const auto *call = dyn_cast<CallBase>(&instruction)) {
                    effect = std::max(effect, of(*call));
                }
                if (effect == Effect::Anything || isa<LandingPadInst, VAArgInst>(instruction)) {
                    return Effect::Anything;
                }
            }
        }
    }
    return effect;
}

Effect Effects::of(const CallBase &call) const {
    const Function *callee = calleeOf(call);
    const auto passes = [&](const Use &argument) {
        return pointsTo.mayBeInStore(argument) || pointsTo.mayLeadToStore(argument);
    };
    const auto byValue = [&](const Use &argument) {
        return call.isByValArgument(argument.getOperandNo()) && pointsTo.mayBeInStore(argument);
    };
    if (const auto known = functions.find(callee); known != functions.end()) {
        return std::max(known->second,
                        any_of(call.args(), byValue) ? Effect::Translates : Effect::None);
    }
    const auto *intrinsic = dyn_cast<IntrinsicInst>(&call);
    if (intrinsic != nullptr &&
        (intrinsic->isAssumeLikeIntrinsic() || call.doesNotAccessMemory())) {
        return Effect::None;
    }
    // LLVM infers `willreturn` for the library functions that call nothing back.
    const Summary *summary = program.summary(callee);
    const bool leaf = intrinsic != nullptr || call.isInlineAsm() ||
                      (callee != nullptr && callee->isDeclaration() && callee->willReturn() &&
                       callee->doesNotThrow() &&
                       (summary != nullptr ? summary->calls.empty() && !summary->always
                                           : callee->onlyWritesMemory()));
    if (!leaf) {
        return Effect::Anything;
    }
    return pointsTo.isPlaced(call) || any_of(call.args(), passes) ? Effect::Translates
                                                                  : Effect::None;
}

} // namespace ringfort

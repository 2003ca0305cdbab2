#include "analysis/allocations.h"

#include "markers.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>

namespace ringfort {

namespace {

/// The calls that can run between an opening marker and its closing one.
SmallVector<const CallBase *> callsWithin(const CallBase &opening) {
    SmallVector<const CallBase *> found;
    SmallVector<const Instruction *> pending{opening.getNextNode()};
    SmallPtrSet<const BasicBlock *, 8> seen;
    while (!pending.empty()) {
        for (const Instruction *at = pending.pop_back_val(); at != nullptr;
             at = at->getNextNode()) {
            const auto *call = dyn_cast<CallBase>(at);
            if (calls(*at, closeMarker) && call->getArgOperand(1) == opening.getArgOperand(1)) {
                break;
            }
            if (call != nullptr && !isOurs(*call) && !isa<IntrinsicInst>(call)) {
                found.push_back(call);
            }
            for (unsigned i = 0; at->isTerminator() && i < at->getNumSuccessors(); ++i) {
                if (seen.insert(at->getSuccessor(i)).second) {
                    pending.push_back(&at->getSuccessor(i)->front());
                }
            }
        }
    }
    return found;
}

std::optional<uint64_t> constantSize(const CallBase &call, const Summary &summary) {
    std::optional<uint64_t> size;
    for (const uint64_t index : summary.size.value_or(std::vector<uint64_t>())) {
        const auto *factor =
            index < call.arg_size() ? dyn_cast<ConstantInt>(call.getArgOperand(index)) : nullptr;
        if (factor == nullptr) {
            return std::nullopt;
        }
        size = SaturatingMultiply(size.value_or(1), factor->getLimitedValue());
    }
    return size;
}

/// Whether the function gives back a new block and nothing else, unlike `realloc`.
bool returnsOnlyNew(const Summary &summary) {
    const auto toResult = [](const std::vector<Term> &flow) {
        return flow[0].kind == Term::Result && flow[0].depth == 0;
    };
    const auto fromNew = [](const std::vector<Term> &flow) { return flow[1].kind == Term::New; };
    const auto results = make_filter_range(summary.flows, toResult);
    return !results.empty() && all_of(results, fromNew);
}

/// Whether a function's own `block` can be reached afterwards only through its result.
bool isOnlyReturned(const Value &block, const Program &program) {
    SmallVector<const Value *> pending{&block};
    SmallPtrSet<const Value *, 8> seen{&block};
    while (!pending.empty()) {
        for (const Use &use : pending.pop_back_val()->uses()) {
            const User *user = use.getUser();
            if (isa<GetElementPtrInst, PHINode, SelectInst>(user)) {
                if (seen.insert(user).second) {
                    pending.push_back(user);
                }
            } else if (const auto *call = dyn_cast<CallBase>(user)) {
                const Summary *summary = program.summary(calleeOf(*call));
                if (!isa<MemIntrinsic>(call) &&
                    (summary == nullptr || !summary->flows.empty() || !summary->calls.empty())) {
                    return false;
                }
            } else if (!isa<ReturnInst, ICmpInst, LoadInst>(user) &&
                       !(isa<StoreInst>(user) &&
                         use.getOperandNo() == StoreInst::getPointerOperandIndex())) {
                return false;
            }
        }
    }
    return true;
}

} // namespace

Allocations::Allocations(const Program &program) : program(program) {
    for (const CallBase *opening : callsOf(program.module, openMarker)) {
        const Places store = Places{1} << constantArgument(*opening, 0);
        for (const CallBase *call : callsWithin(*opening)) {
            open[call] |= store;
            inherit(*call, store);
        }
    }
    // Callees come first, so a wrapper of a wrapper is found.
    CallGraph graph(program.module);
    for (auto group = scc_begin(&graph); !group.isAtEnd(); ++group) {
        const Function *function = group->front()->getFunction();
        if (function != nullptr && !group.hasCycle()) {
            if (const std::optional<Places> places = wrapped(*function)) {
                wrappers[function] = *places;
            }
        }
    }
}

void Allocations::inherit(const CallBase &first, Places stores) {
    SmallVector<const CallBase *> pending{&first};
    const auto enter = [&](const Function &function) {
        Places &known = inherited[&function];
        if ((stores & ~std::exchange(known, known | stores)) != 0) {
            for (const Instruction &instruction : instructions(function)) {
                if (const auto *call = dyn_cast<CallBase>(&instruction)) {
                    pending.push_back(call);
                }
            }
        }
    };
    while (!pending.empty()) {
        const CallBase &call = *pending.pop_back_val();
        const Function *callee = calleeOf(call);
        const Summary *summary = program.summary(callee);
        if (callee != nullptr && !callee->isDeclarationForLinker()) {
            enter(*callee);
            continue;
        }
        const bool leaf = summary != nullptr ? summary->calls.empty()
                                             : isOurs(call) || isa<IntrinsicInst>(call) ||
                                                   call.isInlineAsm() || call.doesNotReturn();
        if (leaf || (stores & ~outside) == 0) {
            continue;
        }
        outside |= stores;
        for (const Function &target : program.module) {
            if (!target.hasLocalLinkage() ? target.getName() != "main" : target.hasAddressTaken()) {
                enter(target);
            }
        }
    }
}

bool Allocations::allocates(const CallBase &call) const {
    const Summary *summary = program.summary(calleeOf(call));
    return summary != nullptr && summary->size;
}

/// Leaves out the annotations that the caller inherits.
Places Allocations::ownPlaces(const CallBase &call) const {
    const Function *callee = calleeOf(call);
    const Summary *summary = program.summary(callee);
    const Places places =
        summary != nullptr ? program.heap(constantSize(call, *summary)) : wrappers.lookup(callee);
    return isAnnotated(call) ? open.lookup(&call) | (places & anyStore) : places;
}

Places Allocations::places(const CallBase &call) const {
    return ownPlaces(call) | inherited.lookup(call.getFunction());
}

std::optional<Places> Allocations::wrapped(const Function &function) const {
    if (function.isDeclarationForLinker() || !function.isDSOLocal() ||
        !function.getReturnType()->isPointerTy()) {
        return std::nullopt;
    }
    SmallVector<const Value *> results;
    for (const BasicBlock &block : function) {
        if (const auto *exit = dyn_cast<ReturnInst>(block.getTerminator())) {
            getUnderlyingObjects(exit->getReturnValue(), results);
        }
    }
    Places places = 0;
    for (const Value *result : results) {
        if (isa<ConstantPointerNull, UndefValue>(result)) {
            continue;
        }
        const auto *call = dyn_cast<CallBase>(result);
        if (call == nullptr || !isOnlyReturned(*call, program)) {
            return std::nullopt;
        }
        const Summary *summary = program.summary(calleeOf(*call));
        if (summary != nullptr ? !returnsOnlyNew(*summary) : !isWrapper(calleeOf(*call))) {
            return std::nullopt;
        }
        places |= ownPlaces(*call);
    }
    return places;
}

void Allocations::checkAnnotations() const {
    for (const CallBase *opening : callsOf(program.module, openMarker)) {
        const SmallVector<const CallBase *> within = callsWithin(*opening);
        const auto mayAllocate = [&](const CallBase *call) {
            const Function *callee = calleeOf(*call);
            return allocates(*call) || callee == nullptr || !callee->isDeclarationForLinker();
        };
        const auto *source =
            find_if(within, [](const CallBase *call) { return call->getType()->isPointerTy(); });
        if (source == within.end() || any_of(within, mayAllocate)) {
            continue;
        }
        const Function &callee = *calleeOf(**source);
        const std::string start =
            (opening->getFnAttr("where").getValueAsString() +
             ": RINGFORT_IN cannot place the memory of `" + nameOf(callee) + "`")
                .str();
        if (program.summary(&callee) != nullptr) {
            program.error(start + ", which is not from the heap");
        } else {
            program.warn("warning: " + start + " unless ringfort-cc built its library");
        }
    }
}

} // namespace ringfort

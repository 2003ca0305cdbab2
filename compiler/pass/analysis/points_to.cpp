#include "analysis/points_to.h"

#include "analysis/constraints.h"
#include "markers.h"

namespace ringfort {

/// Reads the solution, and keeps the little that is needed of it.
class PointsTo::Finder {
  public:
    Finder(const Program &program, PointsTo &out)
        : program(program), allocations(program), constraints(program, allocations), out(out) {}

    void run() {
        SmallVector<const CallBase *> calls;
        for (const Function &function : program.module) {
            for (const Instruction &instruction : instructions(function)) {
                note(&instruction);
                for (const Value *operand : instruction.operands()) {
                    if (isa<Argument, Constant>(operand)) {
                        note(operand);
                    }
                }
                if (const auto *call = dyn_cast<CallBase>(&instruction)) {
                    noteCall(*call);
                    calls.push_back(call);
                }
            }
        }
        for (const CallBase *call : calls) {
            const Summary *summary = program.summary(calleeOf(*call));
            for (unsigned index = 0; summary != nullptr && index < call->arg_size(); ++index) {
                if (summary->role(index) == Role::Retained) {
                    keepPlain(*call, call->getArgOperand(index));
                }
            }
        }
    }

  private:
    void note(const Value *value) {
        if (!value->getType()->isPtrOrPtrVectorTy()) {
            return;
        }
        const Solver::Node node = constraints.nodeOf(value);
        Facts facts{constraints.solver.places(node), constraints.solver.leadsToStore(node)};
        const Value *object = getUnderlyingObject(value);
        if (!program.enables("analysis") && !isa<AllocaInst, Constant>(object) &&
            !isTranslation(*object)) {
            facts = {facts.places | program.everyStore(), true};
        }
        if (inStore(facts.places) || facts.leadsToStore) {
            out.facts[value] = facts;
        }
    }

    void noteCall(const CallBase &call) {
        const Function *callee = calleeOf(call);
        const Summary *summary = program.summary(callee);
        if (summary != nullptr && summary->size && inStore(allocations.places(call))) {
            out.placed[&call] = true;
        }
        if (callee == nullptr && !call.isInlineAsm()) {
            const auto targets =
                constraints.solver.objects(constraints.nodeOf(call.getCalledOperand()));
            if (is_contained(targets, Solver::outside)) {
                out.leaving[&call] = true;
            }
        }
    }

    /// A library that keeps an address needs plain memory there. Where the analysis knows too
    /// little to say which blocks those are, a check at the call stops the program instead.
    void keepPlain(const CallBase &call, const Value *pointer) {
        constexpr size_t mostSites = 4;
        const auto objects = constraints.solver.objects(constraints.nodeOf(pointer));
        SmallVector<const Value *> origins;
        getUnderlyingObjects(pointer, origins);
        if (objects.size() <= mostSites) {
            for (const Solver::Object object : objects) {
                origins.push_back(constraints.origin(object));
            }
        }
        const std::string callee = "`" + nameOf(*calleeOf(call)) + "`";
        for (const Value *origin : SetVector<const Value *>(origins.begin(), origins.end())) {
            const auto *site = dyn_cast_or_null<CallBase>(origin);
            const auto *variable = dyn_cast_or_null<GlobalVariable>(origin);
            const bool annotated =
                site != nullptr ? calls(*site, localCall) ||
                                      (out.isPlaced(*site) && allocations.isAnnotated(*site))
                                : program.globals.contains(const_cast<GlobalVariable *>(variable));
            if (annotated) {
                out.errors.push_back(placeOf(call) + ": " + callee +
                                     " keeps using the memory that it is given, so that cannot be "
                                     "annotated to be in a store");
            } else if (site != nullptr && out.placed.erase(site)) {
                out.keptPlain.push_back("an allocation in " + placeOf(*site) +
                                        " stays in plain memory, because " + callee +
                                        " keeps using it");
                // Given a store pointer, `realloc` or `strdup` still goes to the runtime.
                if (none_of(site->args(),
                            [&](const Use &each) { return out.mayBeInStore(each); })) {
                    out.unplaced[site] = true;
                }
            }
        }
    }

    const Program &program;
    Allocations allocations;
    Constraints constraints;
    PointsTo &out;
};

PointsTo::PointsTo(const Program &program) {
    Finder(program, *this).run();
}

/// An offset that the pass has added since is looked through.
PointsTo::Facts PointsTo::factsOf(const Value *pointer) const {
    const auto known = facts.find(pointer);
    if (known != facts.end()) {
        return known->second;
    }
    const auto *offset = dyn_cast<GEPOperator>(pointer);
    return offset != nullptr ? facts.lookup(offset->getPointerOperand()) : Facts();
}

bool PointsTo::isKeptPlain(const Value *pointer) const {
    SmallVector<const Value *> origins;
    getUnderlyingObjects(pointer, origins);
    return all_of(origins, [&](const Value *origin) {
        return unplaced.count(origin) != 0 || isa<ConstantPointerNull>(origin);
    });
}

void PointsTo::copyFacts(const Value *to, const Value *from, Places except) {
    if (const Facts known = factsOf(from); inStore(known.places) || known.leadsToStore) {
        facts[to] = {known.places & ~except, known.leadsToStore};
    }
}

void PointsTo::copyContents(const Value *to, const Value *from) {
    if (mayLeadToStore(from)) {
        facts[to] = {0, true};
    }
}

} // namespace ringfort

// The steps that make a program safe for store pointers, in the order in which they run.
#pragma once

#include "analysis/effects.h"
#include "runtime.h"

namespace ringfort {

struct Rewriter {
    Program &program;
    Runtime &runtime;
    PointsTo &pointsTo;
    /// What may be given a store pointer and cannot take one, each with one place where it is.
    std::map<std::string, std::string> uncovered;

    /// Stops the program before `user` if `pointer` is a store pointer. `callee` is the code that
    /// would get it, if that may turn out to be instrumented. Without a `name`, the runtime finds
    /// one.
    void stopIfInStore(Instruction &user, Value *pointer, Value *callee, StringRef name);
    /// The same, and lists `name` as uncovered.
    void refuse(Instruction &user, Value *pointer, Value *callee, StringRef name);
};

/// Makes ordinary loads of those in the simplest inline assembly. Runs before the optimiser.
void hoistAssemblyLoads(Function &function);

/// Gives each library function whose address is taken an instrumented stub. Runs before the
/// analysis, which can then follow calls through pointers.
void addStubs(Program &program, Runtime &runtime);

/// Turns each unusual kind of access into ordinary ones or into a loan, or else refuses it.
void expandUnusual(Rewriter &rewriter, Function &function);

/// Settles debts where `longjmp` and exceptions land, and lets jump buffers live in a store.
void guardJumps(Rewriter &rewriter, Function &function);

/// Sends calls of uninstrumented code through wrappers, or guards them.
void guardCalls(Rewriter &rewriter, ArrayRef<Function *> functions);

/// Checks every ordinary access that may be to a store.
void checkAccesses(Rewriter &rewriter, const Effects &effects, Function &function);

} // namespace ringfort

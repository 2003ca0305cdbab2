// Turns a module into constraints for the solver.
//
// Fields are not told apart. Integers are followed like pointers, since either can carry the other,
// but not through memory that type-based alias analysis knows to hold a narrow number. Instead, a
// pointer made from an integer may point to anything whose address was ever made into one.
#pragma once

#include "analysis/allocations.h"
#include "analysis/solver.h"

namespace ringfort {

class Constraints final : Solver::Client {
  public:
    using Node = Solver::Node;
    using Object = Solver::Object;

    /// Also solves them.
    Constraints(const Program &program, const Allocations &allocations);

    Solver solver;

    Node nodeOf(const Value *value);
    /// The variable, function or call that made an object, or null.
    const Value *origin(Object object) const {
        return origins.lookup(object);
    }

  private:
    struct Call {
        /// Null for a call that a summary describes.
        const CallBase *site;
        SmallVector<Node, 4> arguments;
        Node result;
    };
    struct Signature {
        SmallVector<Node, 4> parameters;
        Node rest;
        Node result;
    };

    Node address(const Value *origin, Places places);
    Node nodeOfConstant(const Constant *constant);
    Node loaded(Node pointer);
    Node fromInteger(Node bits, const Value *integer);
    const Signature &signature(const Function &function);

    void addGlobals();
    void addInstruction(const Instruction &instruction);
    void addIntrinsic(const IntrinsicInst &call);
    void addCall(const CallBase &call);
    void addSummary(const CallBase &call, const Summary &summary);
    void callThrough(Node target, Call call);
    void bind(const Call &call, const Function &callee);
    void bindOutside(const Call &call);

    void found(unsigned id, Object object) override;
    void escaped(Object object) override;

    const Program &program;
    const Allocations &allocations;
    DenseMap<const Value *, Node> values;
    DenseMap<Node, Node> loads;
    DenseMap<Object, const Value *> origins;
    std::map<const Function *, Signature> signatures;
    std::deque<Call> indirect;
    /// The bytes that the program writes to files and sockets, which it may read again.
    Node wire;
    /// The pointers that became integers. They matter only if some integer becomes a pointer.
    SmallVector<Node> exposed;
    SmallVector<Node> forged;
};

} // namespace ringfort

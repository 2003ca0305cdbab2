#include "analysis/constraints.h"

#include "markers.h"

#include <llvm/IR/PatternMatch.h>

namespace ringfort {

using namespace PatternMatch;

namespace {

constexpr Solver::Node nothing = Solver::nothing;
constexpr Solver::Node outside = Solver::outside;

/// Whether the access is to a C object too narrow for a pointer, or to a floating-point one.
bool movesOnlyNumbers(const Instruction &access, const Type *type) {
    const MDNode *tag = access.getMetadata(LLVMContext::MD_tbaa);
    if (tag == nullptr || tag->getNumOperands() < 2 || type->isPtrOrPtrVectorTy()) {
        return false;
    }
    const auto *accessed = dyn_cast<MDNode>(tag->getOperand(1));
    const auto *name = accessed != nullptr ? dyn_cast<MDString>(accessed->getOperand(0)) : nullptr;
    return name != nullptr &&
           is_contained({"short", "int", "float", "double", "long double", "_Bool", "bool"},
                        name->getString());
}

/// Whether an integer goes nowhere but into comparisons, as in a test of alignment or of overlap.
bool isOnlyCompared(const Value &integer, unsigned depth = 4) {
    return depth > 0 && all_of(integer.users(), [&](const User *user) {
               return isa<ICmpInst>(user) || (isa<BinaryOperator, TruncInst, FreezeInst>(user) &&
                                              isOnlyCompared(*user, depth - 1));
           });
}

/// Whether an integer is too narrow to be a pointer, or is one pointer moved by constants.
bool hasEvidentOrigin(const Value *integer) {
    const Value *operand = nullptr;
    while (match(integer, m_BinOp(m_Value(operand), m_ConstantInt()))) {
        if (cast<Operator>(integer)->getOpcode() == Instruction::Shl) {
            return false;
        }
        integer = operand;
    }
    return isa<ConstantInt, PtrToIntOperator, SExtInst, ZExtInst>(integer);
}

} // namespace

Constraints::Constraints(const Program &program, const Allocations &allocations)
    : program(program), allocations(allocations), wire(solver.node()) {
    // An instrumented library allocates and maps as the program does.
    solver.place(outside,
                 plainHeap | program.heap() | allocations.openOutside() | program.fileStores());
    addGlobals();
    for (const Function &function : program.module) {
        if (!function.isDeclarationForLinker()) {
            for (const Instruction &instruction : instructions(function)) {
                addInstruction(instruction);
            }
        }
    }
    if (!forged.empty()) {
        const Node any = solver.node();
        solver.copy(any, wire);
        for (const Node pointer : exposed) {
            solver.copy(any, pointer);
        }
        for (const Node pointer : forged) {
            solver.copy(pointer, any);
        }
    }
    solver.solve(*this);
}

/// A pointer to a new object, which is the next node.
Solver::Node Constraints::address(const Value *origin, Places places) {
    const Node pointer = solver.node();
    const Object object = solver.node();
    origins[object] = origin;
    solver.point(pointer, object);
    solver.place(pointer, places);
    return pointer;
}

Solver::Node Constraints::loaded(Node pointer) {
    if (pointer == nothing) {
        return nothing;
    }
    const auto [known, added] = loads.try_emplace(pointer, nothing);
    if (added) {
        known->second = solver.node();
        solver.load(known->second, pointer);
    }
    return known->second;
}

Solver::Node Constraints::fromInteger(Node bits, const Value *integer) {
    if (hasEvidentOrigin(integer)) {
        return bits;
    }
    const Node pointer = forged.emplace_back(solver.node());
    solver.copy(pointer, bits);
    return pointer;
}

Solver::Node Constraints::nodeOfConstant(const Constant *constant) {
    if (const auto *variable = dyn_cast<GlobalVariable>(constant)) {
        const auto *store = program.globals.find(const_cast<GlobalVariable *>(variable));
        if (store != program.globals.end()) {
            return address(variable, Places{1} << store->second);
        }
        const bool inert = variable->isConstant() && variable->hasDefinitiveInitializer() &&
                           isa<ConstantData>(variable->getInitializer());
        return inert ? nothing : address(variable, 0);
    }
    if (isa<Function>(constant)) {
        return address(constant, 0);
    }
    if (isa<GlobalIFunc>(constant)) {
        solver.copy(outside, nodeOf(constant->getOperand(0)));
        return outside;
    }
    if (isa<BlockAddress>(constant)) {
        return nothing;
    }
    const Node all = solver.node();
    for (const Value *operand : constant->operands()) {
        solver.copy(all, nodeOf(operand));
    }
    if (isa<PtrToIntOperator>(constant)) {
        exposed.push_back(all);
    }
    return all;
}

Solver::Node Constraints::nodeOf(const Value *value) {
    // A pointer moved within its object is the same node. Unreachable code can hold a cycle.
    for (unsigned steps = 0; isa<GEPOperator>(value) && steps < 64; ++steps) {
        const Value *base = cast<GEPOperator>(value)->getPointerOperand();
        if (isa<ConstantData>(base)) {
            break;
        }
        value = base;
    }
    if (isa<ConstantData>(value) || !isa<Constant, Argument, Instruction>(value) ||
        value->getType()->isVoidTy() || value->getType()->isIntOrIntVectorTy(1)) {
        return nothing;
    }
    if (const auto known = values.find(value); known != values.end()) {
        return known->second;
    }
    Node node = nothing;
    if (const auto *constant = dyn_cast<Constant>(value)) {
        node = nodeOfConstant(constant);
    } else {
        node = isa<AllocaInst>(value) ? address(value, 0) : solver.node();
    }
    return values[value] = node;
}

const Constraints::Signature &Constraints::signature(const Function &function) {
    const auto [known, added] = signatures.try_emplace(&function);
    Signature &made = known->second;
    if (added) {
        for (const Argument &parameter : function.args()) {
            made.parameters.push_back(parameter.hasByValAttr() ? solver.node()
                                                               : nodeOf(&parameter));
            if (parameter.hasByValAttr()) {
                solver.copy(nodeOf(&parameter), address(nullptr, 0));
                solver.store(nodeOf(&parameter), loaded(made.parameters.back()));
            }
        }
        made.rest = function.isVarArg() ? solver.node() : nothing;
        made.result = function.getReturnType()->isVoidTy() ? nothing : solver.node();
    }
    return made;
}

void Constraints::addGlobals() {
    for (const GlobalValue &global : program.module.global_values()) {
        const auto *variable = dyn_cast<GlobalVariable>(&global);
        const auto *function = dyn_cast<Function>(&global);
        if (global.getName().starts_with("llvm.") && global.getName() != "llvm.used" &&
            global.getName() != "llvm.compiler.used") {
            continue;
        }
        if (variable != nullptr && variable->hasInitializer()) {
            solver.store(nodeOf(variable), nodeOf(variable->getInitializer()));
        }
        if (function != nullptr && function->getName() == "main" && !program.isLibrary()) {
            // Its arguments come from the kernel, whatever else unknown code holds.
            const Node vectors = address(nullptr, plainHeap);
            solver.store(vectors, vectors);
            for (const Argument &parameter : function->args()) {
                solver.copy(parameter.getType()->isPointerTy() ? nodeOf(&parameter) : nothing,
                            vectors);
            }
        } else if (!global.hasLocalLinkage() || global.hasSection()) {
            solver.copy(outside, nodeOf(&global));
        }
    }
}

void Constraints::addInstruction(const Instruction &instruction) {
    const Node result = nodeOf(&instruction);
    const auto operand = [&](unsigned index) { return nodeOf(instruction.getOperand(index)); };
    switch (instruction.getOpcode()) {
    case Instruction::Load:
        if (!movesOnlyNumbers(instruction, instruction.getType())) {
            solver.copy(result, loaded(operand(0)));
        }
        return;
    case Instruction::Store:
        if (!movesOnlyNumbers(instruction, instruction.getOperand(0)->getType())) {
            solver.store(operand(1), operand(0));
        }
        return;
    case Instruction::AtomicRMW:
    case Instruction::AtomicCmpXchg:
        solver.copy(result, loaded(operand(0)));
        solver.store(operand(0), operand(instruction.getNumOperands() - 1));
        return;
    case Instruction::GetElementPtr:
        solver.copy(result, operand(0));
        if (isa<ConstantData>(instruction.getOperand(0))) {
            for (const Value *index : drop_begin(instruction.operands())) {
                solver.copy(result, fromInteger(nodeOf(index), index));
            }
        }
        return;
    case Instruction::PtrToInt:
        if (!isOnlyCompared(instruction)) {
            solver.copy(result, operand(0));
            exposed.push_back(result);
        }
        return;
    case Instruction::IntToPtr:
        solver.copy(result, fromInteger(operand(0), instruction.getOperand(0)));
        return;
    case Instruction::VAArg:
        solver.copy(result, loaded(loaded(operand(0))));
        return;
    case Instruction::Ret:
        if (instruction.getNumOperands() > 0) {
            solver.copy(signature(*instruction.getFunction()).result, operand(0));
        }
        return;
    case Instruction::LandingPad:
        solver.copy(result, outside);
        return;
    case Instruction::Call:
    case Instruction::Invoke:
    case Instruction::CallBr:
        addCall(cast<CallBase>(instruction));
        return;
    case Instruction::Alloca:
    case Instruction::FAdd:
    case Instruction::FSub:
    case Instruction::FMul:
    case Instruction::FDiv:
        return;
    default:
        // The difference of two pointers is a length.
        if (!match(&instruction, m_Sub(m_PtrToInt(m_Value()), m_PtrToInt(m_Value())))) {
            for (const Value *source : instruction.operands()) {
                solver.copy(result, nodeOf(source));
            }
        }
    }
}

void Constraints::addIntrinsic(const IntrinsicInst &call) {
    const Node result = nodeOf(&call);
    const auto argument = [&](unsigned index) { return nodeOf(call.getArgOperand(index)); };
    if (isa<AnyMemTransferInst, VACopyInst>(call)) {
        solver.store(argument(0), loaded(argument(1)));
    } else if (isa<VAStartInst>(call)) {
        // A by-value argument is found in place of the pointer that stands for it.
        const Node rest = signature(*call.getFunction()).rest;
        const Node area = address(nullptr, 0);
        solver.store(area, rest);
        solver.store(argument(0), area);
    } else if (call.getIntrinsicID() == Intrinsic::load_relative) {
        solver.copy(result, loaded(argument(0)));
    } else if (!isa<AnyMemSetInst>(call) &&
               (!call.isAssumeLikeIntrinsic() || call.getType()->isPointerTy())) {
        // This covers masked accesses and each CPU's own, whatever the order of their operands.
        const Node data = solver.node();
        const bool accesses = !call.doesNotAccessMemory() && !call.onlyAccessesInaccessibleMemory();
        for (const Value *source : call.args()) {
            solver.copy(data, nodeOf(source));
            if (accesses && source->getType()->isPtrOrPtrVectorTy()) {
                solver.copy(result, loaded(nodeOf(source)));
                solver.store(call.onlyReadsMemory() ? nothing : nodeOf(source), data);
            }
        }
        solver.copy(result, data);
    }
}

void Constraints::addCall(const CallBase &call) {
    const Function *callee = calleeOf(call);
    if (const auto *intrinsic = dyn_cast<IntrinsicInst>(&call)) {
        addIntrinsic(*intrinsic);
        return;
    }
    if (isOurs(call)) {
        if (calls(call, localCall)) {
            solver.copy(nodeOf(&call), address(&call, Places{1} << constantArgument(call, 0)));
        } else if (isTranslation(call)) {
            // The same objects, but in plain memory.
            callThrough(nodeOf(call.getArgOperand(0)), {&call, {}, nodeOf(&call)});
        }
        return;
    }
    if (const Summary *summary = program.summary(callee)) {
        addSummary(call, *summary);
        return;
    }
    Call made{&call, {}, nodeOf(&call)};
    for (const Use &argument : call.args()) {
        const bool inPlace = call.isByValArgument(argument.getOperandNo()) &&
                             argument.getOperandNo() >= call.getFunctionType()->getNumParams();
        made.arguments.push_back(inPlace ? loaded(nodeOf(argument)) : nodeOf(argument));
    }
    if (call.isInlineAsm()) {
        // Assembly sees its operands, and is trusted to keep none of them.
        const Node operands = solver.node();
        for (const Node argument : made.arguments) {
            solver.copy(operands, argument);
            solver.copy(operands, loaded(argument));
            solver.store(call.onlyReadsMemory() ? nothing : argument, operands);
        }
        solver.copy(made.result, operands);
    } else if (callee == nullptr) {
        callThrough(nodeOf(call.getCalledOperand()), std::move(made));
    } else if (allocations.isWrapper(callee)) {
        const Node block = address(&call, allocations.places(call));
        solver.store(block, loaded(signature(*callee).result));
        solver.copy(std::exchange(made.result, nothing), block);
        bind(made, *callee);
    } else {
        bind(made, *callee);
    }
}

void Constraints::addSummary(const CallBase &call, const Summary &summary) {
    Node rest = nothing;
    Node block = nothing;
    const auto base = [&](const Term &term) -> Node {
        switch (term.kind) {
        case Term::Argument:
            return term.index < call.arg_size() ? nodeOf(call.getArgOperand(term.index)) : nothing;
        case Term::Rest:
            if (rest == nothing) {
                rest = solver.node();
                const size_t listed = std::min<size_t>(summary.arguments.size(), call.arg_size());
                for (const Value *argument : drop_begin(call.args(), listed)) {
                    solver.copy(rest, nodeOf(argument));
                }
            }
            return rest;
        case Term::Result:
            return nodeOf(&call);
        case Term::New:
            return block = block != nothing ? block : address(&call, allocations.places(call));
        case Term::Outside:
        case Term::Mapped:
            return outside;
        case Term::Wire:
            return wire;
        }
        llvm_unreachable("every kind of term is listed");
    };
    const auto read = [&](const Term &term, unsigned depth) {
        Node node = base(term);
        for (; depth > 0; --depth) {
            node = loaded(node);
        }
        return node;
    };

    for (const std::vector<Term> &flow : summary.flows) {
        const Term &to = flow[0];
        const Node from = read(flow[1], flow[1].depth);
        if (to.kind == Term::Wire && flow[1].depth == 0) {
            // A printed address comes back as a number.
            exposed.push_back(from);
        } else if (to.depth == 0) {
            solver.copy(base(to), from);
        } else {
            solver.store(read(to, to.depth - 1), from);
        }
    }
    for (const std::vector<Term> &terms : summary.calls) {
        Call callback{nullptr, {}, outside};
        for (const Term &term : drop_begin(terms)) {
            callback.arguments.push_back(read(term, term.depth));
        }
        callThrough(read(terms[0], terms[0].depth), std::move(callback));
    }
}

void Constraints::callThrough(Node target, Call call) {
    solver.watch(target, indirect.size());
    indirect.push_back(std::move(call));
}

void Constraints::bind(const Call &call, const Function &callee) {
    if (callee.isDeclarationForLinker() || !callee.isDSOLocal()) {
        bindOutside(call);
    }
    if (callee.isDeclarationForLinker()) {
        return;
    }
    const Signature &takes = signature(callee);
    for (const auto &[index, argument] : enumerate(call.arguments)) {
        solver.copy(index < takes.parameters.size() ? takes.parameters[index] : takes.rest,
                    argument);
    }
    if (call.site != nullptr || callee.getReturnType()->isPointerTy()) {
        solver.copy(call.result, takes.result);
    }
}

/// Unknown code is given, and gives back, pointers and integers as wide as they are.
void Constraints::bindOutside(const Call &call) {
    const auto isWide = [](const Type *type) {
        return !type->isFloatingPointTy() &&
               (!type->isIntegerTy() || type->getIntegerBitWidth() >= 64);
    };
    for (const auto &[index, argument] : enumerate(call.arguments)) {
        if (call.site == nullptr || isWide(call.site->getArgOperand(index)->getType())) {
            solver.copy(outside, argument);
        }
    }
    if (call.site != nullptr && isWide(call.site->getType())) {
        solver.copy(call.result, outside);
    }
}

void Constraints::found(unsigned id, Object object) {
    const Call &call = indirect[id];
    if (call.site != nullptr && isTranslation(*call.site)) {
        solver.point(call.result, object);
    } else if (object == outside) {
        bindOutside(call);
    } else if (const auto *callee = dyn_cast_or_null<Function>(origin(object))) {
        bind(call, *callee);
    }
}

void Constraints::escaped(Object object) {
    const auto *function = dyn_cast_or_null<Function>(origin(object));
    if (function != nullptr && !function->isDeclarationForLinker()) {
        const Signature &takes = signature(*function);
        for (const Node parameter : takes.parameters) {
            solver.copy(parameter, outside);
        }
        solver.copy(takes.rest, outside);
        solver.copy(outside, takes.result);
    }
}

} // namespace ringfort

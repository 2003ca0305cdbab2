// Takes the loads out of inline assembly that only computes on what it reads, as checksums do.
// `crc32q 8($1), $0` becomes `crc32q $3, $0` and an ordinary load, which is checked like any other.
#include "rewrite/rewriter.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/Regex.h>

namespace ringfort {

namespace {

/// `operation offset($operand), $target`
struct Statement {
    StringRef operation;
    int64_t offset;
    unsigned operand;
    unsigned target;

    unsigned bits() const {
        return 8U << StringRef("bwlq").find(operation.back());
    }
};

/// Empty unless every statement has that form. Then there is no branch, so each load does happen,
/// and no store, so each can happen first.
SmallVector<Statement> parse(StringRef text) {
    static const Regex form("^((crc32|mov|add|adc|sub|sbb|and|or|xor|imul|popcnt)[bwlq])[ \t]+"
                            "(-?[0-9][0-9a-fx]*)?\\(\\$([0-9]+)\\)[ \t]*,[ \t]*\\$([0-9]+)$");
    SmallVector<StringRef> lines;
    SplitString(text, lines, "\n;");
    SmallVector<Statement> statements;
    for (const StringRef line : lines) {
        SmallVector<StringRef> parts;
        Statement made{};
        if (line.trim().empty()) {
            continue;
        }
        if (!form.match(line.trim(), &parts) ||
            (!parts[3].empty() && parts[3].getAsInteger(0, made.offset)) ||
            parts[4].getAsInteger(10, made.operand) || parts[5].getAsInteger(10, made.target)) {
            return {};
        }
        made.operation = parts[1];
        statements.push_back(made);
    }
    return statements;
}

void hoistLoads(CallInst &call, const InlineAsm &assembly) {
    const SmallVector<Statement> statements = parse(assembly.getAsmString());
    SmallVector<StringRef> constraints;
    SplitString(assembly.getConstraintString(), constraints, ",");
    // With every output in a register, argument `n` is operand `outputs + n`.
    const size_t outputs = count(constraints, "=r") + count(constraints, "=&r");
    const size_t operands = outputs + call.arg_size();
    const auto isSimple = [&](const Statement &each) {
        return each.target < outputs && each.operand >= outputs && each.operand < operands &&
               constraints[each.operand] == "r" &&
               call.getArgOperand(each.operand - outputs)->getType()->isPointerTy();
    };
    const auto isOutput = [](StringRef constraint) { return constraint.starts_with("="); };
    if (statements.empty() || static_cast<size_t>(count_if(constraints, isOutput)) != outputs ||
        StringRef(assembly.getConstraintString()).contains('*') || !all_of(statements, isSimple)) {
        return;
    }

    Builder builder(&call);
    auto arguments = to_vector_of<Value *>(call.args());
    std::string text;
    for (const Statement &each : statements) {
        Value *address = builder.CreatePtrAdd(call.getArgOperand(each.operand - outputs),
                                              builder.getInt64(each.offset));
        arguments[each.operand - outputs] = Constant::getNullValue(address->getType());
        text += (each.operation + " $" + Twine(outputs + arguments.size()) + ", $" +
                 Twine(each.target) + "\n")
                    .str();
        arguments.push_back(builder.CreateAlignedLoad(builder.getIntNTy(each.bits()), address,
                                                      Align(1), assembly.hasSideEffects()));
    }
    // An output must not take the register of a value that a later statement needs.
    std::fill_n(constraints.begin(), outputs, "=&r");
    constraints.insert(constraints.begin() + operands, statements.size(), "r");

    const auto types = to_vector(map_range(arguments, [](Value *each) { return each->getType(); }));
    CallInst *made =
        builder.CreateCall(InlineAsm::get(FunctionType::get(call.getType(), types, false), text,
                                          join(constraints, ","), assembly.hasSideEffects()),
                           arguments);
    made->setAttributes(AttributeList::get(call.getContext(), call.getAttributes().getFnAttrs(),
                                           AttributeSet(), {}));
    call.replaceAllUsesWith(made);
    call.eraseFromParent();
}

} // namespace

void hoistAssemblyLoads(Function &function) {
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
        auto *call = dyn_cast<CallInst>(&instruction);
        if (call != nullptr && call->isInlineAsm()) {
            hoistLoads(*call, *cast<InlineAsm>(call->getCalledOperand()));
        }
    }
}

} // namespace ringfort

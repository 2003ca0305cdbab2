#include "rewrite/rewriter.h"

namespace ringfort {

namespace {

/// How many variadic words a stub passes on: enough for `open`, `ioctl`, `prctl` and `syscall`.
constexpr unsigned variadicWords = 6;
/// Room for any target's `va_list`.
constexpr unsigned listWords = 4;

bool takesAddress(const Use &use) {
    const auto *call = dyn_cast<CallBase>(use.getUser());
    // A function uses its personality routine, which the unwinder knows by its address.
    return (call == nullptr || !call->isCallee(&use)) && !isa<Function>(use.getUser());
}

bool needsStub(const Program &program, const Function &function) {
    // A weak function's address is how a program asks whether it exists.
    if (!function.isDeclaration() || function.isIntrinsic() || function.hasExternalWeakLinkage() ||
        function.hasFnAttribute(Attribute::ReturnsTwice) ||
        none_of(function.uses(), takesAddress)) {
        return false;
    }
    // Without a summary, nothing can be done for a variadic function but to check the call.
    const auto isPointer = [](const Type *type) { return type->isPointerTy(); };
    return program.summary(&function) != nullptr ||
           (!function.isVarArg() && any_of(function.getFunctionType()->params(), isPointer));
}

void addStub(Program &program, Runtime &runtime, Function &function) {
    Function *stub =
        runtime.define(function.getName() + ".stub", function.getFunctionType(), nullptr);
    const AttributeList attributes =
        function.getAttributes().removeFnAttributes(stub->getContext());
    stub->setAttributes(attributes.addFnAttributes(
        stub->getContext(), AttrBuilder(stub->getContext(), stub->getAttributes().getFnAttrs())));
    stub->setCallingConv(function.getCallingConv());
    function.replaceUsesWithIf(stub, takesAddress);

    Builder builder(&stub->getEntryBlock());
    auto arguments = to_vector_of<Value *>(make_pointer_range(stub->args()));
    FunctionCallee callee = &function;
    if (function.isVarArg()) {
        Value *list = builder.CreateAlloca(ArrayType::get(runtime.word, listWords));
        builder.CreateIntrinsic(runtime.none, Intrinsic::vastart, {list});
        if (const std::string &twin = program.summary(&function)->va; !twin.empty()) {
            auto types = to_vector(function.getFunctionType()->params());
            types.push_back(runtime.pointer);
            arguments.push_back(list);
            callee = program.module.getOrInsertFunction(
                twin, FunctionType::get(function.getReturnType(), types, false));
        } else {
            for (unsigned i = 0; i < variadicWords; ++i) {
                arguments.push_back(builder.CreateVAArg(list, runtime.pointer));
            }
        }
    }
    CallInst *call = builder.CreateCall(callee, arguments);
    call->setAttributes(attributes);
    call->setCallingConv(function.getCallingConv());
    builder.CreateRet(call->getType()->isVoidTy() ? nullptr : call);
}

} // namespace

void addStubs(Program &program, Runtime &runtime) {
    for (Function *function : to_vector(make_pointer_range(program.module))) {
        if (needsStub(program, *function)) {
            addStub(program, runtime, *function);
        }
    }
}

} // namespace ringfort

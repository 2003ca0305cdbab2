#include "cpu.h"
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

/// A function that only a virtual table names may be declared as `void()`, whatever it takes. Its
/// summary knows better.
FunctionType *typeOf(const Program &program, const Runtime &runtime, const Function &function) {
    const Summary *summary = program.summary(&function);
    if (summary == nullptr || summary->arguments.empty() ||
        function.getFunctionType() != FunctionType::get(runtime.none, false)) {
        return function.getFunctionType();
    }
    const SmallVector<Type *> words(summary->arguments.size(), runtime.pointer);
    return FunctionType::get(runtime.pointer, words, false);
}

void addStub(Program &program, Runtime &runtime, Function &function) {
    FunctionType *type = typeOf(program, runtime, function);
    Function *stub = runtime.define(function.getName() + ".stub", type, nullptr);
    const AttributeList attributes =
        function.getAttributes().removeFnAttributes(stub->getContext());
    stub->setAttributes(attributes.addFnAttributes(
        stub->getContext(), AttrBuilder(stub->getContext(), stub->getAttributes().getFnAttrs())));
    stub->setCallingConv(function.getCallingConv());
    function.replaceUsesWithIf(stub, takesAddress);

    Builder builder(&stub->getEntryBlock());
    auto arguments = to_vector_of<Value *>(make_pointer_range(stub->args()));
    FunctionCallee callee(type, &function);
    if (function.isVarArg()) {
        Value *list = builder.CreateAlloca(ArrayType::get(runtime.word, listWords));
        builder.CreateIntrinsic(runtime.none, Intrinsic::vastart, {list});
        if (const std::string &twin = program.summary(&function)->va; !twin.empty()) {
            auto types = to_vector(function.getFunctionType()->params());
            types.push_back(runtime.pointer);
            arguments.push_back(cpuOf(program.module).passesListByValue
                                    ? builder.CreateLoad(runtime.pointer, list)
                                    : list);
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

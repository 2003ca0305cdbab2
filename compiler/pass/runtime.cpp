#include "runtime.h"

#include "cpu.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>

namespace ringfort {

Runtime::Runtime(Program &program)
    : pointer(PointerType::getUnqual(program.module.getContext())),
      word(Type::getInt64Ty(program.module.getContext())),
      none(Type::getVoidTy(program.module.getContext())), program(program) {}

Constant *Runtime::text(StringRef text) {
    Constant *&known = texts[text];
    if (known == nullptr) {
        known = Builder(word->getContext())
                    .CreateGlobalString(text, "ringfort.text", 0, &program.module);
    }
    return known;
}

FunctionCallee Runtime::function(StringRef name, FunctionType *type) {
    FunctionCallee callee = program.module.getOrInsertFunction(name, type);
    auto *declared = dyn_cast<Function>(callee.getCallee());
    if (declared != nullptr && declared->isDeclaration()) {
        if (program.isLibrary()) {
            declared->setLinkage(GlobalValue::ExternalWeakLinkage);
        } else {
            declared->setDSOLocal(true);
        }
    }
    return callee;
}

CallInst *Runtime::call(Builder &builder, StringRef name, Type *result,
                        ArrayRef<Value *> arguments) {
    const auto types = to_vector(map_range(arguments, [](Value *each) { return each->getType(); }));
    CallInst *call =
        builder.CreateCall(function(name, FunctionType::get(result, types, false)), arguments);
    call->setDoesNotThrow();
    return call;
}

Function *Runtime::define(const Twine &name, FunctionType *type, const Function *model) {
    Function *made = Function::Create(type, GlobalValue::InternalLinkage, name, program.module);
    made->setUWTableKind(UWTableKind::Default);
    if (const StringRef features = cpuOf(program.module).features; !features.empty()) {
        made->addFnAttr("target-features", features);
    }
    for (const StringRef key : {"target-cpu", "target-features", "min-legal-vector-width"}) {
        if (model != nullptr && model->hasFnAttribute(key)) {
            made->addFnAttr(model->getFnAttribute(key));
        }
    }
    BasicBlock::Create(made->getContext(), "", made);
    return made;
}

GlobalVariable *Runtime::threadBlock() {
    if (block == nullptr) {
        // A freestanding output may be a shared object, as an enclave often is.
        const auto model = program.request.output == Output::Program
                               ? GlobalValue::LocalExecTLSModel
                               : GlobalValue::InitialExecTLSModel;
        Type *type = ArrayType::get(Type::getInt8Ty(word->getContext()), abi::ThreadBlock::bytes);
        block = new GlobalVariable(program.module, type, false, GlobalValue::InternalLinkage,
                                   Constant::getNullValue(type), "ringfort.thread", nullptr, model);
        block->setAlignment(Align(abi::ThreadBlock::alignment));
    }
    return block;
}

Value *Runtime::isActive(Builder &builder) {
    if (!program.isLibrary()) {
        return builder.getTrue();
    }
    return builder.CreateIsNotNull(
        function("__ringfort_active", FunctionType::get(none, false)).getCallee());
}

Value *Runtime::isTagged(Builder &builder, Value *address) {
    Value *bits = builder.CreatePtrToInt(address, address->getType()->getWithNewType(word));
    if (program.isLibrary()) {
        // `(void *)-1` must not lead to a runtime that may be absent.
        return builder.CreateICmpEQ(builder.CreateLShr(bits, abi::tag_shift),
                                    ConstantInt::get(bits->getType(), abi::tag >> abi::tag_shift));
    }
    if (program.obliviousStores() != 0 && !bits->getType()->isVectorTy()) {
        // Valgrind cannot tell that a test of the sign ignores the other bits, which may be secret.
        return builder.CreateIsNotNull(opaque(builder, builder.CreateLShr(bits, 63)));
    }
    return builder.CreateIsNeg(bits);
}

Value *Runtime::field(Builder &builder, uint64_t offset, Value *index) {
    Value *array =
        builder.CreatePtrAdd(builder.CreateThreadLocalAddress(threadBlock()), number(offset));
    return builder.CreateGEP(word, array, index);
}

Quick Runtime::lookUp(Builder &builder, Value *address, uint64_t size, bool write) {
    const uint64_t granule = program.granule();
    Value *bits = builder.CreatePtrToInt(address, word);
    Value *entry =
        builder.CreateAnd(builder.CreateLShr(bits, Log2_64(granule)), abi::tlb_entries - 1);
    const uint64_t tags = write ? abi::ThreadBlock::writable : abi::ThreadBlock::readable;
    Value *within = builder.CreateSub(bits, builder.CreateLoad(word, field(builder, tags, entry)));
    Value *distance = builder.CreateLoad(word, field(builder, abi::ThreadBlock::distance, entry));
    // Not an offset from `address`, or LLVM would take it to be within the same object.
    return {builder.CreateICmpULE(within, number(granule - size)),
            builder.CreateIntToPtr(builder.CreateAdd(bits, distance), pointer)};
}

Quick Runtime::check(Builder &builder, Value *address, uint64_t size, bool write, Places places) {
    if (program.likelyInStore(places) && size <= program.granule()) {
        return lookUp(builder, address, size, write);
    }
    return {builder.CreateNot(isTagged(builder, address)), address};
}

void Runtime::hold(Builder &builder, Value *address, uint64_t slot) {
    builder.CreateStore(address, field(builder, abi::ThreadBlock::held, number(slot)), true);
}

/// Calls a function that runs `body`, and saves whatever general registers that uses.
Value *Runtime::thunk(Builder &builder, const Twine &name, Type *result,
                      ArrayRef<Value *> arguments, Body body) {
    const std::string key = ("ringfort." + name).str();
    Function *made = program.module.getFunction(key);
    if (made == nullptr) {
        const auto types =
            to_vector(map_range(arguments, [](Value *each) { return each->getType(); }));
        made = define(key, FunctionType::get(result, types, false), nullptr);
        made->setCallingConv(cpuOf(program.module).thrifty);
        made->setDoesNotThrow();

        Builder inside(&made->getEntryBlock());
        Value *value = body(inside, to_vector_of<Value *>(make_pointer_range(made->args())));
        inside.CreateRet(result->isVoidTy() ? nullptr : value);
    }
    CallInst *call = builder.CreateCall(made, arguments);
    call->setCallingConv(made->getCallingConv());
    return call;
}

/// As `thunk` with `slow`, but first tries the TLB, which needs no registers saved. The first
/// argument is the address, and `quick` gets it translated.
Value *Runtime::lookUpFirst(Builder &builder, const Twine &name, Type *result,
                            ArrayRef<Value *> arguments, uint64_t size, bool write, Places places,
                            Body quick, Body slow) {
    const std::string sized = (name + "." + Twine(size)).str();
    if (!program.mayLookUp(places) || size > program.granule()) {
        return thunk(builder, sized + ".slow", result, arguments, slow);
    }
    return thunk(builder, sized, result, arguments, [&](Builder &inside, ArrayRef<Value *> given) {
        Function *function = inside.GetInsertBlock()->getParent();
        auto *hit = BasicBlock::Create(inside.getContext(), "hit", function);
        auto *miss = BasicBlock::Create(inside.getContext(), "miss", function);
        const Quick found = lookUp(inside, given[0], size, write);
        inside.CreateCondBr(found.hit, hit, miss, likely(inside));

        inside.SetInsertPoint(hit);
        auto translated = to_vector(given);
        translated[0] = found.address;
        Value *value = quick(inside, translated);
        inside.CreateRet(result->isVoidTy() ? nullptr : value);

        inside.SetInsertPoint(miss);
        // A jump leaves this function without a frame. With one, LLVM 19 would align the stack by
        // popping into a register that the convention preserves.
        Value *jump = thunk(inside, sized + ".slow", result, given, slow);
        cast<CallInst>(jump)->setTailCallKind(CallInst::TCK_MustTail);
        return jump;
    });
}

namespace {

Value *theAddress(Builder & /*builder*/, ArrayRef<Value *> given) {
    return given[0];
}

} // namespace

Value *Runtime::span(Builder &builder, Value *address, uint64_t size, bool write, Places places) {
    const auto slow = [&](Builder &inside, ArrayRef<Value *> given) {
        return call(inside, "__ringfort_span", pointer,
                    {given[0], number(size), number(write ? 1 : 0)});
    };
    return lookUpFirst(builder, write ? "span.write" : "span.read", pointer, {address}, size, write,
                       places, theAddress, slow);
}

Value *Runtime::load(Builder &builder, Value *address, uint64_t size, Places places) {
    const auto slow = [&](Builder &inside, ArrayRef<Value *> given) {
        return call(inside, "__ringfort_load", pointer, {given[0], number(size)});
    };
    return lookUpFirst(builder, "load", pointer, {address}, size, false, places, theAddress, slow);
}

void Runtime::store(Builder &builder, Value *address, uint64_t size, Value *value, Places places) {
    const auto quick = [&](Builder &inside, ArrayRef<Value *> given) {
        Value *bits = inside.CreateTrunc(given[1], inside.getIntNTy(size * 8));
        return inside.CreateAlignedStore(bits, given[0], Align(1));
    };
    const auto slow = [&](Builder &inside, ArrayRef<Value *> given) {
        return call(inside, "__ringfort_store", none, {given[0], number(size), given[1]});
    };
    lookUpFirst(builder, "store", none, {address, value}, size, true, places, quick, slow);
}

void Runtime::move(Builder &builder, Value *to, Value *from, Value *size) {
    thunk(builder, "move", none, {to, from, size}, [&](Builder &inside, ArrayRef<Value *> given) {
        return call(inside, "__ringfort_memmove", pointer, given);
    });
}

void Runtime::fill(Builder &builder, Value *to, Value *byte, Value *size) {
    thunk(builder, "fill", none, {to, byte, size}, [&](Builder &inside, ArrayRef<Value *> given) {
        return call(inside, "__ringfort_memset", pointer, given);
    });
}

MDNode *likely(Builder &builder, bool outcome) {
    constexpr uint32_t often = 1 << 20;
    return MDBuilder(builder.getContext())
        .createBranchWeights(outcome ? often : 1, outcome ? 1 : often);
}

void onlyIf(Builder &builder, Value *condition, MDNode *weights) {
    Instruction *resume = &*builder.GetInsertPoint();
    builder.SetInsertPoint(
        SplitBlockAndInsertIfThen(condition, resume->getIterator(), false, weights));
}

Value *opaque(Builder &builder, Value *word) {
    if (isa<Constant>(word)) {
        return word;
    }
    FunctionType *type = FunctionType::get(word->getType(), {word->getType()}, false);
    CallInst *call = builder.CreateCall(InlineAsm::get(type, "", "=r,0", false), {word});
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(Attribute::WillReturn);
    return call;
}

Instruction *after(CallBase &call) {
    auto *invoke = dyn_cast<InvokeInst>(&call);
    return invoke == nullptr
               ? call.getNextNode()
               : &*SplitEdge(invoke->getParent(), invoke->getNormalDest())->getFirstInsertionPt();
}

AllocaInst *frameSlot(Builder &builder, Type *type) {
    BasicBlock &entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
    return Builder(&entry, entry.begin()).CreateAlloca(type);
}

} // namespace ringfort

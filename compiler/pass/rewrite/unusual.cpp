// Masked vectors, by-value arguments, `va_list`s, each CPU's intrinsics and inline assembly.
#include "cpu.h"
#include "markers.h"
#include "rewrite/rewriter.h"

#include <llvm/IR/InlineAsm.h>

namespace ringfort {

namespace {

/// A vector access, as the lanes that it may touch.
struct Lanes {
    /// One pointer, or one for each lane.
    Value *pointer = nullptr;
    /// A vector of `i1`, a vector whose signs count, or an integer with a bit for each lane.
    Value *mask = nullptr;
    /// What is stored, or what a load gives for a lane that is off.
    Value *data = nullptr;
    bool store = false;
    /// Whether the lanes that are on lie side by side in memory.
    bool packed = false;
    /// If present, lane `i` is `index[i] * scale` bytes from the pointer.
    Value *index = nullptr;
    Value *scale = nullptr;
};

std::optional<Lanes> lanesOf(const IntrinsicInst &call) {
    const auto at = [&](unsigned index) { return call.getArgOperand(index); };
    // Generic masks are the last argument of a store, and the last but one of a load.
    const unsigned last = call.arg_size() - 1;
    switch (call.getIntrinsicID()) {
    case Intrinsic::masked_load:
    case Intrinsic::masked_gather:
        return Lanes{at(0), at(last - 1), at(last)};
    case Intrinsic::masked_store:
    case Intrinsic::masked_scatter:
        return Lanes{at(1), at(last), at(0), true};
    case Intrinsic::masked_expandload:
        return Lanes{at(0), at(1), at(2), false, true};
    case Intrinsic::masked_compressstore:
        return Lanes{at(1), at(2), at(0), true, true};
    default:
        break;
    }
    StringRef name = call.getCalledFunction()->getName();
    if (!name.consume_front("llvm.x86.")) {
        return std::nullopt;
    }
    if (name.contains(".maskload.")) {
        return Lanes{at(0), at(1), Constant::getNullValue(call.getType())};
    }
    if (name.contains(".maskstore.")) {
        return Lanes{at(0), at(1), at(2), true};
    }
    if (name == "sse2.maskmov.dqu") {
        return Lanes{at(2), at(1), at(0), true};
    }
    if (name.starts_with("avx2.gather.") || name.starts_with("avx512.mask.gather")) {
        return Lanes{at(1), at(3), at(0), false, false, at(2), at(4)};
    }
    if (name.starts_with("avx512.mask.scatter")) {
        return Lanes{at(0), at(1), at(3), true, false, at(2), at(4)};
    }
    return std::nullopt;
}

unsigned laneCount(const Value *vector) {
    return cast<FixedVectorType>(vector->getType())->getNumElements();
}

Value *isOn(Builder &builder, Value *mask, unsigned lane) {
    Value *element = builder.CreateExtractElement(mask, lane);
    const unsigned bits = element->getType()->getPrimitiveSizeInBits();
    return builder.CreateIsNeg(builder.CreateBitCast(element, builder.getIntNTy(bits)));
}

/// Writes an ordinary access for each lane. A lane that is off uses a spare slot, not a branch.
Value *accessLanes(Rewriter &rewriter, Builder &builder, const Lanes &lanes) {
    Type *element = lanes.data->getType()->getScalarType();
    Value *spare = frameSlot(builder, element);
    Value *result = lanes.data;
    Value *next = lanes.pointer;
    const unsigned count =
        std::min(laneCount(lanes.data), lanes.index != nullptr ? laneCount(lanes.index) : ~0U);
    for (unsigned lane = 0; lane < count; ++lane) {
        Value *on = isOn(builder, lanes.mask, lane);
        Value *address = next;
        if (lanes.pointer->getType()->isVectorTy()) {
            address = builder.CreateExtractElement(lanes.pointer, lane);
        } else if (lanes.index != nullptr) {
            Value *index = builder.CreateSExt(builder.CreateExtractElement(lanes.index, lane),
                                              rewriter.runtime.word);
            address = builder.CreatePtrAdd(
                lanes.pointer,
                builder.CreateMul(index, builder.CreateZExt(lanes.scale, index->getType())));
        } else {
            Value *step =
                lanes.packed ? builder.CreateZExt(on, builder.getInt32Ty()) : builder.getInt32(1);
            next = builder.CreateGEP(element, next, step);
        }
        address = builder.Insert(SelectInst::Create(on, address, spare));
        rewriter.pointsTo.copyFacts(address, lanes.pointer);

        Value *given = builder.CreateExtractElement(lanes.data, lane);
        if (lanes.store) {
            builder.CreateAlignedStore(given, address, Align(1));
        } else {
            Value *loaded = builder.CreateAlignedLoad(element, address, Align(1));
            result =
                builder.CreateInsertElement(result, builder.CreateSelect(on, loaded, given), lane);
        }
    }
    // A gather with fewer indices than lanes clears the rest.
    for (unsigned lane = count; lane < laneCount(lanes.data); ++lane) {
        result = builder.CreateInsertElement(result, Constant::getNullValue(element), lane);
    }
    return result;
}

/// Keeps the instruction for plain memory, and goes lane by lane otherwise.
void expandLanes(Rewriter &rewriter, IntrinsicInst &call, const Lanes &lanes) {
    Builder builder(&call);
    Value *tagged = rewriter.runtime.isTagged(builder, lanes.pointer);
    if (tagged->getType()->isVectorTy()) {
        tagged = builder.CreateOrReduce(builder.CreateFreeze(tagged));
    }
    Instruction *inStore = nullptr;
    Instruction *plain = nullptr;
    SplitBlockAndInsertIfThenElse(tagged, call.getIterator(), &inStore, &plain);
    BasicBlock *after = call.getParent();
    call.moveBefore(*plain->getParent(), plain->getIterator());

    builder.SetInsertPoint(inStore);
    Value *result = accessLanes(rewriter, builder, lanes);
    if (!lanes.store) {
        builder.SetInsertPoint(after, after->begin());
        PHINode *either = builder.CreatePHI(call.getType(), 2);
        call.replaceAllUsesWith(either);
        either->addIncoming(&call, plain->getParent());
        either->addIncoming(result, inStore->getParent());
    }
}

/// The call itself would copy the argument with unchecked instructions.
void copyByValue(Rewriter &rewriter, CallBase &call, Use &argument) {
    Builder builder(&call);
    const unsigned index = argument.getOperandNo();
    AllocaInst *copy = frameSlot(builder, call.getParamByValType(index));
    copy->setAlignment(std::max(copy->getAlign(), call.getParamAlign(index).valueOrOne()));
    builder.CreateMemCpy(copy, copy->getAlign(), argument, Align(1),
                         call.getDataLayout().getTypeAllocSize(copy->getAllocatedType()));
    if (auto *plain = dyn_cast<CallInst>(&call); plain != nullptr && plain->isMustTailCall()) {
        rewriter.program.error(placeOf(call) +
                               ": a musttail call cannot pass a structure that may be in a store");
    } else if (plain != nullptr) {
        plain->setTailCall(false);
    }
    rewriter.pointsTo.copyContents(copy, argument);
    argument.set(copy);
}

/// Lends `size` bytes at the operand to one instruction, if they are in a store.
void lend(Rewriter &rewriter, Use &operand, uint64_t size, uint64_t loan) {
    Runtime &runtime = rewriter.runtime;
    auto *user = cast<Instruction>(operand.getUser());
    Builder builder(user);
    BasicBlock *before = user->getParent();
    Value *tagged = runtime.isTagged(builder, operand);
    onlyIf(builder, tagged);
    BasicBlock *lending = builder.GetInsertBlock();
    Value *mark = runtime.call(builder, markCall, runtime.word, {});
    Value *lent = runtime.call(builder, "__ringfort_lend", runtime.pointer,
                               {operand, runtime.number(size), runtime.number(loan)});

    builder.SetInsertPoint(user);
    const auto either = [&](Value *ifTagged, Value *otherwise) {
        PHINode *phi = builder.CreatePHI(ifTagged->getType(), 2);
        phi->addIncoming(ifTagged, lending);
        phi->addIncoming(otherwise, before);
        return phi;
    };
    operand.set(either(lent, operand));
    mark = either(mark, runtime.number(0));

    builder.SetInsertPoint(user->getNextNode());
    onlyIf(builder, tagged);
    runtime.call(builder, unwindCall, runtime.none, {mark});
}

/// An operand in memory has a size, and so can be lent. One in a register can lead anywhere.
void expandAssembly(Rewriter &rewriter, CallBase &call, Use &argument) {
    const auto *assembly = cast<InlineAsm>(call.getCalledOperand());
    // Much assembly reads memory without declaring it, so brackets count as well.
    const StringRef text = assembly->getAsmString();
    if (text.trim().empty() ||
        (call.doesNotAccessMemory() && text.find_first_of("([") == StringRef::npos)) {
        return;
    }
    Type *type = call.getParamElementType(argument.getOperandNo());
    const uint64_t size = type != nullptr && type->isSized()
                              ? call.getDataLayout().getTypeStoreSize(type).getFixedValue()
                              : 0;
    if (size != 0 && isa<CallInst>(call)) {
        lend(rewriter, argument, size, abi::loan_shared);
    } else {
        rewriter.refuse(call, argument, nullptr, "inline assembly");
    }
}

void expandIntrinsic(Rewriter &rewriter, IntrinsicInst &call, Use &argument) {
    if (isa<MemIntrinsic, VAEndInst>(call) || call.isAssumeLikeIntrinsic() ||
        call.doesNotAccessMemory() || call.getIntrinsicID() == Intrinsic::prefetch ||
        call.getIntrinsicID() == Intrinsic::stackrestore) {
        return;
    }
    const StringRef name = call.getCalledFunction()->getName();
    if (const std::optional<Lanes> lanes = lanesOf(call)) {
        if (lanes->pointer == argument) {
            expandLanes(rewriter, call, *lanes);
        }
    } else if (isa<VAStartInst, VACopyInst>(call)) {
        lend(rewriter, argument, cpuOf(rewriter.program.module).listBytes, abi::loan_write);
    } else if (name.contains(".ldu.dq")) {
        lend(rewriter, argument, call.getDataLayout().getTypeStoreSize(call.getType()),
             abi::loan_read);
    } else {
        rewriter.refuse(call, argument, nullptr, name);
    }
}

} // namespace

void expandUnusual(Rewriter &rewriter, Function &function) {
    SmallVector<Use *> suspects;
    for (Instruction &instruction : instructions(function)) {
        for (Use &operand : instruction.operands()) {
            const auto *call = dyn_cast<CallBase>(&instruction);
            if ((call != nullptr ? call->isArgOperand(&operand) : isa<VAArgInst>(instruction)) &&
                operand->getType()->isPtrOrPtrVectorTy() &&
                rewriter.pointsTo.mayBeInStore(operand)) {
                suspects.push_back(&operand);
            }
        }
    }
    for (Use *operand : suspects) {
        auto *call = dyn_cast<CallBase>(operand->getUser());
        if (call == nullptr) {
            lend(rewriter, *operand, cpuOf(rewriter.program.module).listBytes, abi::loan_write);
        } else if (call->isByValArgument(operand->getOperandNo())) {
            copyByValue(rewriter, *call, *operand);
        } else if (call->isInlineAsm()) {
            expandAssembly(rewriter, *call, *operand);
        } else if (auto *intrinsic = dyn_cast<IntrinsicInst>(call)) {
            expandIntrinsic(rewriter, *intrinsic, *operand);
        }
    }
}

} // namespace ringfort

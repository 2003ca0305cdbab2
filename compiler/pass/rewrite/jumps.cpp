#include "cpu.h"
#include "markers.h"
#include "rewrite/rewriter.h"

namespace ringfort {

namespace {

bool isSetjmp(const CallBase &call) {
    return is_contained({"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"},
                        call.getCalledOperand()->getName());
}

bool isLongjmp(const CallBase &call) {
    return is_contained({"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"},
                        call.getCalledOperand()->getName());
}

/// A mark kept in the frame, since registers do not survive a jump.
class SavedMark {
  public:
    SavedMark(Runtime &runtime, Function &function) : runtime(runtime) {
        Builder builder(&function.getEntryBlock().front());
        slot = frameSlot(builder, runtime.word);
    }
    void save(Instruction *before) {
        Builder builder = ifActive(before);
        builder.CreateStore(runtime.call(builder, markCall, runtime.word, {}), slot, true);
    }
    void unwind(Instruction *before) {
        Builder builder = ifActive(before);
        runtime.call(builder, unwindCall, runtime.none,
                     {builder.CreateLoad(runtime.word, slot, true)});
    }

  private:
    Builder ifActive(Instruction *before) {
        Builder builder(before);
        if (Value *active = runtime.isActive(builder); !isa<ConstantInt>(active)) {
            onlyIf(builder, active);
        }
        return Builder(&*builder.GetInsertPoint());
    }

    Runtime &runtime;
    Value *slot;
};

/// A jump buffer holds no pointer to itself, so the C library can be given a copy.
void redirectBuffer(Rewriter &rewriter, CallBase &call) {
    Runtime &runtime = rewriter.runtime;
    const uint64_t bufferBytes = cpuOf(rewriter.program.module).jumpBytes;
    Value *buffer = call.getArgOperand(0);
    Builder builder(&call);
    Value *copy = frameSlot(builder, ArrayType::get(runtime.word, bufferBytes / sizeof(uint64_t)));
    Value *tagged = runtime.isTagged(builder, buffer);
    call.setArgOperand(0, builder.CreateSelect(tagged, copy, buffer));
    if (isLongjmp(call)) {
        onlyIf(builder, tagged);
        runtime.move(builder, copy, buffer, runtime.number(bufferBytes));
        return;
    }
    builder.SetInsertPoint(after(call));
    onlyIf(builder, builder.CreateIsNull(&call));
    onlyIf(builder, tagged);
    runtime.move(builder, buffer, copy, runtime.number(bufferBytes));
}

bool catches(const BasicBlock &block) {
    const LandingPadInst *pad = block.getLandingPadInst();
    const auto terminates = [](const Instruction &each) {
        return calls(each, "__clang_call_terminate");
    };
    return pad != nullptr && pad->getNumClauses() > 0 && none_of(block, terminates);
}

void guardCatches(Runtime &runtime, Function &function) {
    const auto pads = to_vector(make_pointer_range(make_filter_range(function, catches)));
    if (pads.empty()) {
        return;
    }
    // The height of the stack of debts is the same all through most functions.
    const bool varies = any_of(instructions(function), [](const Instruction &each) {
        return calls(each, localCall) || calls(each, openMarker);
    });
    SavedMark mark(runtime, function);
    if (!varies) {
        mark.save(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    }
    for (BasicBlock *pad : pads) {
        for (BasicBlock *thrower : to_vector(predecessors(pad))) {
            if (varies) {
                mark.save(thrower->getTerminator());
            }
        }
        mark.unwind(&*pad->getFirstInsertionPt());
    }
}

} // namespace

void guardJumps(Rewriter &rewriter, Function &function) {
    guardCatches(rewriter.runtime, function);
    SmallVector<CallBase *> jumps;
    for (Instruction &instruction : instructions(function)) {
        auto *call = dyn_cast<CallBase>(&instruction);
        if (call != nullptr && call->arg_size() > 0 && (isSetjmp(*call) || isLongjmp(*call))) {
            jumps.push_back(call);
        }
    }
    for (CallBase *call : jumps) {
        if (isSetjmp(*call)) {
            SavedMark mark(rewriter.runtime, function);
            mark.save(call);
            mark.unwind(after(*call));
        }
        if (rewriter.pointsTo.mayBeInStore(call->getArgOperand(0))) {
            redirectBuffer(rewriter, *call);
        }
    }
}

} // namespace ringfort

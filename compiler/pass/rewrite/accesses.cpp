// Gives each run of accesses a quick path and a slow one.
//
// The slow path is a copy of the run in which each access calls the runtime, and so it is right for
// any pointer: absent, straddling or into a direct store. A group keeps its translation between
// runs in a variable, which is null when there is none. Any slow path may drop translations, so
// each sets the other groups' variables to null.
#include "markers.h"
#include "rewrite/groups.h"
#include "rewrite/rewriter.h"

#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

namespace ringfort {

namespace {

/// Larger copies are left to the runtime, whose call costs little beside them.
constexpr uint64_t largestInlineCopy = 128;

/// `if (condition) quick else slow`, around some instructions of one block.
struct Fork {
    BasicBlock *quick;
    BasicBlock *slow;
    BasicBlock *after;
    /// From each instruction, now in `quick`, to its copy in `slow`.
    ValueToValueMapTy copies;

    Fork(Value *condition, Instruction *first, Instruction *last, PointsTo &pointsTo) {
        BasicBlock *before = first->getParent();
        after = before->splitBasicBlock(last->getNextNode());
        quick = before->splitBasicBlock(first);
        slow = BasicBlock::Create(before->getContext(), "", before->getParent());
        before->getTerminator()->eraseFromParent();
        Builder builder(before);
        builder.CreateCondBr(condition, quick, slow, likely(builder));

        for (Instruction &instruction : *quick) {
            Instruction *copy = instruction.clone();
            copy->insertInto(slow, slow->end());
            RemapInstruction(copy, copies, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals);
            copies[&instruction] = copy;
        }
        for (Instruction &instruction : *quick) {
            if (instruction.isUsedOutsideOfBlock(quick)) {
                PHINode *either = PHINode::Create(instruction.getType(), 2, "", after->begin());
                pointsTo.copyFacts(either, &instruction);
                instruction.replaceUsesOutsideBlock(either, quick);
                either->addIncoming(&instruction, quick);
                either->addIncoming(copies[&instruction], slow);
            }
        }
    }

    Instruction *copyOf(Instruction *instruction) {
        return cast<Instruction>(copies[instruction]);
    }
};

class Checker {
  public:
    Checker(Rewriter &rewriter, Function &function)
        : program(rewriter.program), runtime(rewriter.runtime), pointsTo(rewriter.pointsTo),
          function(function) {}

    void run(const Groups &groups) {
        for (const Group &group : groups.groups) {
            if (group.runs > 1 && program.likelyInStore(group.places)) {
                Builder builder(&function.getEntryBlock().front());
                variables[&group] = frameSlot(builder, runtime.pointer);
            }
        }
        for (const Run &run : groups.runs) {
            if (run.group != nullptr) {
                checkRun(run);
            } else if (auto *bulk = dyn_cast<MemIntrinsic>(run.first)) {
                checkBulk(run, *bulk);
            } else {
                checkAtomic(run);
            }
        }
        if (!variables.empty()) {
            DominatorTree dominators(function);
            PromoteMemToReg(to_vector(make_second_range(variables)), dominators);
        }
        RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
    }

  private:
    static Value *moved(Builder &builder, Value *pointer, int64_t bytes) {
        return bytes == 0 ? pointer : builder.CreatePtrAdd(pointer, builder.getInt64(bytes));
    }

    /// A base that an earlier run loaded has since been replaced by a phi.
    Value *baseOf(const Run &run) {
        const Member &member = run.members.front();
        APInt offset(64, 0);
        Value *base = member.access.pointer->get()->stripAndAccumulateConstantOffsets(
            function.getDataLayout(), offset, true);
        Builder builder(run.first);
        return moved(builder, base, offset.getSExtValue() - member.offset);
    }

    void forgetOthers(Builder &builder, const Run &run) {
        for (const Group *other : run.others) {
            if (AllocaInst *variable = variables.lookup(other)) {
                builder.CreateStore(runtime.null(), variable);
            }
        }
    }

    void checkRun(const Run &run) {
        const Group &group = *run.group;
        Value *base = baseOf(run);
        Builder builder(run.first);
        AllocaInst *variable = variables.lookup(&group);
        const bool lookUp = program.likelyInStore(group.places);

        Quick quick{};
        if (!lookUp) {
            quick = {builder.CreateNot(runtime.isTagged(builder, base)), nullptr};
        } else if (run.leads) {
            quick = runtime.check(builder, moved(builder, base, group.low), group.size(),
                                  group.write, group.places);
        } else {
            quick.address = builder.CreateLoad(runtime.pointer, variable);
            quick.hit = builder.CreateIsNotNull(quick.address);
        }
        if (lookUp && run.leads && variable != nullptr) {
            builder.CreateStore(quick.address, variable);
        }

        const Access &only = run.members.front().access;
        if (run.members.size() == 1 && !only.write && only.size <= abi::largest_load &&
            (!lookUp || group.runs == 1)) {
            checkLoneLoad(run, base, quick);
            return;
        }

        Fork fork(quick.hit, run.first, run.last, pointsTo);
        for (const auto &[access, offset] : run.members) {
            // In the copy, an address is worked out afresh, so that only the base need stay alive.
            Instruction *copy = fork.copyOf(access.instruction());
            builder.SetInsertPoint(copy);
            unused.emplace_back(copy->getOperand(access.pointer->getOperandNo()));
            callRuntime(builder, *copy, moved(builder, base, offset), access.size, group.places);
            if (lookUp) {
                builder.SetInsertPoint(access.instruction());
                unused.emplace_back(access.pointer->get());
                access.pointer->set(moved(builder, quick.address, offset - group.low));
            }
        }
        builder.SetInsertPoint(fork.slow->getTerminator());
        forgetOthers(builder, run);
        if (variable != nullptr && (run.leads || run.repeats)) {
            Value *start = moved(builder, base, group.low);
            builder.CreateStore(
                runtime.span(builder, start, group.size(), group.write, group.places), variable);
        }
    }

    /// Both paths end in the same load, which can then be folded into the instruction that uses it.
    /// The address is worked out afresh: one that was hoisted from a loop would now be spilled.
    void checkLoneLoad(const Run &run, Value *base, const Quick &quick) {
        const auto &[access, offset] = run.members.front();
        BasicBlock *before = run.first->getParent();
        Builder builder(run.first);
        Value *place = quick.address != nullptr ? quick.address : moved(builder, base, offset);
        onlyIf(builder, builder.CreateNot(quick.hit), likely(builder, false));
        Value *slow =
            runtime.load(builder, moved(builder, base, offset), access.size, run.group->places);
        forgetOthers(builder, run);

        PHINode *either = PHINode::Create(runtime.pointer, 2, "", run.first->getIterator());
        either->addIncoming(place, before);
        either->addIncoming(slow, builder.GetInsertBlock());
        unused.emplace_back(access.pointer->get());
        access.pointer->set(either);
    }

    /// Makes a load or a store go through the runtime.
    void callRuntime(Builder &builder, Instruction &access, Value *address, uint64_t size,
                     Places places) {
        if (auto *load = dyn_cast<LoadInst>(&access)) {
            if (size <= abi::largest_load) {
                load->setOperand(0, runtime.load(builder, address, size, places));
                return;
            }
            AllocaInst *copy = spare(builder, load->getType());
            runtime.move(builder, copy, address, runtime.number(size));
            load->setOperand(0, copy);
            load->setAlignment(copy->getAlign());
            return;
        }
        Value *value = access.getOperand(0);
        Type *type = value->getType();
        if (size <= sizeof(uint64_t) && isPowerOf2_64(size) && !type->isAggregateType() &&
            !type->isVectorTy()) {
            Value *bits = builder.CreateBitOrPointerCast(
                value, builder.getIntNTy(function.getDataLayout().getTypeSizeInBits(type)));
            runtime.store(builder, address, size, builder.CreateZExt(bits, runtime.word), places);
        } else {
            AllocaInst *copy = spare(builder, type);
            builder.CreateAlignedStore(value, copy, copy->getAlign());
            runtime.move(builder, address, copy, runtime.number(size));
        }
        builder.SetInsertPoint(access.getNextNode());
        access.eraseFromParent();
    }

    AllocaInst *spare(Builder &builder, Type *type) {
        AllocaInst *&slot = spares[type];
        if (slot == nullptr) {
            slot = frameSlot(builder, type);
            slot->setAlignment(Align(alignof(uint64_t)));
        }
        return slot;
    }

    void checkBulk(const Run &run, MemIntrinsic &bulk) {
        auto *copy = dyn_cast<MemTransferInst>(&bulk);
        const auto *constant = dyn_cast<ConstantInt>(bulk.getLength());
        const bool small = constant != nullptr && constant->getZExtValue() <= largestInlineCopy;
        Builder builder(&bulk);
        Value *hit = builder.getTrue();
        bool expectSlow = false;
        SmallVector<std::pair<Use *, Value *>, 2> translated;
        for (Use *pointer :
             {&bulk.getRawDestUse(), copy != nullptr ? &copy->getRawSourceUse() : nullptr}) {
            const Places places = pointer != nullptr ? pointsTo.places(*pointer) : 0;
            if (inStore(places)) {
                const bool write = pointer == &bulk.getRawDestUse();
                const Quick quick =
                    runtime.check(builder, *pointer, small ? constant->getZExtValue() : UINT64_MAX,
                                  write, places);
                hit = builder.CreateAnd(quick.hit, hit);
                translated.emplace_back(pointer, quick.address);
                expectSlow |= !small && program.likelyInStore(places);
            }
        }

        Value *size = builder.CreateZExt(bulk.getLength(), runtime.word);
        Value *second = copy != nullptr
                            ? copy->getRawSource()
                            : builder.CreateZExt(bulk.getArgOperand(1), builder.getInt32Ty());
        if (expectSlow) {
            runtime.call(builder, copy != nullptr ? "__ringfort_memmove" : "__ringfort_memset",
                         runtime.pointer, {bulk.getRawDest(), second, size});
            forgetOthers(builder, run);
            unused.emplace_back(hit);
            bulk.eraseFromParent();
            return;
        }
        Fork fork(hit, &bulk, &bulk, pointsTo);
        fork.copyOf(&bulk)->eraseFromParent();
        builder.SetInsertPoint(fork.slow->getTerminator());
        if (copy != nullptr) {
            runtime.move(builder, bulk.getRawDest(), second, size);
        } else {
            runtime.fill(builder, bulk.getRawDest(), second, size);
        }
        forgetOthers(builder, run);
        for (const auto &[pointer, address] : translated) {
            pointer->set(address);
        }
    }

    /// An atomic runs in place if it can, and otherwise on a copy that all threads share.
    void checkAtomic(const Run &run) {
        Instruction &atomic = *run.first;
        const Access access = accessesOf(atomic).front();
        Value *pointer = *access.pointer;
        const Places places = pointsTo.places(pointer);
        Builder builder(&atomic);
        const Quick quick = runtime.check(builder, pointer, access.size, access.write, places);
        Fork fork(quick.hit, &atomic, &atomic, pointsTo);
        access.pointer->set(quick.address);

        Instruction *slow = fork.copyOf(&atomic);
        builder.SetInsertPoint(slow);
        Value *inPlace = runtime.span(builder, pointer, access.size, access.write, places);
        forgetOthers(builder, run);
        Fork again(builder.CreateIsNotNull(inPlace), slow, slow, pointsTo);
        slow->setOperand(access.pointer->getOperandNo(), inPlace);

        Instruction *shared = again.copyOf(slow);
        builder.SetInsertPoint(shared);
        Value *mark = runtime.call(builder, markCall, runtime.word, {});
        shared->setOperand(
            access.pointer->getOperandNo(),
            runtime.call(builder, "__ringfort_lend", runtime.pointer,
                         {pointer, runtime.number(access.size), runtime.number(abi::loan_shared)}));
        builder.SetInsertPoint(shared->getNextNode());
        runtime.call(builder, unwindCall, runtime.none, {mark});
    }

    Program &program;
    Runtime &runtime;
    PointsTo &pointsTo;
    Function &function;
    MapVector<const Group *, AllocaInst *> variables;
    DenseMap<Type *, AllocaInst *> spares;
    /// Addresses that may have lost their last use.
    SmallVector<WeakTrackingVH> unused;
};

} // namespace

void checkAccesses(Rewriter &rewriter, const Effects &effects, Function &function) {
    Checker(rewriter, function)
        .run(findGroups(function, rewriter.program, rewriter.pointsTo, effects));
}

} // namespace ringfort

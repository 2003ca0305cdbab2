#include "oblivious/buffers.h"

#include "markers.h"
#include "oblivious/addresses.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>

namespace ringfort {

namespace {

/// Smaller chunks would cost as many accesses as their words.
constexpr uint64_t smallestChunk = 32;

class Planner {
  public:
    Planner(const Loop &loop, const Stream &stream, ArrayRef<Stream> all,
            const Surroundings &around)
        : loop(loop), stream(stream), all(all), around(around), evolution(around.evolution),
          orams(stream.places & around.program.obliviousStores()) {}

    Buffering run(bool isCounted) {
        plan.anchor = anchor(stream.start);
        const auto isDense = [&](const InnerTerm &term) {
            const auto *step = dyn_cast<SCEVConstant>(term.step);
            return step != nullptr &&
                   step->getAPInt().abs().ule(around.program.smallestBlock(orams));
        };
        const auto isHarmless = [&](BasicBlock *block) {
            return all_of(*block, [&](Instruction &each) { return tolerates(each); });
        };
        plan.possible = orams != 0 && plan.anchor != nullptr && all_of(stream.inner, isDense) &&
                        (!stream.write || (isCounted && writesEveryByte())) &&
                        all_of(loop.blocks(), isHarmless);
        return plan;
    }

  private:
    /// Null unless it is the same all through the loop.
    const SCEV *anchor(const SCEV *address) const {
        const auto *base = dyn_cast<SCEVUnknown>(evolution.getPointerBase(address));
        if (base == nullptr || isa<ConstantData>(base->getValue())) {
            return nullptr;
        }
        const SCEV *found = evolution.getUnknown(anchorOf(base->getValue()));
        return evolution.properlyDominates(found, loop.getHeader()) ? found : nullptr;
    }

    /// A byte that the loop does not write must not be committed: another thread may own it.
    bool writesEveryByte() {
        const auto *stride = dyn_cast<SCEVConstant>(stream.stride);
        if (stride == nullptr || !stream.inner.empty()) {
            return false;
        }
        SmallVector<std::pair<int64_t, int64_t>> spans;
        for (const auto &[access, offset] : stream.members) {
            if (access.write) {
                if (!around.dominators.dominates(access.instruction()->getParent(),
                                                 loop.getLoopLatch())) {
                    return false;
                }
                spans.emplace_back(offset, offset + access.size);
            }
        }
        sort(spans);
        int64_t end = spans.front().first;
        for (const auto &[low, high] : spans) {
            if (low > end) {
                return false;
            }
            end = std::max(end, high);
        }
        plan.writtenFrom =
            spans.front().first - cast<SCEVConstant>(stream.low)->getAPInt().getSExtValue();
        plan.written = end - spans.front().first;
        return stride->getAPInt().abs().ule(plan.written);
    }

    static bool has(const Stream &stream, const Access &access) {
        return any_of(stream.members,
                      [&](const auto &member) { return member.first.pointer == access.pointer; });
    }

    static MemoryLocation anywhereAround(const Access &access) {
        // Other metadata may hold for one round only.
        AAMDNodes types;
        types.TBAA = access.instruction()->getMetadata(LLVMContext::MD_tbaa);
        return MemoryLocation::getBeforeOrAfter(*access.pointer, types);
    }

    /// Whether the instruction can run while the stream's bytes are in a buffer.
    bool tolerates(Instruction &instruction) {
        if (instruction.isAtomic() || instruction.isVolatile() ||
            (stream.write && !isGuaranteedToTransferExecutionToSuccessor(&instruction))) {
            return false;
        }
        const SmallVector<Access, 2> accesses = accessesOf(instruction);
        if (const auto *call = dyn_cast<CallBase>(&instruction);
            call != nullptr && accesses.empty()) {
            // It must not be how the thread learns of another's writes, or publishes its own.
            return around.effects.of(*call) == Effect::None &&
                   (call->hasFnAttr(Attribute::NoSync) || call->onlyWritesMemory());
        }
        return !isa<VAArgInst>(instruction) &&
               all_of(accesses, [&](const Access &access) { return tolerates(access); });
    }

    bool tolerates(const Access &access) {
        const auto conflicts = [&](const auto &member) {
            return (member.first.write || access.write) &&
                   !around.aliases.isNoAlias(anywhereAround(member.first), anywhereAround(access));
        };
        if (has(stream, access) || (around.pointsTo.places(*access.pointer) & orams) == 0) {
            return true;
        }
        const SCEV *rival = anchor(evolution.getSCEV(*access.pointer));
        // The alias analysis speaks of one round, which says nothing of a pointer that changes.
        if (rival != nullptr ? none_of(stream.members, conflicts)
                             : !stream.write && !access.write) {
            return true;
        }
        const Stream *other = find_if(all, [&](const Stream &each) { return has(each, access); });
        if (other != all.end() && keepsApart(*other)) {
            return true;
        }
        if (rival != nullptr && !is_contained(plan.rivals, rival)) {
            plan.rivals.push_back(rival);
        }
        return rival != nullptr;
    }

    /// Two rows of a table are the same or far apart. The same does no harm if each round reads
    /// its element through one stream before it writes it through the other.
    bool keepsApart(const Stream &other) {
        const Stream &writer = stream.write ? stream : other;
        const Stream &reader = stream.write ? other : stream;
        const auto *stride = dyn_cast<SCEVConstant>(stream.stride);
        const auto staysInElement = [&](const Stream &each) {
            const auto *length = dyn_cast<SCEVConstant>(each.length);
            return each.inner.empty() && each.stride == stride &&
                   length->getAPInt().ule(stride->getAPInt().abs());
        };
        if (reader.write || !loop.isInnermost() || !staysInElement(reader) ||
            !staysInElement(writer)) {
            return false;
        }
        for (const Access &write : make_first_range(writer.members)) {
            for (const Access &read : make_first_range(reader.members)) {
                if (write.write &&
                    !around.dominators.dominates(read.instruction(), write.instruction())) {
                    return false;
                }
            }
        }
        const SCEV *distance =
            evolution.getMinusSCEV(evolution.getAddExpr(writer.start, writer.low),
                                   evolution.getAddExpr(reader.start, reader.low));
        if (isa<SCEVCouldNotCompute>(distance)) {
            return false;
        }
        const auto *known = dyn_cast<SCEVConstant>(distance);
        const uint64_t apart = known != nullptr
                                   ? known->getAPInt().abs().getZExtValue()
                                   : uint64_t{1}
                                         << std::min(evolution.getMinTrailingZeros(distance), 32U);
        if (apart < smallestChunk || stride->getAPInt().abs().ugt(apart)) {
            return false;
        }
        plan.mostBytes = std::min(plan.mostBytes, apart);
        return true;
    }

    const Loop &loop;
    const Stream &stream;
    const ArrayRef<Stream> all;
    const Surroundings &around;
    ScalarEvolution &evolution;
    const Places orams;
    Buffering plan;
};

Value *least(Builder &builder, Value *one, Value *other) {
    return builder.CreateBinaryIntrinsic(Intrinsic::umin, one, other);
}

/// Ends the builder's block with `if (condition) body()`, and goes on after it. Returns the two
/// blocks that lead there: the body's, and the one that skips it.
std::pair<BasicBlock *, BasicBlock *> appendIf(Builder &builder, Value *condition,
                                               function_ref<void()> body) {
    BasicBlock *before = builder.GetInsertBlock();
    auto *inside = BasicBlock::Create(builder.getContext(), "buffer", before->getParent());
    auto *after = BasicBlock::Create(builder.getContext(), "", before->getParent());
    builder.CreateCondBr(condition, inside, after);
    builder.SetInsertPoint(inside);
    body();
    inside = builder.CreateBr(after)->getParent();
    builder.SetInsertPoint(after);
    return {inside, before};
}

} // namespace

Buffering planBuffering(const Loop &loop, bool isCounted, const Stream &stream,
                        ArrayRef<Stream> all, const Surroundings &around) {
    return Planner(loop, stream, all, around).run(isCounted);
}

Buffer::Buffer(Builder &builder, const Program &program, Runtime &runtime, const Stream &stream,
               const Buffering &plan, function_ref<Value *(const SCEV *)> expand)
    : runtime(runtime), plan(plan) {
    Value *store =
        storeOf(builder, program, expand(plan.anchor != nullptr ? plan.anchor : stream.start));
    isDirect = isAmong(builder, store, stream.places & program.directStores());
    isServed = builder.CreateNot(isDirect);
    if (!plan.possible) {
        return;
    }
    for (const Access &access : make_first_range(stream.members)) {
        Instruction *instruction = access.instruction();
        reads |= !access.write;
        alignment = std::min(alignment, isa<MemIntrinsic>(instruction)
                                            ? 1
                                            : getLoadStoreAlignment(instruction).value());
    }
    const auto *stride = dyn_cast<SCEVConstant>(stream.stride);
    backward = stride != nullptr && stride->getAPInt().isNegative();
    step = stride != nullptr ? builder.getInt(stride->getAPInt().abs())
                             : builder.CreateFreeze(expand(stream.stride));
    length = builder.CreateFreeze(expand(stream.length));

    block = chunk = runtime.number(0);
    for (const auto &[number, used] : enumerate(program.stores)) {
        const Places own = stream.places & program.obliviousStores() & Places{1} << number;
        if (own != 0) {
            Value *here = isAmong(builder, store, own);
            block = builder.CreateSelect(here, runtime.number(used.store->pageSize), block);
            chunk = builder.CreateSelect(here, runtime.number(chunkOf(*used.store)), chunk);
        }
    }
    // A length is exact only up to the granule.
    Value *fits =
        builder.CreateICmpULT(length, least(builder, chunk, runtime.number(program.granule())));
    for (const SCEV *rival : plan.rivals) {
        fits = builder.CreateAnd(
            fits, builder.CreateICmpNE(store, storeOf(builder, program, expand(rival))));
    }
    isServed = builder.CreateOr(isServed, fits);
}

Value *Buffer::publicBits(Builder &builder, Value *bits) const {
    // LLVM would be free to turn a select into branches, and to test the bits first.
    return builder.CreateAnd(
        bits, opaque(builder, builder.CreateSExt(builder.CreateNot(isDirect), runtime.word)));
}

Value *Buffer::extent(Builder &builder, Value *more, Value *length) const {
    return builder.CreateAdd(builder.CreateMul(more, step), length);
}

/// Whether the whole loop is like a copy of a size that shows its alignment anyway.
Value *Buffer::isProgramsChoice(Builder &builder, Value *length) const {
    if (lastRound == nullptr) {
        return builder.getFalse();
    }
    return builder.CreateAnd(builder.CreateICmpEQ(step, length),
                             showsAlignment(builder, extent(builder, lastRound, length), block));
}

Value *Buffer::mustAvoid(Builder &builder, Value *size, Value *length) const {
    Value *shows = builder.CreateAnd(showsAlignment(builder, size, block),
                                     builder.CreateICmpUGT(size, runtime.number(alignment)));
    return builder.CreateAnd(shows, builder.CreateNot(isProgramsChoice(builder, length)));
}

Value *Buffer::moreRounds(Builder &builder, Value *last) {
    if (!plan.possible) {
        return runtime.number(0);
    }
    lastRound = last;
    // A loop that may end at any moment reads one block ahead. A byte is kept for `mustAvoid`.
    Value *room = builder.CreateSub(
        last != nullptr ? chunk : block,
        builder.CreateZExt(builder.CreateNot(isProgramsChoice(builder, length)), runtime.word));
    room = least(builder, room, runtime.number(plan.mostBytes));
    Value *more =
        builder.CreateUDiv(builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, room, length),
                           builder.CreateBinaryIntrinsic(Intrinsic::umax, step, runtime.number(1)));
    Value *skipsBlocks = builder.CreateICmpUGT(step, builder.CreateAdd(length, block));
    more = builder.CreateSelect(skipsBlocks, runtime.number(0), more);
    return builder.CreateSelect(builder.CreateIsNull(step), runtime.number(INT64_MAX), more);
}

Value *Buffer::fetch(Builder &builder, Value *first, Value *rounds, unsigned slot, Value *window) {
    if (!plan.possible) {
        return window;
    }
    address = first;
    more = rounds;
    Value *fetched = nullptr;
    const auto [inside, before] = appendIf(builder, isDirect, [&] {
        Value *size = extent(builder, more, length);
        size = builder.CreateAdd(
            size, builder.CreateZExt(mustAvoid(builder, size, length), runtime.word));
        Value *ahead = backward ? builder.CreateMul(more, step) : runtime.number(0);
        fetched = runtime.call(
            builder, fetchCall, runtime.pointer,
            {address, ahead, size, runtime.number(slot), runtime.number(reads ? 1 : 0)});
    });
    PHINode *either = builder.CreatePHI(runtime.pointer, 2);
    either->addIncoming(fetched, inside);
    either->addIncoming(window, before);
    return place = either;
}

void Buffer::commit(Builder &builder) {
    if (!plan.possible || plan.written == 0) {
        return;
    }
    appendIf(builder, isDirect, [&] {
        Value *written = runtime.number(plan.written);
        Value *size = extent(builder, more, written);
        Value *ahead =
            builder.CreateSub(backward ? builder.CreateMul(more, step) : runtime.number(0),
                              runtime.number(plan.writtenFrom));
        const auto write = [&](Value *skipped, Value *count) {
            Value *from = builder.CreateSub(skipped, ahead);
            runtime.call(builder, commitCall, runtime.none,
                         {builder.CreatePtrAdd(address, from), runtime.number(0), count,
                          builder.CreatePtrAdd(place, from)});
        };
        Value *avoid = mustAvoid(builder, size, written);
        Value *most = builder.CreateSub(size, builder.CreateZExt(avoid, runtime.word));
        write(runtime.number(0), most);
        appendIf(builder, avoid, [&] { write(most, runtime.number(1)); });
    });
}

} // namespace ringfort

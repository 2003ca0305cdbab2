#include "oblivious/fields.h"

#include "analysis/effects.h"
#include "oblivious/addresses.h"

#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace ringfort {

namespace {

constexpr const char *rolled = "ringfort.rolled";
constexpr const char *noUnrolling = "llvm.loop.unroll.disable";
/// Each copy has a slot in the frame.
constexpr uint64_t widestCopy = 512;
/// This bounds the questions that are put to the alias analysis.
constexpr size_t mostPassed = 512;

struct Field {
    Instruction *access;
    int64_t low;
    int64_t high;
};

/// Loads that can all be done at the first, or stores that can all wait for the last.
struct Fields {
    Value *base;
    bool write;
    SmallVector<Field> members;
    /// For loads: the stores that a further one would have to pass.
    SmallVector<Instruction *> passed;
};

std::pair<int64_t, int64_t> spanOf(ArrayRef<Field> fields) {
    std::pair span(INT64_MAX, INT64_MIN);
    for (const Field &field : fields) {
        span = {std::min(span.first, field.low), std::max(span.second, field.high)};
    }
    return span;
}

/// A power of two that divides every offset which an index adds to `base`, or 1 if none is seen.
uint64_t strideOf(const Value *base, const DataLayout &layout) {
    unsigned zeros = isa<GlobalVariable, GEPOperator>(base) ? Log2_64(widestCopy) : 0;
    while (const auto *sum = dyn_cast<GEPOperator>(base)) {
        for (auto index = gep_type_begin(sum); index != gep_type_end(sum); ++index) {
            if (!isa<Constant>(index.getOperand())) {
                const uint64_t scale = index.getSequentialElementStride(layout);
                const KnownBits known = computeKnownBits(index.getOperand(), layout);
                zeros = std::min(zeros, countr_zero(scale) + known.countMinTrailingZeros());
            }
        }
        base = sum->getPointerOperand();
    }
    return uint64_t{1} << zeros;
}

class Merger {
  public:
    Merger(const Program &program, PointsTo &pointsTo, AAResults &aliases)
        : program(program), pointsTo(pointsTo), aliases(aliases) {}

    void find(BasicBlock &block) {
        for (Instruction &instruction : block) {
            const auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction);
            if (isa<LoadInst, StoreInst>(instruction) && !instruction.isAtomic() &&
                !instruction.isVolatile()) {
                add(accessesOf(instruction).front());
            } else if ((intrinsic == nullptr || !intrinsic->isAssumeLikeIntrinsic()) &&
                       (instruction.mayReadFromMemory() || instruction.mayHaveSideEffects())) {
                close([](const Fields &) { return true; });
            }
        }
        close([](const Fields &) { return true; });
    }

    void apply() {
        for (const auto &[base, members] : closed) {
            merge(base, members);
        }
    }

  private:
    Places orams(const Value *pointer) const {
        return pointsTo.places(pointer) & program.obliviousStores();
    }

    bool mayOverlap(const Instruction *one, const Instruction *other) const {
        return !aliases.isNoAlias(MemoryLocation::get(one), MemoryLocation::get(other));
    }

    void add(const Access &access) {
        if (orams(*access.pointer) == 0) {
            return;
        }
        Instruction *instruction = access.instruction();
        APInt offset(64, 0);
        Value *base = access.pointer->get()->stripAndAccumulateConstantOffsets(
            instruction->getDataLayout(), offset, true);
        const int64_t low = offset.trunc(32).getSExtValue();
        const Field field{instruction, low, low + static_cast<int64_t>(access.size)};
        const uint64_t widest = std::min(widestCopy, program.smallestBlock(orams(*access.pointer)));
        const bool suits = offset.isSignedIntN(32) && access.size <= widest;

        const auto isItsOwn = [&](const Fields &fields) {
            return suits && fields.base == base && fields.write == access.write;
        };
        const auto meets = [&](const Instruction *other) { return mayOverlap(instruction, other); };
        close([&](const Fields &fields) {
            const auto [first, end] = spanOf(fields.members);
            const uint64_t size = std::max(end, field.high) - std::min(first, field.low);
            if (isItsOwn(fields)) {
                return size > widest || any_of(fields.passed, meets);
            }
            return fields.passed.size() > mostPassed || open.size() > mostPassed ||
                   (fields.write &&
                    any_of(fields.members, [&](const Field &each) { return meets(each.access); }));
        });

        Fields *own = find_if(open, isItsOwn);
        if (own != open.end()) {
            own->members.push_back(field);
        } else if (suits) {
            open.push_back({base, access.write, {field}, access.write ? Stores() : waiting()});
        }
        for (Fields &fields : open) {
            if (access.write && !fields.write) {
                fields.passed.push_back(instruction);
            }
        }
    }

    using Stores = SmallVector<Instruction *>;

    /// The stores that may not have reached memory yet.
    Stores waiting() const {
        Stores stores;
        for (const Fields &fields : open) {
            for (const Field &field : fields.write ? ArrayRef(fields.members) : ArrayRef<Field>()) {
                stores.push_back(field.access);
            }
        }
        return stores;
    }

    void close(function_ref<bool(const Fields &)> ends) {
        erase_if(open, [&](Fields &fields) {
            if (!ends(fields)) {
                return false;
            }
            // Another thread may own the bytes in a gap, so only loads can span one.
            sort(fields.members, [](Field one, Field other) { return one.low < other.low; });
            int64_t end = INT64_MIN;
            for (const Field &field : fields.members) {
                if (end == INT64_MIN || (fields.write && field.low > end)) {
                    closed.emplace_back(fields.base, SmallVector<Field>());
                }
                closed.back().second.push_back(field);
                end = std::max(end, field.high);
            }
            return true;
        });
    }

    void merge(Value *base, ArrayRef<Field> members) {
        const auto earlier = [](Field one, Field other) {
            return one.access->comesBefore(other.access);
        };
        Instruction *first = min_element(members, earlier)->access;
        Instruction *last = max_element(members, earlier)->access;
        const auto [low, high] = spanOf(members);
        const auto size = static_cast<uint64_t>(high - low);
        const Places places = orams(getLoadStorePointerOperand(first));

        Builder builder(first);
        const uint64_t known = std::max(strideOf(base, first->getDataLayout()),
                                        getLoadStoreAlignment(members.front().access).value());
        Value *block = builder.getInt64(program.smallestBlock(places));
        const bool avoid = size > known && showsAlignment(builder, builder.getInt64(size), block) ==
                                               builder.getTrue();
        // A vector alone is still several fields, which LLVM has merged.
        if (members.size() == 1 && !(avoid && getLoadStoreType(first)->isVectorTy())) {
            return;
        }

        Value *inOram = isAmong(builder, storeOf(builder, program, anchorOf(base)), places);
        Value *copy = frameSlot(builder, ArrayType::get(builder.getInt8Ty(), size + 1));
        Value *start = builder.Insert(
            GetElementPtrInst::Create(builder.getInt8Ty(), base, builder.getInt64(low)));
        Value *either = builder.Insert(SelectInst::Create(inOram, copy, start));
        pointsTo.copyFacts(start, getLoadStorePointerOperand(first));
        pointsTo.copyFacts(either, start, places);

        if (isa<LoadInst>(first)) {
            onlyIf(builder, inOram);
            builder.CreateMemCpy(copy, Align(1), start, Align(1), size + (avoid ? 1 : 0));
        } else {
            builder.SetInsertPoint(last->getNextNode());
            onlyIf(builder, inOram);
            const uint64_t most = size - (avoid ? 1 : 0);
            builder.CreateMemCpy(start, Align(1), copy, Align(1), most);
            if (avoid) {
                Value *skip = builder.getInt64(most);
                builder.CreateMemCpy(builder.CreatePtrAdd(start, skip), Align(1),
                                     builder.CreatePtrAdd(copy, skip), Align(1), 1);
            }
        }
        for (const Field &field : members) {
            builder.SetInsertPoint(field.access);
            accessesOf(*field.access)
                .front()
                .pointer->set(builder.CreatePtrAdd(either, builder.getInt64(field.low - low)));
            if (auto *load = dyn_cast<LoadInst>(field.access)) {
                load->setAlignment(Align(1));
            } else {
                cast<StoreInst>(field.access)->setAlignment(Align(1));
            }
        }
    }

    const Program &program;
    PointsTo &pointsTo;
    AAResults &aliases;
    SmallVector<Fields, 4> open;
    /// Each base with its fields, in order of address.
    SmallVector<std::pair<Value *, SmallVector<Field>>> closed;
};

} // namespace

void keepRolled(const LoopInfo &loops, const Program &program, const PointsTo &pointsTo) {
    const auto mayUseOram = [&](Instruction &instruction) {
        return any_of(accessesOf(instruction), [&](const Access &access) {
            return (pointsTo.places(*access.pointer) & program.obliviousStores()) != 0;
        });
    };
    for (Loop *loop : loops.getLoopsInPreorder()) {
        if (hasUnrollTransformation(loop) == TM_Unspecified &&
            any_of(loop->blocks(), [&](BasicBlock *block) { return any_of(*block, mayUseOram); })) {
            addStringMetadataToLoop(loop, noUnrolling, 1);
            addStringMetadataToLoop(loop, rolled, 1);
        }
    }
}

void allowUnrolling(const LoopInfo &loops) {
    for (const Loop *loop : loops.getLoopsInPreorder()) {
        if (getBooleanLoopAttribute(loop, rolled)) {
            loop->setLoopID(makePostTransformationMetadata(
                loop->getHeader()->getContext(), loop->getLoopID(), {rolled, noUnrolling}, {}));
        }
    }
}

void mergeFields(Function &function, const Program &program, PointsTo &pointsTo,
                 AAResults &aliases) {
    Merger merger(program, pointsTo, aliases);
    for (BasicBlock &block : function) {
        merger.find(block);
    }
    merger.apply();
}

} // namespace ringfort

#include "oblivious/addresses.h"

#include "analysis/effects.h"
#include "markers.h"
#include "runtime.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/Support/KnownBits.h>

namespace ringfort {

namespace {

/// The bits of an address that may be secret. The next is set only in one before a store's start.
constexpr unsigned secretBits = abi::store_shift - 1;
static_assert(abi::span <= uint64_t{1} << secretBits);
/// The search for an anchor gives up after so many values.
constexpr size_t longestSearch = 64;

Value *withoutOffsets(Value *pointer) {
    while (isa<GEPOperator, FreezeInst>(pointer) &&
           !isa<ConstantData>(cast<User>(pointer)->getOperand(0))) {
        pointer = cast<User>(pointer)->getOperand(0);
    }
    return pointer;
}

uint64_t numbered(unsigned store) {
    return abi::tag >> abi::store_shift | store;
}

/// Whether the bytes at the pointer are used, so that it cannot be a step on the way to others.
bool isAccessed(const Use &use) {
    auto *user = cast<Instruction>(use.getUser());
    return isa<MemIntrinsic>(user) || calls(*user, fetchCall) || calls(*user, commitCall) ||
           any_of(accessesOf(*user), [&](const Access &access) { return access.pointer == &use; });
}

/// A product hides that the low bits of `index * 24` are zeros. This sets them apart again.
Value *addOffset(Builder &builder, GetElementPtrInst &sum) {
    Value *offset = emitGEPOffset(&builder, sum.getDataLayout(), &sum, /*NoAssumptions=*/true);
    const KnownBits known = computeKnownBits(offset, sum.getDataLayout());
    const APInt low = APInt::getLowBitsSet(64, (known.Zero | known.One).countr_one());
    if (!low.isZero() && !isa<Constant>(offset)) {
        offset =
            builder.CreateOr(builder.CreateAnd(opaque(builder, offset), ~low), known.One & low);
    }
    return builder.CreatePtrAdd(sum.getPointerOperand(), offset);
}

/// The size of the largest element that the sum may step back over.
uint64_t widestStep(const GetElementPtrInst &sum) {
    uint64_t widest = 0;
    for (auto index = gep_type_begin(sum); index != gep_type_end(sum); ++index) {
        const auto *known = dyn_cast<ConstantInt>(index.getOperand());
        if (index.isSequential() && (known == nullptr || known->isNegative())) {
            const uint64_t count = known != nullptr ? known->getValue().abs().getZExtValue() : 1;
            widest = std::max<uint64_t>(
                widest, count * index.getSequentialElementStride(sum.getDataLayout()));
        }
    }
    return widest;
}

} // namespace

Value *anchorOf(Value *pointer) {
    SmallSetVector<Value *, 8> seen;
    seen.insert(withoutOffsets(pointer));
    Value *anchor = nullptr;
    for (size_t next = 0; next < seen.size(); ++next) {
        Value *value = seen[next];
        if (seen.size() > longestSearch ||
            (!isa<PHINode, SelectInst>(value) && std::exchange(anchor, value) != nullptr)) {
            return seen.front();
        }
        if (isa<PHINode, SelectInst>(value)) {
            for (Value *choice : cast<User>(value)->operands()) {
                if (choice->getType()->isPointerTy()) {
                    seen.insert(withoutOffsets(choice));
                }
            }
        }
    }
    return anchor != nullptr ? anchor : seen.front();
}

Value *storeOf(Builder &builder, const Program &program, Value *anchor) {
    const auto *global = program.globals.find(dyn_cast<GlobalVariable>(anchor));
    if (global != program.globals.end()) {
        return builder.getInt64(numbered(global->second));
    }
    // It rounds, so that an anchor a little before the start of a store counts as in it.
    Value *bits = builder.CreateFreeze(builder.CreatePtrToInt(anchor, builder.getInt64Ty()));
    Value *top = opaque(builder, builder.CreateLShr(bits, secretBits));
    return builder.CreateLShr(builder.CreateAdd(top, builder.getInt64(1)), 1);
}

Value *isAmong(Builder &builder, Value *store, Places places) {
    Value *found = nullptr;
    for (unsigned number = 0; number < abi::max_stores; ++number) {
        if ((places >> number & 1) != 0) {
            Value *same = builder.CreateICmpEQ(store, builder.getInt64(numbered(number)));
            found = found != nullptr ? builder.CreateOr(found, same) : same;
        }
    }
    return found != nullptr ? found : builder.getFalse();
}

Value *showsAlignment(Builder &builder, Value *size, Value *block) {
    Value *one = builder.getInt64(1);
    const auto isMultiple = [&](Value *of) {
        return builder.CreateIsNull(builder.CreateAnd(size, builder.CreateSub(of, one)));
    };
    // Compilers make 16 and 32 bytes out of smaller fields, so the ORAM does not ask about those.
    Value *isAsked = builder.CreateIsNull(builder.CreateAnd(size, 16 | 32));
    return builder.CreateOr(builder.CreateAnd(isMultiple(size), isAsked), isMultiple(block));
}

void pinAddresses(Function &function, Program &program, PointsTo &pointsTo) {
    // Anchors are found first, since a pinned address hides its own.
    SmallVector<std::tuple<Instruction *, WeakTrackingVH, Places>> found;
    for (Instruction &instruction : instructions(function)) {
        const Places orams = pointsTo.places(&instruction) & program.obliviousStores();
        if (orams != 0 && instruction.getType()->isPointerTy() &&
            isa<GetElementPtrInst, SelectInst, PHINode, FreezeInst>(instruction)) {
            if (Value *anchor = anchorOf(&instruction); anchor != &instruction) {
                found.emplace_back(&instruction, anchor, orams);
            }
        }
    }
    for (const auto &[address, anchor, orams] : found) {
        const std::optional<BasicBlock::iterator> next = address->getInsertionPointAfterDef();
        if (!next) {
            continue;
        }
        Builder builder(address->getParent(), *next);
        auto *sum = dyn_cast<GetElementPtrInst>(address);
        // Any other may be far from its object, and come back later.
        const bool isNear = sum != nullptr && sum->isInBounds();
        Value *exact = address;
        if (sum != nullptr) {
            program.widestStep = std::max(program.widestStep, isNear ? widestStep(*sum) : 0);
            exact = addOffset(builder, *sum);
            pointsTo.copyFacts(exact, sum);
            sum->replaceAllUsesWith(exact);
            sum->eraseFromParent();
        }
        if (isa<Constant>(exact)) {
            continue;
        }
        auto uses = to_vector(make_pointer_range(exact->uses()));
        erase_if(uses, [&](const Use *use) { return !isNear && !isAccessed(*use); });
        if (uses.empty()) {
            continue;
        }
        Value *store = storeOf(builder, program, anchor);
        Value *bits = builder.CreatePtrToInt(exact, builder.getInt64Ty());
        Value *inside =
            builder.CreateOr(builder.CreateAnd(bits, maskTrailingOnes<uint64_t>(secretBits)),
                             builder.CreateShl(store, abi::store_shift));
        Value *pinned = builder.CreateIntToPtr(
            builder.CreateSelect(isAmong(builder, store, orams), inside, bits), exact->getType());
        pointsTo.copyFacts(pinned, exact);
        for (Use *use : uses) {
            use->set(pinned);
        }
    }
}

} // namespace ringfort

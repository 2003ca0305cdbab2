#include "loops/streams.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>

namespace ringfort {

namespace {

/// Accesses further apart than this are separate streams.
constexpr int64_t widestStream = 256;
/// An innermost loop must do at least this many rounds in a granule, or a check in each is quicker.
constexpr uint64_t fewestRoundsInGranule = 8;

class StreamFinder {
  public:
    StreamFinder(const Loop &loop, uint64_t granule, PredicatedScalarEvolution &assumed)
        : loop(loop), granule(granule), assumed(assumed), evolution(*assumed.getSE()),
          word(Type::getInt64Ty(loop.getHeader()->getContext())) {}

    /// Adds the access to a stream, if its address is linear.
    void add(const Access &access, Places places, const Loop *innermost) {
        const SCEV *address = evolution.getSCEVAtScope(*access.pointer, innermost);
        if (loop.isInnermost() && repeats(loop) != nullptr && onlyWrapsAt32Bits(address)) {
            const SCEV *linear = assumed.getAsAddRec(*access.pointer);
            address = linear != nullptr ? linear : address;
        }
        Stream made{nullptr, evolution.getZero(word), {}, {{access, 0}}, access.write, places};
        while (!evolution.isLoopInvariant(address, &loop)) {
            const auto *linear = dyn_cast<SCEVAddRecExpr>(address);
            if (linear == nullptr || !linear->isAffine() ||
                !linear->getLoop()->contains(innermost)) {
                return;
            }
            const SCEV *step = linear->getStepRecurrence(evolution);
            if (!evolution.isLoopInvariant(step, &loop) || !suits(*linear->getLoop(), step)) {
                return;
            }
            if (linear->getLoop() == &loop) {
                made.stride = step;
            } else {
                made.inner.push_back({linear->getLoop(), step});
            }
            address = linear->getStart();
        }
        made.start = address;
        if (none_of(streams, [&](Stream &stream) { return join(stream, made); })) {
            streams.push_back(std::move(made));
        }
    }

    SmallVector<Stream> finish() {
        for (Stream &stream : streams) {
            measure(stream);
        }
        erase_if(streams, [&](const Stream &stream) {
            return evolution.getUnsignedRangeMin(stream.length).ugt(granule / 2);
        });
        return std::move(streams);
    }

  private:
    /// A narrower index is meant to wrap, as that of a ring buffer is.
    bool onlyWrapsAt32Bits(const SCEV *address) const {
        const auto extendsFrom = [&](bool wide) {
            return SCEVExprContains(address, [&](const SCEV *part) {
                return isa<SCEVZeroExtendExpr, SCEVSignExtendExpr>(part) &&
                       !evolution.isLoopInvariant(part, &loop) &&
                       part->operands().front()->getType()->isIntegerTy(32) == wide;
            });
        };
        return extendsFrom(true) && !extendsFrom(false);
    }

    /// The most times that a loop can go round again, as a word, if that is the same all through
    /// ours.
    const SCEV *repeats(const Loop &inner) const {
        const SCEV *count = evolution.getSymbolicMaxBackedgeTakenCount(&inner);
        if (isa<SCEVCouldNotCompute>(count) || !evolution.isLoopInvariant(count, &loop) ||
            evolution.getTypeSizeInBits(count->getType()) > word->getBitWidth()) {
            return nullptr;
        }
        return evolution.getNoopOrZeroExtend(count, word);
    }

    bool suits(const Loop &moving, const SCEV *step) const {
        if (&moving != &loop && (repeats(moving) == nullptr || !moving.isLoopSimplifyForm())) {
            return false;
        }
        // A step that is not known here is a row of a matrix, as a rule.
        const auto *known = dyn_cast<SCEVConstant>(step);
        return !moving.isInnermost() ||
               (known != nullptr && known->getAPInt().abs().ule(granule / fewestRoundsInGranule));
    }

    bool join(Stream &stream, const Stream &other) const {
        if (stream.stride != other.stride || stream.inner != other.inner) {
            return false;
        }
        const auto *distance =
            dyn_cast<SCEVConstant>(evolution.getMinusSCEV(other.start, stream.start));
        if (distance == nullptr || !distance->getAPInt().abs().ule(widestStream)) {
            return false;
        }
        stream.members.emplace_back(other.members.front().first,
                                    distance->getAPInt().getSExtValue());
        stream.write |= other.write;
        stream.places |= other.places;
        return true;
    }

    /// Both factors of each inner loop's reach are capped, so that the product cannot wrap round
    /// to something small. A negative step that is not a constant counts as a huge one.
    void measure(Stream &stream) const {
        int64_t low = 0;
        int64_t high = 0;
        for (const auto &[access, offset] : stream.members) {
            low = std::min(low, offset);
            high = std::max(high, offset + static_cast<int64_t>(access.size));
        }
        stream.low = evolution.getConstant(word, low, true);
        stream.length = evolution.getConstant(word, high - low);

        const SCEV *cap = evolution.getConstant(word, granule);
        for (const auto &[inner, step] : stream.inner) {
            const bool backward = isa<SCEVConstant>(step) && evolution.isKnownNegative(step);
            const SCEV *size = backward ? evolution.getNegativeSCEV(step) : step;
            const SCEV *reach = evolution.getMulExpr(evolution.getUMinExpr(size, cap),
                                                     evolution.getUMinExpr(repeats(*inner), cap));
            stream.length = evolution.getAddExpr(stream.length, reach);
            stream.low = backward ? evolution.getMinusSCEV(stream.low, reach) : stream.low;
        }
    }

    const Loop &loop;
    const uint64_t granule;
    PredicatedScalarEvolution &assumed;
    ScalarEvolution &evolution;
    IntegerType *const word;
    SmallVector<Stream> streams;
};

} // namespace

SmallVector<Stream> findStreams(const Loop &loop, unsigned most, const Program &program,
                                const PointsTo &pointsTo, const LoopInfo &loops,
                                PredicatedScalarEvolution &assumed) {
    const auto nest = loop.getLoopsInPreorder();
    StreamFinder finder(loop, program.granule(), assumed);
    for (const Loop *part : reverse(nest)) {
        for (BasicBlock *block : part->blocks()) {
            for (Instruction &instruction : *block) {
                for (const Access &access : accessesOf(instruction)) {
                    const Places places = pointsTo.places(*access.pointer);
                    if (loops.getLoopFor(block) == part && inStore(places) &&
                        access.size <= widestStream) {
                        finder.add(access, places, part);
                    }
                }
            }
        }
    }
    const SmallVector<Stream> found = finder.finish();
    const auto moves = [](const Stream &stream) {
        return !stream.stride->isZero() || !stream.inner.empty();
    };
    SmallVector<Stream> streams = to_vector(make_filter_range(found, moves));
    if (!streams.empty()) {
        copy_if(found, std::back_inserter(streams), std::not_fn(moves));
    }
    streams.truncate(std::min<size_t>(streams.size(), most));
    return streams;
}

} // namespace ringfort

// Rewrites one loop, as `split.h` describes.
#pragma once

#include "loops/prepare.h"
#include "loops/streams.h"
#include "markers.h"
#include "oblivious/buffers.h"

#include <llvm/Transforms/Utils/Cloning.h>

namespace ringfort {

/// A stream's expressions, computed before the loop.
struct Expanded {
    Value *first;
    Value *stride;
    Value *low;
    Value *length;
    SmallVector<Value *, 2> steps;
    /// If it may be in a direct store.
    std::optional<Buffer> buffer;
};

/// A loop that is still to be considered, and the first slot that the loops round it leave free.
struct Candidate {
    BasicBlock *header;
    unsigned slot;
};

/// Splits one loop. The constructor uses the analyses and leaves them valid; `apply` needs none.
class Splitter {
  public:
    Splitter(const Loop &loop, SmallVector<Stream> found, unsigned slot,
             PredicatedScalarEvolution &assumed, SCEVExpander &expander, Runtime &runtime,
             const Surroundings &around)
        : loop(loop), streams(std::move(found)), slot(slot), runtime(runtime),
          granule(around.program.granule()), header(loop.getHeader()), latch(loop.getLoopLatch()),
          builder(header->getContext()) {
        ScalarEvolution &evolution = *assumed.getSE();
        wraps = expander.expandCodeForPredicate(&assumed.getPredicate(),
                                                loop.getLoopPreheader()->getTerminator());
        const auto expand = [&](const SCEV *value) {
            return expander.expandCodeFor(value, value->getType(),
                                          loop.getLoopPreheader()->getTerminator());
        };
        for (const Stream &stream : streams) {
            Expanded &values = expanded.emplace_back(
                Expanded{expand(evolution.getAddExpr(stream.start, stream.low)),
                         expand(stream.stride),
                         expand(stream.low),
                         expand(stream.length),
                         {},
                         {}});
            for (const InnerTerm &term : stream.inner) {
                values.steps.push_back(expand(term.step));
            }
        }
        const SCEV *count = evolution.getExitCount(&loop, latch);
        if (loop.isLoopExiting(latch) && isa<BranchInst>(latch->getTerminator()) &&
            !isa<SCEVCouldNotCompute>(count) &&
            evolution.getTypeSizeInBits(count->getType()) <= 64 &&
            expander.isSafeToExpandAt(count, loop.getLoopPreheader()->getTerminator())) {
            lastRound = expand(evolution.getNoopOrZeroExtend(count, runtime.word));
        }
        const bool isCounted = lastRound != nullptr && loop.getExitingBlock() == latch;
        builder.SetInsertPoint(loop.getLoopPreheader()->getTerminator());
        for (auto [stream, values] : zip(streams, expanded)) {
            if ((stream.places & around.program.directStores()) != 0) {
                values.buffer.emplace(builder, around.program, runtime, stream,
                                      planBuffering(loop, isCounted, stream, streams, around),
                                      expand);
            }
        }
    }

    void apply(PointsTo &pointsTo, SmallVectorImpl<Candidate> &next) {
        BasicBlock *preheader = loop.getLoopPreheader();
        loop.getUniqueExitBlocks(exits);
        copyLoop(pointsTo);
        for (const Loop *inner : loop) {
            next.push_back({inner->getHeader(), slot});
            next.push_back(
                {copyOf(inner->getHeader()), static_cast<unsigned>(slot + streams.size())});
        }

        top = block("chunk");
        entry = block("chunk.entry");
        done = block("chunk.done");
        bottom = block("chunk.next");
        preheader->getTerminator()->replaceSuccessorWith(header, top);
        builder.SetCurrentDebugLocation(latch->getTerminator()->getDebugLoc());
        carryValues(preheader);
        openWindows();
        redirectStreams();
        closeLoops();
    }

  private:
    BasicBlock *block(const Twine &name) const {
        return BasicBlock::Create(header->getContext(), name, header->getParent(), header);
    }
    template <class T> T *copyOf(T *original) {
        Value *copy = copies.lookup(original);
        return copy != nullptr ? cast<T>(copy) : original;
    }

    void copyLoop(PointsTo &pointsTo) {
        SmallVector<BasicBlock *> blocks;
        for (BasicBlock *original : loop.blocks()) {
            copies[original] = blocks.emplace_back(
                CloneBasicBlock(original, copies, ".quick", header->getParent()));
            for (Instruction &instruction : *original) {
                pointsTo.copyFacts(copyOf(&instruction), &instruction);
            }
        }
        remapInstructionsInBlocks(blocks, copies);
        for (BasicBlock *exit : exits) {
            for (PHINode &phi : exit->phis()) {
                for (unsigned index = 0, count = phi.getNumIncomingValues(); index < count;
                     ++index) {
                    if (loop.contains(phi.getIncomingBlock(index))) {
                        phi.addIncoming(copyOf(phi.getIncomingValue(index)),
                                        copyOf(phi.getIncomingBlock(index)));
                    }
                }
            }
        }
    }

    /// Moves the loop's variables out to the loop over chunks.
    void carryValues(BasicBlock *preheader) {
        const auto carry = [&](Value *first, Value *afterOne, Value *afterChunk) {
            builder.SetInsertPoint(bottom);
            PHINode *after = builder.CreatePHI(first->getType(), 2);
            after->addIncoming(afterOne, latch);
            after->addIncoming(afterChunk, done);
            builder.SetInsertPoint(top);
            PHINode *carried = builder.CreatePHI(first->getType(), 2);
            carried->addIncoming(first, preheader);
            carried->addIncoming(after, bottom);
            return std::pair(carried, after);
        };
        for (PHINode &phi : header->phis()) {
            Value *again = phi.getIncomingValueForBlock(latch);
            PHINode *carried =
                carry(phi.getIncomingValueForBlock(preheader), again, copyOf(again)).first;
            variables.emplace_back(&phi, carried);
            PHINode *copy = copyOf(&phi);
            copy->setIncomingValueForBlock(preheader, carried);
            copy->replaceIncomingBlockWith(preheader, entry);
        }
        Value *unset = PoisonValue::get(runtime.word);
        std::tie(round, nextRound) = carry(runtime.number(0), unset, unset);
    }

    /// How many more rounds than one a stream can do, if its first ends `spare` bytes before the
    /// edge of its granule and starts `within` bytes after the other edge.
    Value *moreRounds(Value *stride, Value *within, Value *spare) {
        if (const auto *known = dyn_cast<ConstantInt>(stride)) {
            if (known->isZero()) {
                return runtime.number(INT64_MAX);
            }
            return builder.CreateUDiv(known->isNegative() ? within : spare,
                                      builder.getInt(known->getValue().abs()));
        }
        return builder.CreateUDiv(
            spare, builder.CreateBinaryIntrinsic(Intrinsic::umax, stride, runtime.number(1)));
    }

    void openWindows() {
        builder.SetInsertPoint(top);
        Value *fits = builder.CreateNot(builder.CreateFreeze(wraps));
        Value *last = lastRound != nullptr ? builder.CreateFreeze(lastRound) : nullptr;
        Value *more = last != nullptr ? builder.CreateSub(last, round) : nullptr;
        SmallVector<Value *> addresses;
        for (Expanded &values : expanded) {
            // The loop may leave before it reaches an access, whose address can then be anything.
            Value *stride =
                isa<Constant>(values.stride) ? values.stride : builder.CreateFreeze(values.stride);
            Value *address = addresses.emplace_back(builder.CreateFreeze(
                builder.CreatePtrAdd(values.first, builder.CreateMul(round, stride))));
            Value *bits = builder.CreatePtrToInt(address, runtime.word);
            bits = values.buffer ? values.buffer->publicBits(builder, bits) : bits;
            Value *tagged = builder.CreateIsNeg(bits);
            Value *within = builder.CreateAnd(bits, granule - 1);
            Value *spare = builder.CreateSub(
                builder.CreateSub(runtime.number(granule), builder.CreateFreeze(values.length)),
                within);
            fits = builder.CreateAnd(
                builder.CreateNot(builder.CreateAnd(tagged, builder.CreateIsNeg(spare))), fits);
            Value *own = builder.CreateSelect(tagged, moreRounds(stride, within, spare),
                                              runtime.number(INT64_MAX));
            if (values.buffer) {
                fits = builder.CreateAnd(values.buffer->isServed, fits);
                own = builder.CreateSelect(values.buffer->isDirect,
                                           values.buffer->moreRounds(builder, last), own);
            }
            more =
                more != nullptr ? builder.CreateBinaryIntrinsic(Intrinsic::umin, more, own) : own;
        }
        BasicBlock *opening = block("chunk.windows");
        builder.CreateCondBr(fits, opening, header, likely(builder));

        builder.SetInsertPoint(opening);
        Value *opened = builder.getTrue();
        for (auto [index, stream, values, address] : enumerate(streams, expanded, addresses)) {
            std::optional<Buffer> &buffer = values.buffer;
            Value *window = runtime.call(
                builder, windowMarker, runtime.pointer,
                {buffer ? builder.CreateSelect(buffer->isDirect, runtime.null(), address) : address,
                 runtime.number(slot + index), runtime.number(stream.write ? 1 : 0),
                 runtime.number(stream.places)});
            window = buffer ? buffer->fetch(builder, address, more, slot + index, window) : window;
            opened =
                builder.CreateAnd(builder.CreateIsNotNull(windows.emplace_back(window)), opened);
        }
        builder.CreateCondBr(opened, entry, header, likely(builder));

        builder.SetInsertPoint(entry);
        rounds = builder.CreateNUWAdd(more, runtime.number(1));
        builder.CreateBr(copyOf(header));
    }

    /// Counts the rounds of the copy of a loop, from zero.
    PHINode *counter(const Loop &counted) {
        PHINode *&phi = counters[&counted];
        if (phi == nullptr) {
            BasicBlock *start = copyOf(counted.getHeader());
            phi = PHINode::Create(runtime.word, 2, "round", start->begin());
            BasicBlock *end = copyOf(counted.getLoopLatch());
            Value *next =
                Builder(end->getTerminator()).CreateAdd(phi, runtime.number(1), "", true, true);
            for (BasicBlock *before : predecessors(start)) {
                phi->addIncoming(before == end ? next : runtime.number(0), before);
            }
        }
        return phi;
    }

    void redirectStreams() {
        for (const auto &[stream, values, window] : zip(streams, expanded, windows)) {
            for (const auto &[access, offset] : stream.members) {
                Instruction *copy = copyOf(access.instruction());
                Builder at(copy);
                Value *bytes = at.CreateAdd(at.CreateSub(at.getInt64(offset), values.low),
                                            at.CreateNSWMul(counter(loop), values.stride));
                for (const auto &[term, step] : zip(stream.inner, values.steps)) {
                    bytes = at.CreateAdd(bytes, at.CreateNSWMul(counter(*term.loop), step));
                }
                copy->setOperand(access.pointer->getOperandNo(),
                                 at.CreateInBoundsPtrAdd(window, bytes));
            }
        }
    }

    /// Ends the copy after `rounds`, and the original after one.
    void closeLoops() {
        BasicBlock *start = copyOf(header);
        BasicBlock *end = copyOf(latch);
        Value *counted = counter(loop)->getIncomingValueForBlock(end);
        MDNode *hints = latch->getTerminator()->getMetadata(LLVMContext::MD_loop);
        latch->getTerminator()->setMetadata(LLVMContext::MD_loop, nullptr);
        end->getTerminator()->setMetadata(LLVMContext::MD_loop, nullptr);

        BasicBlock *closing = block("chunk.commit");
        builder.SetInsertPoint(closing);
        for (Expanded &values : expanded) {
            if (values.buffer) {
                values.buffer->commit(builder);
            }
        }
        builder.CreateBr(done);

        builder.SetInsertPoint(done);
        Value *reached = builder.CreateAdd(round, rounds);
        if (lastRound != nullptr) {
            // The copy's own test moves out here, which leaves it with one exit for the vectoriser.
            BasicBlock *exit =
                *find_if(successors(latch), [&](BasicBlock *each) { return each != header; });
            builder.CreateCondBr(builder.CreateICmpUGT(reached, lastRound), exit, bottom);
            exit->replacePhiUsesWith(end, done);
            end->getTerminator()->eraseFromParent();
            builder.SetInsertPoint(end);
        } else {
            builder.CreateBr(bottom);
            BasicBlock *test = block("chunk.test");
            end->getTerminator()->replaceSuccessorWith(start, test);
            start->replacePhiUsesWith(end, test);
            builder.SetInsertPoint(test);
        }
        builder.CreateCondBr(builder.CreateICmpEQ(counted, rounds), closing, start)
            ->setMetadata(LLVMContext::MD_loop, hints);

        builder.SetInsertPoint(latch->getTerminator());
        nextRound->setIncomingValueForBlock(latch, builder.CreateAdd(round, runtime.number(1)));
        nextRound->setIncomingValueForBlock(done, reached);
        latch->getTerminator()->replaceSuccessorWith(header, bottom);
        builder.SetInsertPoint(bottom);
        builder.CreateBr(top);
        for (const auto &[variable, carried] : variables) {
            variable->replaceAllUsesWith(carried);
            variable->eraseFromParent();
        }
    }

    const Loop &loop;
    const SmallVector<Stream> streams;
    const unsigned slot;
    Runtime &runtime;
    const uint64_t granule;
    BasicBlock *const header;
    BasicBlock *const latch;
    Builder builder;

    SmallVector<Expanded> expanded;
    /// Whether some index wraps round, so that the streams are not linear after all.
    Value *wraps = nullptr;
    /// The round in which the latch leaves the loop, if that is known beforehand.
    Value *lastRound = nullptr;

    ValueToValueMapTy copies;
    SmallVector<BasicBlock *> exits;
    /// The start and the end of the loop over chunks, and of one chunk.
    BasicBlock *top = nullptr;
    BasicBlock *bottom = nullptr;
    BasicBlock *entry = nullptr;
    BasicBlock *done = nullptr;
    SmallVector<std::pair<PHINode *, PHINode *>> variables;
    PHINode *round = nullptr;
    PHINode *nextRound = nullptr;
    Value *rounds = nullptr;
    SmallVector<Value *> windows;
    DenseMap<const Loop *, PHINode *> counters;
};

} // namespace ringfort

#include "rewrite/groups.h"

#include <llvm/ADT/PostOrderIterator.h>

namespace ringfort {

namespace {

/// A wider span straddles two granules more often, and then all its accesses are slow.
constexpr int64_t widestSpan = 192;
/// More translations than this would not stay in registers.
constexpr size_t mostOpen = 6;
/// The most other instructions that a run copies into its slow path to reach its next access.
constexpr unsigned longestGap = 6;

/// Whether the source names a member of a structure here, as clang's aliasing tags tell.
bool isMember(const Instruction &access) {
    const MDNode *tag = access.getMetadata(LLVMContext::MD_tbaa);
    return tag != nullptr && tag->getOperand(0) != tag->getOperand(1);
}

using Open = SmallVector<Group *, mostOpen>;

class GroupFinder {
  public:
    GroupFinder(Function &function, Program &program, const PointsTo &pointsTo,
                const Effects &effects)
        : program(program), pointsTo(pointsTo), effects(effects), dominators(function),
          loops(dominators), sharing(program.enables("sharing") && !function.hasOptNone()) {
        for (BasicBlock &block : function) {
            if (any_of(block, [&](const Instruction &each) { return dropsTranslations(each); })) {
                for (const Loop *loop = loops.getLoopFor(&block); loop != nullptr;
                     loop = loop->getParentLoop()) {
                    calling.insert(loop);
                }
            }
        }
        for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function)) {
            visit(*block);
        }
    }

    Groups found;

  private:
    bool dropsTranslations(const Instruction &instruction) const {
        const auto *call = dyn_cast<CallBase>(&instruction);
        return call != nullptr && !isa<MemIntrinsic>(call) && effects.of(*call) != Effect::None;
    }

    /// The groups that are open on every way into the block.
    Open openAt(BasicBlock &block) {
        const Loop *loop = loops.isLoopHeader(&block) ? loops.getLoopFor(&block) : nullptr;
        if (calling.contains(loop)) {
            return {};
        }
        std::optional<Open> common;
        for (BasicBlock *before : predecessors(&block)) {
            if (loop != nullptr && loop->contains(before)) {
                continue;
            }
            const Open there = openAfter.lookup(before);
            if (!common) {
                common = there;
            }
            erase_if(*common, [&](Group *group) { return !is_contained(there, group); });
        }
        if (loop != nullptr) {
            carried[loop] = common.value_or(Open());
        }
        return common.value_or(Open());
    }

    void visit(BasicBlock &block) {
        open = openAt(block);
        current = nullptr;
        for (Instruction &instruction : block) {
            const SmallVector<Access, 2> accesses = accessesOf(instruction);
            const auto *bulk = dyn_cast<MemIntrinsic>(&instruction);
            const auto suspect = [&](const Value *pointer) {
                return pointsTo.mayBeInStore(pointer);
            };
            const bool checked = bulk != nullptr
                                     ? any_of(bulk->args(), suspect)
                                     : !accesses.empty() && suspect(*accesses[0].pointer);
            program.statistics.accesses += bulk != nullptr || !accesses.empty() ? 1 : 0;
            program.statistics.checked += checked ? 1 : 0;

            if (checked && (bulk != nullptr || instruction.isAtomic())) {
                start(instruction, nullptr, true);
                current = nullptr;
            } else if (checked) {
                add(accesses[0]);
            } else if (dropsTranslations(instruction)) {
                open.clear();
                current = nullptr;
            } else if (isa<CallBase, AllocaInst>(instruction) || ++gap > longestGap) {
                current = nullptr;
            }
        }
        openAfter[&block] = open;
    }

    void start(Instruction &instruction, Group *group, bool leads) {
        BasicBlock *block = instruction.getParent();
        const Loop *innermost = loops.getLoopFor(block);
        const bool repeats =
            group != nullptr && innermost != nullptr && !innermost->contains(group->home);
        current = &found.runs.emplace_back(
            Run{group, {}, &instruction, &instruction, leads, repeats, {}});
        program.statistics.checks += leads ? 1 : 0;

        // A loop's next round starts with the groups that were open before its first.
        current->others.append(open);
        for (const Loop *loop = innermost; loop != nullptr; loop = loop->getParentLoop()) {
            current->others.append(carried.lookup(loop));
        }
        erase(current->others, group);
    }

    /// Programs take a file apart byte by byte, and read their own structures by name or in words.
    Places placesOf(const Access &access) const {
        const Places places = pointsTo.places(*access.pointer);
        const bool parses = access.size == 1 && !access.write && !isMember(*access.instruction());
        return parses && (places & program.fileStores()) != 0 ? places & ~plainHeap : places;
    }

    void add(const Access &access) {
        Instruction &instruction = *access.instruction();
        APInt offset(64, 0);
        Value *base = access.pointer->get()->stripAndAccumulateConstantOffsets(
            instruction.getDataLayout(), offset, true);
        if (!offset.isSignedIntN(32)) {
            base = *access.pointer;
            offset = 0;
        }
        const int64_t low = offset.getSExtValue();
        const int64_t high = low + static_cast<int64_t>(access.size);

        // A write that may not happen must not make a page dirty, so it starts its own group.
        const auto suits = [&](const Group *group) {
            return group->base == base &&
                   std::max(high, group->high) - std::min(low, group->low) <= widestSpan &&
                   (!access.write || group->write || group->home == instruction.getParent());
        };
        const auto known = find_if(reverse(open), suits);
        const bool leads = known == open.rend();
        Group *group =
            leads ? &found.groups.emplace_back(Group{base, low, high, placesOf(access),
                                                     access.write, 0, instruction.getParent()})
                  : *known;
        group->low = std::min(group->low, low);
        group->high = std::max(group->high, high);
        group->write |= access.write;

        erase(open, group);
        if (open.size() == mostOpen) {
            open.erase(open.begin());
        }
        if (current == nullptr || current->group != group) {
            start(instruction, group, leads);
            ++group->runs;
        }
        if (sharing) {
            open.push_back(group);
        }
        current->members.push_back({access, low});
        current->last = &instruction;
        gap = 0;
    }

    Program &program;
    const PointsTo &pointsTo;
    const Effects &effects;
    DominatorTree dominators;
    LoopInfo loops;
    const bool sharing;

    /// The loops with a call that drops translations.
    DenseSet<const Loop *> calling;
    DenseMap<const Loop *, Open> carried;
    DenseMap<const BasicBlock *, Open> openAfter;
    /// The least recently used comes first.
    Open open;
    Run *current = nullptr;
    unsigned gap = 0;
};

} // namespace

Groups findGroups(Function &function, Program &program, const PointsTo &pointsTo,
                  const Effects &effects) {
    return std::move(GroupFinder(function, program, pointsTo, effects).found);
}

} // namespace ringfort

// What is left to do once the loops have been split.
#include "loops/split.h"

#include "markers.h"

#include <llvm/Transforms/Utils/LoopUtils.h>

namespace ringfort {

namespace {

constexpr size_t largestUnrolled = 24;

} // namespace

void keepCheckedLoopsScalar(const LoopInfo &loops, const PointsTo &pointsTo) {
    const auto isChecked = [&](Instruction &instruction) {
        return any_of(accessesOf(instruction),
                      [&](const Access &access) { return pointsTo.mayBeInStore(*access.pointer); });
    };
    for (Loop *loop : loops.getLoopsInPreorder()) {
        const auto hasChecks = [&](BasicBlock *block) { return any_of(*block, isChecked); };
        if (loop->isInnermost() && any_of(loop->blocks(), hasChecks)) {
            addStringMetadataToLoop(loop, "llvm.loop.isvectorized", 1);
            // In the heart of a nest, such as a walk down a column, the counting is a real share.
            if (loop->isOutermost() || loop->getNumBlocks() > 1 ||
                loop->getHeader()->size() > largestUnrolled) {
                loop->setLoopAlreadyUnrolled();
            }
        }
    }
}

void lowerWindows(Program &program, Runtime &runtime) {
    for (CallBase *window : callsOf(program.module, windowMarker)) {
        Value *address = window->getArgOperand(0);
        const bool write = constantArgument(*window, 2) != 0;
        const auto places = static_cast<Places>(constantArgument(*window, 3));
        Builder builder(window);
        runtime.hold(builder, address, constantArgument(*window, 1));
        const Quick quick = runtime.check(builder, address, 1, write, places);
        BasicBlock *before = window->getParent();
        onlyIf(builder, builder.CreateNot(quick.hit), likely(builder, false));
        Value *slow = runtime.span(builder, address, 1, write, places);

        PHINode *either = PHINode::Create(runtime.pointer, 2, "", window->getIterator());
        either->addIncoming(quick.address, before);
        either->addIncoming(slow, builder.GetInsertBlock());
        window->replaceAllUsesWith(either);
        window->eraseFromParent();
    }
}

} // namespace ringfort

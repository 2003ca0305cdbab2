// Calls that stand for something else between two steps of the pass. None reaches the output.
#pragma once

#include "program.h"

namespace ringfort {

/// `mark = open(store, id)` starts a `RINGFORT_IN`, and `close(mark, id)` ends it.
constexpr StringLiteral openMarker = "ringfort.open";
constexpr StringLiteral closeMarker = "ringfort.close";

/// `window(address, slot, write, places)` is where `address` can be used in place up to the edges
/// of its granule, or null. It stays valid until the same slot is used again.
constexpr StringLiteral windowMarker = "ringfort.window";

/// `extent(address, size, write)` is where all those bytes can be used in place, or null. It stays
/// valid until some other call.
constexpr StringLiteral extentCall = "__ringfort_extent";

/// `fetch(address, before, size, slot, read)` is where `address` is in a buffer that stands for
/// some bytes of an ORAM, or null. `commit(address, before, size, place)` writes them back.
constexpr StringLiteral fetchCall = "__ringfort_fetch";
constexpr StringLiteral commitCall = "__ringfort_commit";

/// The runtime's call for an annotated local. Its first argument is the store's number.
constexpr StringLiteral localCall = "__ringfort_local";
constexpr StringLiteral markCall = "__ringfort_mark";
constexpr StringLiteral unwindCall = "__ringfort_unwind";

inline bool calls(const Value &value, StringRef name) {
    const auto *call = dyn_cast<CallBase>(&value);
    return call != nullptr && call->getCalledOperand()->getName() == name &&
           isa<Function>(call->getCalledOperand());
}

/// Whether this is the same memory as its first argument, but at a plain address.
inline bool isTranslation(const Value &value) {
    return calls(value, windowMarker) || calls(value, extentCall) || calls(value, fetchCall);
}

/// Whether the pass itself wrote the call, and so knows that it takes store pointers.
inline bool isOurs(const CallBase &call) {
    const auto *callee = dyn_cast<Function>(call.getCalledOperand());
    return callee != nullptr && callee->isDeclaration() &&
           (callee->getName().starts_with("ringfort.") ||
            callee->getName().starts_with("__ringfort_"));
}

inline uint64_t constantArgument(const CallBase &call, unsigned index) {
    return cast<ConstantInt>(call.getArgOperand(index))->getZExtValue();
}

/// A copy of the list, so that the caller may erase them.
inline SmallVector<CallBase *> callsOf(const Module &module, StringRef name) {
    SmallVector<CallBase *> found;
    if (Function *function = module.getFunction(name)) {
        for (User *user : function->users()) {
            if (calls(*user, name)) {
                found.push_back(cast<CallBase>(user));
            }
        }
    }
    return found;
}

} // namespace ringfort

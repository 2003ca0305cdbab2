// The program being linked: its module, its request and the stores that it uses.
#pragma once

#include "request.h"

#include <abi.h>

namespace ringfort {

/// Where a pointer may point: a bit for each store, by its number, and `plainHeap`.
using Places = uint32_t;
constexpr Places anyStore = (Places{1} << abi::max_stores) - 1;
/// Only a hint, for choosing the cheaper of two checks that are both correct.
constexpr Places plainHeap = anyStore + 1;

constexpr bool inStore(Places places) {
    return (places & anyStore) != 0;
}

struct UsedStore {
    const Store *store;
    /// `upper.lower` for a store beneath another.
    std::string name;
    std::string options;
    /// Only the store above it uses it, so the program never holds a pointer to it.
    bool isLower = false;
    bool annotated = false;
};

/// Counts for `-fringfort-report=all`.
struct Statistics {
    uint64_t accesses = 0;
    uint64_t checked = 0;
    uint64_t checks = 0;
    uint64_t loops = 0;
    uint64_t wrapped = 0;
};

class Program {
  public:
    Program(Module &module, Request request);

    Module &module;
    const Request request;
    /// By number. Each is followed by those that it is stacked on.
    SmallVector<UsedStore> stores;
    /// The annotated global variables, with their stores' numbers.
    MapVector<GlobalVariable *, unsigned> globals;
    Statistics statistics;
    /// The largest element that a pointer into an ORAM may step back over.
    uint64_t widestStep = 0;

    /// The number of the store that an annotation at `where` names. Reports an unknown one.
    std::optional<unsigned> annotate(StringRef name, const Twine &where);
    /// The number of a store that a heap rule names.
    unsigned number(const HeapRule &rule) const;

    /// A library has no store of its own, but may be loaded by a program that has any.
    bool isLibrary() const {
        return request.output == Output::Library;
    }
    bool meetsStores() const {
        return isLibrary() || !stores.empty();
    }
    bool enables(StringRef optimisation) const {
        return request.policy.enables(optimisation);
    }
    /// Where the heap rules may put a block of `size` bytes, or of any size.
    Places heap(std::optional<uint64_t> size = std::nullopt) const;
    /// Every store that the program can meet.
    Places everyStore() const;
    /// Those of them that hold files.
    Places fileStores() const;
    Places directStores() const;
    /// The ORAMs. A library knows of none, and treats them as it does any direct store.
    Places obliviousStores() const;
    /// The size of the smallest block of these ORAMs.
    uint64_t smallestBlock(Places orams) const;
    /// The bytes at the start of a store that hold no object. In an ORAM, a pointer that steps
    /// back from the first object must keep its tag, and so must a buffer that starts ahead of it.
    uint64_t margin(const UsedStore &used) const;
    /// Whether such a pointer may be looked up in the TLB. One into a direct store must not be,
    /// because the entry's position would give away its address.
    bool mayLookUp(Places places) const;
    /// Whether looking it up at once is likely to be quicker than testing its tag first.
    bool likelyInStore(Places places) const;
    /// The unit of translation: the smallest page of any cached store.
    uint64_t granule() const;

    /// Null for a function that is instrumented or unknown.
    const Summary *summary(const Function *callee) const;

    /// Fails the link.
    void error(const Twine &message) const;
    void warn(const Twine &message) const;

  private:
    const Store *find(StringRef name, const Twine &where) const;
    std::optional<unsigned> use(StringRef name, const Twine &where);
    void useFileStores();
    Places storesWhere(function_ref<bool(const Store &)> wanted) const;
};

/// The most bytes of an ORAM that a loop has in a buffer.
uint64_t chunkOf(const Store &store);

/// The function that `call` names, whatever type it calls it by.
Function *calleeOf(const CallBase &call);
/// The name as the programmer wrote it.
std::string nameOf(const Value &value);
/// The function and, if it is known, the source line.
std::string placeOf(const Instruction &instruction);

} // namespace ringfort

#include "program.h"

#include "cxx.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>

namespace ringfort {

namespace {

constexpr uint64_t defaultGranule = 4096;
/// A chunk that is not aligned costs one access more than its blocks.
constexpr uint64_t blocksInChunk = 16;
constexpr uint64_t widestMargin = 1 << 20;

} // namespace

Program::Program(Module &module, Request asked) : module(module), request(std::move(asked)) {
    if (!isLibrary()) {
        for (const HeapRule &rule : request.policy.heap) {
            use(rule.store, "-fringfort-heap");
        }
        useFileStores();
    }
}

void Program::useFileStores() {
    if (!request.policy.files.empty() &&
        (request.isStatic || request.output == Output::Freestanding)) {
        error("a file-backed store stands between the program and the shared C library, so it "
              "cannot be in a static or freestanding link; in a RISC-V enclave, use "
              "`ringfort storage bind`");
        return;
    }
    for (const FileRule &rule : request.policy.files) {
        use(rule.store, "the pattern " + rule.pattern);
    }
}

const Store *Program::find(StringRef name, const Twine &where) const {
    const std::vector<Store> &known = request.policy.stores;
    const auto found = find_if(known, [&](const Store &store) { return store.name == name; });
    if (found == known.end()) {
        const auto names =
            map_range(known, [](const Store &store) { return StringRef(store.name); });
        error(where + ": unknown store `" + name + "`; the stores are " + join(names, ", "));
        return nullptr;
    }
    return &*found;
}

std::optional<unsigned> Program::use(StringRef name, const Twine &where) {
    for (const auto &[number, used] : enumerate(stores)) {
        if (used.name == name && !used.isLower) {
            return number;
        }
    }
    const Store *store = find(name, where);
    if (store == nullptr) {
        return std::nullopt;
    }
    SmallVector<UsedStore> stack{{store, store->name, store->options}};
    while (store->over && stack.size() <= abi::max_stores) {
        const Store *lower = find(*store->over, where);
        if (lower == nullptr) {
            return std::nullopt;
        }
        // An ORAM has no cache, so its options are meant for what is beneath it.
        const std::string handed = store->oblivious ? std::exchange(stack.back().options, "") : "";
        const std::string options = StringRef(lower->options + "," + handed).trim(',').str();
        stack.push_back({lower, stack.back().name + "." + lower->name, options, true});
        store = lower;
    }
    if (stores.size() + stack.size() > abi::max_stores) {
        error(where + ": a program can use at most " + Twine(abi::max_stores) +
              " stores, and each layer of a stack is one");
        return std::nullopt;
    }
    stores.append(stack);
    return stores.size() - stack.size();
}

std::optional<unsigned> Program::annotate(StringRef name, const Twine &where) {
    if (isLibrary()) {
        error(where + ": a shared library cannot name the store `" + name +
              "`, because stores belong to the program; link this code statically");
        return std::nullopt;
    }
    const std::optional<unsigned> number = use(name, where);
    if (number && stores[*number].store->fileBacked) {
        error(where + ": `" + name +
              "` holds files, which are chosen by pattern, and cannot be named in an annotation");
        return std::nullopt;
    }
    if (number) {
        stores[*number].annotated = true;
    }
    return number;
}

unsigned Program::number(const HeapRule &rule) const {
    const auto named = [&](const UsedStore &used) { return used.name == rule.store; };
    return find_if(stores, named) - stores.begin();
}

Places Program::heap(std::optional<uint64_t> size) const {
    if (isLibrary()) {
        return anyStore | plainHeap;
    }
    Places places = 0;
    for (const HeapRule &rule : request.policy.heap) {
        const bool covers = size ? rule.least <= *size && *size <= rule.most
                                 : rule.least <= 1 && rule.most >= abi::span;
        if (covers || !size) {
            places |= Places{1} << number(rule);
        }
        if (covers) {
            return places;
        }
    }
    return places | plainHeap;
}

Places Program::storesWhere(function_ref<bool(const Store &)> wanted) const {
    Places places = isLibrary() ? anyStore : 0;
    for (const auto &[number, used] : enumerate(stores)) {
        if (!used.isLower && wanted(*used.store)) {
            places |= Places{1} << number;
        }
    }
    return places;
}

Places Program::everyStore() const {
    return storesWhere([](const Store &) { return true; });
}

Places Program::fileStores() const {
    return storesWhere([](const Store &store) { return store.fileBacked; });
}

Places Program::directStores() const {
    return storesWhere([](const Store &store) { return store.direct; });
}

Places Program::obliviousStores() const {
    return isLibrary() ? 0 : storesWhere([](const Store &store) { return store.oblivious; });
}

uint64_t Program::smallestBlock(Places orams) const {
    uint64_t smallest = abi::fetched_bytes;
    for (const auto &[number, used] : enumerate(stores)) {
        if ((orams >> number & 1) != 0) {
            smallest = std::min(smallest, used.store->pageSize);
        }
    }
    return smallest;
}

uint64_t Program::margin(const UsedStore &used) const {
    if (used.isLower || !used.store->oblivious) {
        return 0;
    }
    const uint64_t bytes = std::max(chunkOf(*used.store), std::min(widestStep, widestMargin));
    return alignTo(bytes, used.store->pageSize);
}

bool Program::mayLookUp(Places places) const {
    return !isLibrary() && enables("tlb") && (places & directStores()) == 0;
}

bool Program::likelyInStore(Places places) const {
    return mayLookUp(places) && (places & heap() & plainHeap) == 0;
}

uint64_t Program::granule() const {
    std::optional<uint64_t> smallest;
    for (const UsedStore &used : stores) {
        if (!used.store->direct && !used.isLower) {
            smallest = std::min(used.store->pageSize, smallest.value_or(UINT64_MAX));
        }
    }
    return smallest.value_or(defaultGranule);
}

const Summary *Program::summary(const Function *callee) const {
    if (callee == nullptr || !callee->isDeclarationForLinker()) {
        return nullptr;
    }
    const auto found =
        request.summaries.find(GlobalValue::dropLLVMManglingEscape(callee->getName()).str());
    return found == request.summaries.end() ? nullptr : &found->second;
}

void Program::error(const Twine &message) const {
    module.getContext().emitError("ringfort: " + message);
}

void Program::warn(const Twine &message) const {
    if (request.report != Report::None) {
        errs() << "ringfort: " << message << "\n";
    }
}

uint64_t chunkOf(const Store &store) {
    return std::min(blocksInChunk * store.pageSize, abi::fetched_bytes);
}

Function *calleeOf(const CallBase &call) {
    return dyn_cast<Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
}

std::string nameOf(const Value &value) {
    StringRef name = GlobalValue::dropLLVMManglingEscape(value.getName());
    name.consume_back(instanceSuffix);
    return demangle(name);
}

std::string placeOf(const Instruction &instruction) {
    std::string place = nameOf(*instruction.getFunction());
    if (const DILocation *line = instruction.getDebugLoc();
        line != nullptr && line->getLine() != 0) {
        place += (" (" + line->getFilename() + ":" + Twine(line->getLine()) + ")").str();
    }
    return place;
}

} // namespace ringfort

#include "cxx.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace ringfort {

namespace {

constexpr StringLiteral standInPrefix = "ringfort.for.";
constexpr StringLiteral entryPrefix = "ringfort.entry.";
constexpr StringLiteral startName = "ringfort.start.cxx";
/// The last that is reserved for the implementation, so before any constructor of the program's.
constexpr int startPriority = 100;

/// Whether the mangled name is in `std`, for which every `S` here stands, or in `__gnu_cxx`.
bool isStandard(StringRef name) {
    if (!name.consume_front("_Z")) {
        return false;
    }
    name = name.ltrim("NKRO");
    return name.starts_with("S") || name.starts_with("9__gnu_cxx");
}

bool isNewOrDelete(StringRef name) {
    return is_contained({"_Znw", "_Zna", "_Zdl", "_Zda"}, name.take_front(4));
}

void rename(Function &function) {
    const Comdat *group = function.getComdat();
    if (group != nullptr &&
        (group->getName() != function.getName() || group->getUsers().size() > 1)) {
        return;
    }
    function.setName(function.getName() + instanceSuffix);
    if (group != nullptr) {
        function.setComdat(function.getParent()->getOrInsertComdat(function.getName()));
    }
}

void standIn(const Program &program, Function &ours, Function &original) {
    // A shared library cannot tell whether its program replaces the operators.
    if (!original.isDeclarationForLinker() ||
        (program.isLibrary() && isNewOrDelete(original.getName()))) {
        return;
    }
    original.replaceUsesWithIf(&ours, [&](const Use &use) {
        const auto *user = dyn_cast<Instruction>(use.getUser());
        return user == nullptr || user->getFunction() != &ours;
    });
}

void exportInstead(const Program &program, Function &entry, Function &original) {
    if (original.isDeclarationForLinker() || original.hasLocalLinkage() || program.isLibrary()) {
        return;
    }
    const std::string name = original.getName().str();
    original.setName(name + instanceSuffix);
    entry.setName(name);
    entry.setLinkage(original.getLinkage());
    entry.setVisibility(original.getVisibility());
    original.setLinkage(GlobalValue::InternalLinkage);
}

} // namespace

void separateFromLibrary(Module &module) {
    for (Function &function : module) {
        const StringRef name = function.getName();
        if (!isStandard(name) || name.ends_with(instanceSuffix)) {
            continue;
        }
        if (function.hasLinkOnceODRLinkage()) {
            rename(function);
        } else if (function.hasAvailableExternallyLinkage() &&
                   !function.hasFnAttribute(Attribute::AlwaysInline) &&
                   // The members of std::allocator are empty, and every string calls them.
                   !name.starts_with("_ZNSa")) {
            function.deleteBody();
        }
    }
}

void installStandIns(Program &program) {
    const auto isOfCxx = [](const Constant *kept) {
        return kept->getName().starts_with(standInPrefix) ||
               kept->getName().starts_with(entryPrefix) || kept->getName() == startName;
    };
    removeFromUsedLists(program.module, isOfCxx);
    if (!program.meetsStores()) {
        return;
    }
    if (Function *start = program.module.getFunction(startName);
        start != nullptr && !program.isLibrary()) {
        appendToGlobalCtors(program.module, start, startPriority);
    }
    for (Function &function : program.module) {
        StringRef name = function.getName();
        const bool isEntry = name.consume_front(entryPrefix);
        if (!isEntry && !name.consume_front(standInPrefix)) {
            continue;
        }
        if (Function *original = program.module.getFunction(name)) {
            (isEntry ? exportInstead : standIn)(program, function, *original);
        }
    }
}

SmallVector<Value *> stringArguments(const CallBase &call) {
    constexpr uint64_t stringBytes = 32;
    constexpr uint64_t pathBytes = 40;
    const std::string name = calleeOf(call)->getName().str();
    ItaniumPartialDemangler parts;
    if (parts.partialDemangle(name.c_str())) {
        return {};
    }
    SmallVector<Value *> found;
    // What a constructor's object holds is left over from before.
    for (unsigned index = parts.isCtorOrDtor() ? 1 : 0; index < call.arg_size(); ++index) {
        const uint64_t bytes = call.getParamDereferenceableBytes(index);
        if ((bytes == stringBytes && StringRef(name).contains("12basic_string")) ||
            (bytes == pathBytes && StringRef(name).contains("St10filesystem"))) {
            found.push_back(call.getArgOperand(index));
        }
    }
    return found;
}

} // namespace ringfort

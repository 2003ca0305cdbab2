#include "request.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Process.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace ringfort {

namespace {

constexpr StringLiteral policyMetadata = "ringfort.policy";
/// Nothing defines this symbol. Its name is what a linker without the plugin prints.
constexpr StringLiteral guardSymbol = "this_object_must_be_linked_by_ringfort_cc";

template <class Enum>
bool oneOf(const json::Value &value, Enum &out, json::Path path, ArrayRef<StringRef> names) {
    const auto *found = find(names, value.getAsString().value_or(""));
    if (found == names.end()) {
        path.report("unknown name");
        return false;
    }
    out = static_cast<Enum>(found - names.begin());
    return true;
}

} // namespace

// LLVM's JSON library finds these by their arguments' namespace.

static bool fromJSON(const json::Value &value, Role &out, json::Path path) {
    return oneOf(value, out, path, {"ignored", "shallow", "deep", "retained", "plain"});
}

static bool fromJSON(const json::Value &value, Output &out, json::Path path) {
    return oneOf(value, out, path, {"program", "library", "freestanding"});
}

static bool fromJSON(const json::Value &value, Report &out, json::Path path) {
    return oneOf(value, out, path, {"none", "uncovered", "all"});
}

static bool fromJSON(const json::Value &value, Term &out, json::Path path) {
    const StringRef text = value.getAsString().value_or("");
    const StringRef name = text.ltrim('*');
    out.depth = text.size() - name.size();
    return to_integer(name, out.index) ||
           oneOf(name, out.kind, path,
                 {"argument", "rest", "ret", "new", "outside", "wire", "mapped"});
}

static bool fromJSON(const json::Value &value, Summary &out, json::Path path) {
    json::ObjectMapper object(value, path);
    return object && object.mapOptional("arguments", out.arguments) &&
           object.mapOptional("rest", out.rest) && object.map("recipe", out.recipe) &&
           object.mapOptional("replace", out.replace) && object.mapOptional("always", out.always) &&
           object.map("size", out.size) && object.mapOptional("va", out.va) &&
           object.mapOptional("flows", out.flows) && object.mapOptional("calls", out.calls);
}

static bool fromJSON(const json::Value &value, Store &out, json::Path path) {
    json::ObjectMapper object(value, path);
    return object && object.map("name", out.name) && object.map("symbol", out.symbol) &&
           object.map("options", out.options) && object.map("settings", out.settings) &&
           object.map("direct", out.direct) && object.map("page_size", out.pageSize) &&
           object.map("over", out.over) && object.mapOptional("oblivious", out.oblivious) &&
           object.mapOptional("file_backed", out.fileBacked) && object.map("format", out.format);
}

static bool fromJSON(const json::Value &value, FileRule &out, json::Path path) {
    json::ObjectMapper object(value, path);
    return object && object.map("store", out.store) && object.map("pattern", out.pattern);
}

static bool fromJSON(const json::Value &value, HeapRule &out, json::Path path) {
    json::ObjectMapper object(value, path);
    return object && object.map("store", out.store) && object.map("least", out.least) &&
           object.map("most", out.most);
}

static bool fromJSON(const json::Value &value, Policy &out, json::Path path) {
    json::ObjectMapper object(value, path);
    return object && object.map("stores", out.stores) && object.map("heap", out.heap) &&
           object.map("options", out.options) && object.map("options_locked", out.optionsLocked) &&
           object.map("disable", out.disable) && object.mapOptional("files", out.files);
}

static bool fromJSON(const json::Value &value, Request &out, json::Path path) {
    json::ObjectMapper object(value, path);
    return object && object.map("policy", out.policy) && object.map("output", out.output) &&
           object.map("report", out.report) && object.map("level", out.level) &&
           object.mapOptional("is_static", out.isStatic) &&
           object.mapOptional("summaries", out.summaries);
}

namespace {

Expected<json::Object> readRequest() {
    const std::optional<std::string> path = sys::Process::GetEnv("RINGFORT_REQUEST");
    if (!path) {
        return createStringError("the plugin must be loaded by ringfort-cc");
    }
    auto file = MemoryBuffer::getFile(*path);
    if (!file) {
        return createFileError(*path, file.getError());
    }
    Expected<json::Value> request = json::parse((*file)->getBuffer());
    if (!request) {
        return request.takeError();
    }
    json::Object *object = request->getAsObject();
    return object != nullptr ? std::move(*object) : json::Object();
}

/// Fills in each part of the link's policy that no flag of the link has set. The objects that set
/// such a part must agree on it.
Error adoptFromObjects(json::Object &policy, const json::Object &defaults,
                       const NamedMDNode &records) {
    StringMap<StringRef> adoptedFrom;
    for (const MDNode *record : records.operands()) {
        const auto field = [&](unsigned index) {
            return cast<MDString>(record->getOperand(index))->getString();
        };
        Expected<json::Value> own = json::parse(field(0));
        if (!own) {
            return own.takeError();
        }
        for (const auto &[part, unset] : defaults) {
            const json::Value &value = (*own->getAsObject())[part];
            if (value != unset && policy[part] == unset) {
                policy[part] = value;
                adoptedFrom[part] = field(1);
            } else if (value != unset && policy[part] != value && adoptedFrom.contains(part)) {
                return createStringError(adoptedFrom[part] + " and " + field(1) +
                                         " were compiled with different -fringfort flags; compile "
                                         "them again, or give the flags that you want to the link");
            }
        }
    }
    return Error::success();
}

void removeGuards(Module &module) {
    GlobalVariable *guard = module.getGlobalVariable(guardSymbol);
    if (guard == nullptr) {
        return;
    }
    removeFromUsedLists(module,
                        [&](Constant *used) { return is_contained(used->operands(), guard); });
    for (User *user : make_early_inc_range(guard->users())) {
        auto *reference = cast<GlobalVariable>(user);
        reference->removeDeadConstantUsers();
        reference->eraseFromParent();
    }
    guard->eraseFromParent();
}

} // namespace

Error markObject(Module &module) {
    Expected<json::Object> request = readRequest();
    if (!request) {
        return request.takeError();
    }
    // Clang 19 adds its UnifiedLTO flag again to IR that has it, as with -save-temps.
    if (NamedMDNode *flags = module.getModuleFlagsMetadata()) {
        const SetVector<MDNode *> distinct(flags->op_begin(), flags->op_end());
        flags->clearOperands();
        for (MDNode *flag : distinct) {
            flags->addOperand(flag);
        }
    }
    LLVMContext &context = module.getContext();
    if (const json::Value &policy = (*request)["policy"]; !policy.getAsNull()) {
        module.getOrInsertNamedMetadata(policyMetadata)
            ->addOperand(
                MDNode::get(context, {MDString::get(context, formatv("{0}", policy).str()),
                                      MDString::get(context, module.getSourceFileName())}));
    }
    Constant *guard = module.getOrInsertGlobal(guardSymbol, Type::getInt8Ty(context));
    appendToUsed(module,
                 {new GlobalVariable(module, guard->getType(), true, GlobalValue::PrivateLinkage,
                                     guard, "ringfort.guard")});
    return Error::success();
}

Expected<Request> takeRequest(Module &module) {
    removeGuards(module);
    Expected<json::Object> object = readRequest();
    if (!object) {
        return object.takeError();
    }
    const json::Object *defaults = object->getObject("defaults");
    const NamedMDNode *records = module.getNamedMetadata(policyMetadata);
    if (defaults != nullptr && object->getObject("policy") == nullptr) {
        *object->get("policy") = json::Object(*defaults);
    }
    if (defaults != nullptr && records != nullptr) {
        if (Error error = adoptFromObjects(*object->getObject("policy"), *defaults, *records)) {
            return error;
        }
    }
    Request request;
    json::Path::Root root("the driver's request");
    if (!fromJSON(json::Value(std::move(*object)), request, root)) {
        return root.getError();
    }
    return request;
}

} // namespace ringfort

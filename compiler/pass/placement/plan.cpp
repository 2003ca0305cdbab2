#include "placement/plan.h"

#include <llvm/Support/FormatVariadic.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace ringfort {

namespace {

/// One of the runtime's structures, all of whose fields are words.
template <class Layout> class Record {
  public:
    Record &set(uint64_t offset, Constant *value) {
        words[offset / sizeof(uint64_t)] = value;
        return *this;
    }
    Constant *get() const {
        return ConstantStruct::getAnon(words);
    }

  private:
    std::array<Constant *, Layout::bytes / sizeof(uint64_t)> words{};
};

GlobalVariable *constant(Module &module, Constant *value, const Twine &name) {
    return new GlobalVariable(module, value->getType(), true, GlobalValue::PrivateLinkage, value,
                              name);
}

Constant *table(Module &module, ArrayRef<Constant *> records) {
    return constant(module, ConstantStruct::getAnon(module.getContext(), records),
                    "ringfort.table");
}

struct Globals {
    SmallVector<uint64_t> reserved;
    SmallVector<Constant *> records;
};

/// Addresses are fixed here, so that other variables can hold them from the start.
Globals placeGlobals(Program &program, Runtime &runtime) {
    Module &module = program.module;
    const DataLayout &layout = module.getDataLayout();
    if (GlobalVariable *annotations = module.getGlobalVariable("llvm.global.annotations")) {
        annotations->eraseFromParent();
    }
    removeFromUsedLists(module, [&](Constant *used) {
        return program.globals.contains(dyn_cast<GlobalVariable>(used));
    });

    Globals globals;
    for (const UsedStore &used : program.stores) {
        globals.reserved.push_back(program.margin(used));
    }
    SmallVector<std::tuple<Constant *, GlobalVariable *, uint64_t>> values;
    for (const auto &[variable, store] : program.globals) {
        const uint64_t size = layout.getTypeAllocSize(variable->getValueType());
        const uint64_t page = program.stores[store].store->pageSize;
        uint64_t offset = alignTo(globals.reserved[store], layout.getPreferredAlign(variable));
        if (offset % page + size > page) {
            offset = alignTo(offset, page);
        }
        globals.reserved[store] = offset + std::max<uint64_t>(size, 1);
        if (globals.reserved[store] > abi::span) {
            program.error("`" + nameOf(*variable) + "` is too large for a store");
        }

        const uint64_t bits = abi::tag | uint64_t{store} << abi::store_shift | offset;
        Constant *address = ConstantExpr::getIntToPtr(runtime.number(bits), runtime.pointer);
        if (Constant *value = variable->getInitializer(); !value->isNullValue()) {
            values.emplace_back(address, constant(module, value, "ringfort.value"), size);
        }
        variable->replaceAllUsesWith(address);
        variable->eraseFromParent();
    }
    program.globals.clear();

    for (const auto &[address, value, size] : values) {
        globals.records.push_back(Record<abi::Global>()
                                      .set(abi::Global::address, address)
                                      .set(abi::Global::value, value)
                                      .set(abi::Global::size, runtime.number(size))
                                      .get());
    }
    return globals;
}

SmallVector<Constant *> describeStores(Program &program, Runtime &runtime, const Globals &globals) {
    using Fields = abi::PlannedStore;
    SmallVector<Constant *> records;
    for (const auto &[number, used, reserved] : enumerate(program.stores, globals.reserved)) {
        const Store &store = *used.store;
        std::string patterns;
        for (const FileRule &rule : program.request.policy.files) {
            patterns += rule.store == used.name ? rule.pattern + "\n" : "";
        }
        Constant *format = store.format
                               ? program.module.getOrInsertGlobal(*store.format, runtime.word)
                               : runtime.null();
        records.push_back(Record<Fields>()
                              .set(Fields::name, runtime.text(used.name))
                              .set(Fields::operations,
                                   program.module.getOrInsertGlobal(store.symbol, runtime.word))
                              .set(Fields::direct, runtime.number(store.direct ? 1 : 0))
                              .set(Fields::page_size, runtime.number(store.pageSize))
                              .set(Fields::options, runtime.text(used.options))
                              .set(Fields::settings, runtime.text(store.settings))
                              .set(Fields::reserved, runtime.number(reserved))
                              .set(Fields::annotated, runtime.number(used.annotated ? 1 : 0))
                              .set(Fields::below, runtime.number(store.over ? number + 1 : 0))
                              .set(Fields::files, runtime.text(patterns))
                              .set(Fields::format, format)
                              .get());
    }
    return records;
}

SmallVector<Constant *> describeHeap(Program &program, Runtime &runtime) {
    SmallVector<Constant *> records;
    for (const HeapRule &rule : program.request.policy.heap) {
        records.push_back(Record<abi::HeapRule>()
                              .set(abi::HeapRule::store, runtime.number(program.number(rule)))
                              .set(abi::HeapRule::least, runtime.number(rule.least))
                              .set(abi::HeapRule::most, runtime.number(rule.most))
                              .get());
    }
    return records;
}

void definePlan(Program &program, Runtime &runtime) {
    using Fields = abi::Plan;
    Module &module = program.module;
    const Policy &policy = program.request.policy;
    const Globals globals = placeGlobals(program, runtime);
    Constant *plan =
        Record<Fields>()
            .set(Fields::stores, table(module, describeStores(program, runtime, globals)))
            .set(Fields::store_count, runtime.number(program.stores.size()))
            .set(Fields::heap, table(module, describeHeap(program, runtime)))
            .set(Fields::heap_count, runtime.number(policy.heap.size()))
            .set(Fields::globals, table(module, globals.records))
            .set(Fields::global_count, runtime.number(globals.records.size()))
            .set(Fields::granule_shift, runtime.number(Log2_64(program.granule())))
            .set(Fields::options, runtime.text(policy.options))
            .set(Fields::options_locked, runtime.number(policy.optionsLocked ? 1 : 0))
            .get();
    constant(module, plan, "__ringfort_plan_v" + Twine(abi::version))
        ->setLinkage(GlobalValue::ExternalLinkage);
}

void defineThread(Program &program, Runtime &runtime) {
    Function *thread =
        runtime.define("__ringfort_thread", FunctionType::get(runtime.pointer, false), nullptr);
    thread->setLinkage(GlobalValue::ExternalLinkage);
    Builder builder(&thread->getEntryBlock());
    if (program.stores.empty()) {
        builder.CreateRet(runtime.null());
        return;
    }
    builder.CreateRet(builder.CreateThreadLocalAddress(runtime.threadBlock()));
    GlobalAlias::create(GlobalValue::ExternalLinkage, "__ringfort_active", thread)
        ->setDSOLocal(false);
}

/// Defines the C library's functions on files as jumps to the runtime. The linker exports whatever
/// a shared library defines too, so the calls of other libraries also come here.
void interpose(Module &module) {
    for (const StringRef line : abi::interposed) {
        for (const StringRef name : split(line, ' ')) {
            GlobalValue *own = module.getNamedValue(name);
            if (own != nullptr && own->hasLocalLinkage()) {
                own->setName(name + ".local");
            } else if (own != nullptr && !own->isDeclarationForLinker()) {
                continue;
            }
            module.appendModuleInlineAsm(formatv(".pushsection .text\n"
                                                 ".weak {0}\n"
                                                 ".type {0}, @function\n"
                                                 "{0}: endbr64\n"
                                                 "jmp __ringfort_file_{1}@PLT\n"
                                                 ".size {0}, . - {0}\n"
                                                 ".popsection",
                                                 name, line.split(' ').first)
                                             .str());
        }
    }
}

} // namespace

void writePlan(Program &program, Runtime &runtime) {
    if (program.isLibrary()) {
        return;
    }
    definePlan(program, runtime);
    defineThread(program, runtime);
    if (program.fileStores() != 0) {
        interpose(program.module);
    }
    FunctionCallee start =
        runtime.function("__ringfort_start", FunctionType::get(runtime.none, false));
    appendToGlobalCtors(program.module, cast<Function>(start.getCallee()), 0);
}

} // namespace ringfort

#include "placement/annotations.h"

#include "markers.h"

#include <llvm/Transforms/Utils/EscapeEnumerator.h>

namespace ringfort {

namespace {

StringRef textOf(const Value *value) {
    StringRef text;
    getConstantStringInfo(value, text);
    return text;
}

std::string sourceLine(const Value *file, const Value *line) {
    return (textOf(file) + ":" + Twine(cast<ConstantInt>(line)->getZExtValue())).str();
}

struct Annotation {
    Value *target;
    unsigned store;
    std::string where;
};

/// Clang writes every kind of annotation as a target, a text, a file and a line.
std::optional<Annotation> read(Program &program, const User &operands) {
    StringRef name = textOf(operands.getOperand(1));
    if (!name.consume_front("ringfort:")) {
        return std::nullopt;
    }
    std::string where = sourceLine(operands.getOperand(2), operands.getOperand(3));
    const std::optional<unsigned> store = program.annotate(name, where);
    if (!store) {
        return std::nullopt;
    }
    return Annotation{operands.getOperand(0)->stripPointerCasts(), *store, std::move(where)};
}

void readGlobals(Program &program) {
    const GlobalVariable *list = program.module.getGlobalVariable("llvm.global.annotations");
    if (list == nullptr) {
        return;
    }
    for (const Use &entry : list->getInitializer()->operands()) {
        const std::optional<Annotation> annotation = read(program, *cast<User>(entry));
        if (!annotation) {
            continue;
        }
        auto *variable = dyn_cast<GlobalVariable>(annotation->target);
        const auto refuse = [&](StringRef reason) {
            program.error(annotation->where + ": `" + nameOf(*annotation->target) +
                          "` cannot be in a store, because " + reason);
        };
        if (variable == nullptr) {
            refuse("it is not a variable");
        } else if (variable->isThreadLocal()) {
            refuse("it is thread-local");
        } else if (variable->isDeclaration()) {
            refuse("uninstrumented code defines it");
        } else if (variable->hasSection()) {
            refuse("it has a section of its own");
        } else if (any_of(variable->users(), IsaPred<GlobalAlias>)) {
            refuse("it has an alias");
        } else if (program.globals.insert({variable, annotation->store}).first->second !=
                   annotation->store) {
            refuse("it is in another already");
        } else {
            // Otherwise the optimiser may copy its value, or take it to be near the code.
            variable->setConstant(false);
            variable->setExternallyInitialized(true);
        }
    }
}

using Locals = MapVector<AllocaInst *, unsigned>;

Locals takeLocals(Program &program, Function &function) {
    Locals locals;
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
        auto *call = dyn_cast<IntrinsicInst>(&instruction);
        const Intrinsic::ID id =
            call != nullptr ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
        if (id != Intrinsic::var_annotation && id != Intrinsic::ptr_annotation) {
            continue;
        }
        const std::optional<Annotation> annotation = read(program, *call);
        if (!annotation) {
            continue;
        }
        auto *variable = dyn_cast<AllocaInst>(annotation->target);
        if (id == Intrinsic::ptr_annotation) {
            program.error(annotation->where +
                          ": a member cannot be in a store by itself; annotate the whole variable");
        } else if (variable == nullptr) {
            program.error(annotation->where + ": this variable cannot be in a store, because it is "
                                              "passed or returned in its caller's memory");
        } else if (locals.insert({variable, annotation->store}).first->second !=
                   annotation->store) {
            program.error(annotation->where + ": this variable is in another store already");
        } else {
            call->eraseFromParent();
        }
    }
    return locals;
}

/// Each local becomes a debt of its thread, which is settled when the function returns.
void moveLocals(Runtime &runtime, Function &function, const Locals &locals) {
    const DataLayout &layout = function.getDataLayout();
    Builder entry(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    CallInst *mark = runtime.call(entry, markCall, runtime.word, {});

    for (const auto &[variable, store] : locals) {
        const bool early =
            variable->getParent() == mark->getParent() && variable->comesBefore(mark);
        Builder builder(early ? mark->getNextNode() : variable);
        Value *size = builder.CreateMul(
            builder.CreateZExt(variable->getArraySize(), runtime.word),
            runtime.number(layout.getTypeAllocSize(variable->getAllocatedType())));
        // An array of variable length can be declared many times in one call. The address of a
        // slot in the frame tells the runtime which of its debts the new one replaces.
        Value *key = variable->isStaticAlloca() ? static_cast<Value *>(runtime.null())
                                                : frameSlot(builder, builder.getInt8Ty());
        CallInst *moved = runtime.call(
            builder, localCall, runtime.pointer,
            {runtime.number(store), size, runtime.number(variable->getAlign().value()), key, mark});
        moved->addRetAttr(Attribute::NoAlias);
        moved->addFnAttr(Attribute::NoMerge);
        for (User *user : make_early_inc_range(variable->users())) {
            if (cast<Instruction>(user)->isLifetimeStartOrEnd()) {
                cast<Instruction>(user)->eraseFromParent();
            }
        }
        variable->replaceAllUsesWith(moved);
        variable->eraseFromParent();
    }

    EscapeEnumerator exits(function, "", /*HandleExceptions=*/false);
    while (Builder *exit = exits.Next()) {
        runtime.call(*exit, unwindCall, runtime.none, {mark});
    }
}

/// The header numbers the annotations within a file. Inlining will mix files, so they are numbered
/// again for the whole program.
void readScopes(Program &program, Runtime &runtime) {
    DenseMap<std::pair<Function *, Value *>, uint64_t> ids;
    const auto replace = [&](CallBase *call, StringRef marker, Value *first) {
        const uint64_t id =
            ids.try_emplace({call->getFunction(), call->getArgOperand(1)}, ids.size())
                .first->second;
        Builder builder(call);
        CallInst *made =
            runtime.call(builder, marker, call->getType(), {first, runtime.number(id)});
        made->addFnAttr(Attribute::NoMerge);
        call->replaceAllUsesWith(made);
        call->eraseFromParent();
        return made;
    };
    for (CallBase *call : callsOf(program.module, "ringfort_open_")) {
        const std::string where = sourceLine(call->getArgOperand(2), call->getArgOperand(3));
        const unsigned store = program.annotate(textOf(call->getArgOperand(0)), where).value_or(0);
        replace(call, openMarker, runtime.number(store))
            ->addFnAttr(Attribute::get(program.module.getContext(), "where", where));
    }
    for (CallBase *call : callsOf(program.module, "ringfort_close_")) {
        replace(call, closeMarker, call->getArgOperand(0));
    }
}

} // namespace

void readAnnotations(Program &program, Runtime &runtime) {
    readGlobals(program);
    for (Function &function : program.module) {
        if (const Locals locals = takeLocals(program, function); !locals.empty()) {
            moveLocals(runtime, function, locals);
        }
    }
    readScopes(program, runtime);
}

void lowerScopes(Program &program, Runtime &runtime) {
    for (const auto &[marker, name] :
         {std::pair<StringRef, StringRef>{openMarker, "__ringfort_scope"},
          {closeMarker, unwindCall}}) {
        for (CallBase *call : callsOf(program.module, marker)) {
            Builder builder(call);
            call->replaceAllUsesWith(
                runtime.call(builder, name, call->getType(), {call->getArgOperand(0)}));
            call->eraseFromParent();
        }
    }
}

} // namespace ringfort

// The edge of the instrumented code. A call that a summary covers goes through a wrapper, which
// all calls of the same shape share. Any other call is checked for store pointers.
#include "cxx.h"
#include "markers.h"
#include "rewrite/rewriter.h"

#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace ringfort {

void Rewriter::refuse(Instruction &user, Value *pointer, Value *callee, StringRef name) {
    uncovered.try_emplace(name.str(), placeOf(user));
    stopIfInStore(user, pointer, callee, name);
}

void Rewriter::stopIfInStore(Instruction &user, Value *pointer, Value *callee, StringRef name) {
    const std::string place = placeOf(user);
    if (pointer->getType()->isVectorTy()) {
        program.error(place + ": " + name +
                      " cannot take a vector of pointers that may be in a store");
        return;
    }
    Builder builder(&user);
    onlyIf(builder, runtime.isTagged(builder, pointer), likely(builder, false));
    runtime.call(builder, "__ringfort_unknown", runtime.none,
                 {pointer, callee != nullptr ? callee : runtime.null(),
                  name.empty() ? runtime.null() : runtime.text(name), runtime.text(place)});
}

namespace {

/// Every instrumented function is in this section, so its bounds tell ours from the rest.
constexpr StringLiteral textSection = "ringfort_text";

/// When a wrapper takes its slow path.
struct Trigger {
    bool always = false;
    /// Otherwise, when one of these arguments is tagged.
    SmallVector<unsigned, 4> arguments;
    /// The argument that points to room for the result, if that may be in a store.
    std::optional<unsigned> result;
};

class Edge {
  public:
    explicit Edge(Rewriter &rewriter)
        : rewriter(rewriter), program(rewriter.program), runtime(rewriter.runtime),
          pointsTo(rewriter.pointsTo) {}

    void guard(CallBase &call) {
        Function *callee = calleeOf(call);
        if (call.isInlineAsm() || isa<IntrinsicInst>(call) || isOurs(call)) {
            return;
        }
        if (callee == nullptr) {
            guardIndirect(call);
        } else if (const Summary *summary = program.summary(callee)) {
            wrap(call, *summary);
        } else if (callee->isDeclaration()) {
            for (Value *pointer : storePointers(call)) {
                rewriter.refuse(call, pointer, callee, nameOf(*callee));
            }
            for (Value *string : stringArguments(call)) {
                if (pointsTo.mayLeadToStore(string)) {
                    Value *text = Builder(&call).CreateLoad(runtime.pointer, string);
                    rewriter.refuse(call, text, callee, nameOf(*callee));
                }
            }
        }
    }

    /// Tells the runtime where this output's code is, for the checks in other outputs.
    void announce(ArrayRef<Function *> functions) {
        for (Function *function : functions) {
            if (!function->hasSection()) {
                function->setSection(textSection);
            }
        }
        for (const bool present : {true, false}) {
            Function *notice = runtime.define("ringfort.announce",
                                              FunctionType::get(runtime.none, false), nullptr);
            notice->setSection(textSection);
            Builder builder(&notice->getEntryBlock());
            builder.SetInsertPoint(builder.CreateRetVoid());
            onlyIf(builder, runtime.isActive(builder));
            runtime.call(builder, "__ringfort_library", runtime.none,
                         {bound("__start_"), bound("__stop_"), runtime.number(present ? 1 : 0)});
            (present ? appendToGlobalCtors : appendToGlobalDtors)(program.module, notice, 1,
                                                                  nullptr);
            if (!program.isLibrary()) {
                break;
            }
        }
    }

    /// False if some instrumented function that a pointer can reach lies outside the section.
    bool textIsExact = true;

  private:
    SmallVector<Value *> storePointers(const CallBase &call) const {
        const auto suspect = [&](const Use &argument) { return pointsTo.mayBeInStore(argument); };
        return to_vector_of<Value *>(make_filter_range(call.args(), suspect));
    }

    Constant *bound(StringRef prefix) {
        auto *symbol = cast<GlobalVariable>(
            program.module.getOrInsertGlobal((prefix + textSection).str(), runtime.word));
        symbol->setVisibility(GlobalValue::HiddenVisibility);
        return symbol;
    }

    void guardIndirect(CallBase &call) {
        const SmallVector<Value *> pointers = storePointers(call);
        if (pointers.empty() || !textIsExact || !pointsTo.mayLeave(call)) {
            return;
        }
        Builder builder(&call);
        Value *callee = call.getCalledOperand();
        onlyIf(builder,
               builder.CreateOr(builder.CreateICmpULT(callee, bound("__start_")),
                                builder.CreateICmpUGE(callee, bound("__stop_"))),
               likely(builder, false));
        for (Value *pointer : pointers) {
            rewriter.stopIfInStore(*builder.GetInsertPoint(), pointer, callee, "");
        }
    }

    Trigger triggerOf(CallBase &call, const Summary &summary) {
        Trigger trigger;
        trigger.always = summary.always || pointsTo.isPlaced(call) ||
                         (summary.maps() && program.fileStores() != 0);
        const bool wrappable = summary.recipe || !summary.replace.empty();
        for (const auto &[index, argument] : enumerate(call.args())) {
            const Role role = summary.role(index);
            trigger.always |= role == Role::Deep && wrappable && pointsTo.mayLeadToStore(argument);
            if (!argument->getType()->isPointerTy() || !pointsTo.mayBeInStore(argument)) {
                continue;
            }
            if (role == Role::Ignored) {
                if (call.paramHasAttr(index, Attribute::StructRet)) {
                    trigger.result = index;
                }
            } else if (wrappable && (role == Role::Shallow || role == Role::Deep)) {
                trigger.arguments.push_back(index);
            } else if (role == Role::Plain || pointsTo.isKeptPlain(argument)) {
                // Its summary says all there is to say, so it is not among the calls to cover.
                rewriter.stopIfInStore(call, argument, nullptr, nameOf(*calleeOf(call)));
            } else {
                rewriter.refuse(call, argument, nullptr, nameOf(*calleeOf(call)));
            }
        }
        return trigger;
    }

    void wrap(CallBase &call, const Summary &summary) {
        Trigger trigger = triggerOf(call, summary);
        if (trigger.result) {
            returnThroughCopy(call, *trigger.result);
        }
        if (!trigger.always && trigger.arguments.empty()) {
            return;
        }
        ++program.statistics.wrapped;
        if (trigger.always && !summary.replace.empty() && !program.isLibrary()) {
            call.setCalledFunction(runtime.function(summary.replace, call.getFunctionType()));
        } else {
            call.setCalledFunction(wrapper(call, summary, trigger));
        }
        call.removeFnAttr(Attribute::Memory);
    }

    /// The callee writes its result without a check.
    void returnThroughCopy(CallBase &call, unsigned index) {
        Builder builder(&call);
        Value *room = call.getArgOperand(index);
        AllocaInst *copy = frameSlot(builder, call.getParamStructRetType(index));
        call.setArgOperand(index, copy);
        if (auto *plain = dyn_cast<CallInst>(&call)) {
            plain->setTailCall(false);
        }
        builder.SetInsertPoint(after(call));
        builder.CreateMemCpy(room, Align(1), copy, copy->getAlign(),
                             call.getDataLayout().getTypeAllocSize(copy->getAllocatedType()));
    }

    Function *wrapper(const CallBase &call, const Summary &summary, const Trigger &trigger) {
        LLVMContext &context = call.getContext();
        Function *callee = calleeOf(call);
        // The wrapper of a variadic function takes just the arguments of this call.
        const auto types =
            to_vector(map_range(call.args(), [](const Use &each) { return each->getType(); }));
        FunctionType *type = FunctionType::get(call.getType(), types, false);
        const AttributeList attributes = passingAttributes(call);
        const auto [known, added] =
            wrappers.try_emplace({callee, type, attributes.getRawPointer(),
                                  trigger.always ? SmallVector<unsigned, 4>() : trigger.arguments});
        if (!added) {
            return known->second;
        }
        Function *made = known->second =
            runtime.define(callee->getName() + ".wrapper", type, call.getFunction());
        made->setAttributes(attributes.addFnAttributes(
            context, AttrBuilder(context, made->getAttributes().getFnAttrs())));

        Builder builder(&made->getEntryBlock());
        const auto arguments = to_vector_of<Value *>(make_pointer_range(made->args()));
        const auto forward = [&](FunctionCallee to, ArrayRef<Value *> given) {
            CallInst *inner = builder.CreateCall(call.getFunctionType(), to.getCallee(), given);
            inner->setAttributes(attributes);
            return inner;
        };
        const auto finish = [&](Value *result) {
            builder.CreateRet(call.getType()->isVoidTy() ? nullptr : result);
        };
        const auto jump = [&](FunctionCallee to) {
            CallInst *inner = forward(to, arguments);
            inner->setTailCall(!attributes.hasAttrSomewhere(Attribute::ByVal));
            finish(inner);
        };

        Value *needed = trigger.always ? runtime.isActive(builder) : builder.getFalse();
        for (const unsigned index : trigger.arguments) {
            needed = trigger.always
                         ? needed
                         : builder.CreateOr(runtime.isTagged(builder, arguments[index]), needed);
        }
        auto *plain = BasicBlock::Create(context, "plain", made);
        auto *wrapped = BasicBlock::Create(context, "wrapped", made);
        builder.CreateCondBr(needed, wrapped, plain);
        builder.SetInsertPoint(plain);
        jump(callee);
        builder.SetInsertPoint(wrapped);
        if (!summary.replace.empty()) {
            jump(runtime.function(summary.replace, call.getFunctionType()));
        } else {
            finish(followRecipe(builder, *callee, summary, arguments,
                                [&](ArrayRef<Value *> given) { return forward(callee, given); }));
        }
        return made;
    }

    /// Those attributes of a call that change how its arguments are passed.
    static AttributeList passingAttributes(const CallBase &call) {
        AttributeList kept;
        for (const unsigned index : call.getAttributes().indexes()) {
            for (const auto kind : {Attribute::SExt, Attribute::ZExt, Attribute::ByVal,
                                    Attribute::StructRet, Attribute::InReg}) {
                if (const Attribute found = call.getAttributeAtIndex(index, kind);
                    found.isValid()) {
                    kept = kept.addAttributeAtIndex(call.getContext(), index, found);
                }
            }
        }
        for (unsigned index = 0; index < call.arg_size(); ++index) {
            if (call.isByValArgument(index)) {
                kept = kept.addParamAttribute(
                    call.getContext(), {index},
                    Attribute::getWithAlignment(call.getContext(),
                                                call.getParamAlign(index).valueOrOne()));
            }
        }
        return kept;
    }

    Value *toWord(Builder &builder, Value *value) const {
        if (value->getType()->isPointerTy()) {
            return builder.CreatePtrToInt(value, runtime.word);
        }
        return value->getType()->isIntegerTy() ? builder.CreateSExtOrTrunc(value, runtime.word)
                                               : runtime.number(0);
    }

    Value *followRecipe(Builder &builder, const Function &callee, const Summary &summary,
                        ArrayRef<Value *> arguments,
                        function_ref<Value *(ArrayRef<Value *>)> call) {
        Value *words = frameSlot(builder, ArrayType::get(runtime.word, arguments.size()));
        const auto word = [&](size_t index) {
            return builder.CreateConstGEP1_64(runtime.word, words, index);
        };
        for (const auto &[index, argument] : enumerate(arguments)) {
            builder.CreateStore(toWord(builder, argument), word(index));
        }
        const std::vector<uint64_t> recipe = summary.recipe.value_or(std::vector<uint64_t>());
        Value *state =
            runtime.call(builder, "__ringfort_call_begin", runtime.pointer,
                         {runtime.text(std::string(recipe.begin(), recipe.end())),
                          runtime.text(nameOf(callee)), words, runtime.number(arguments.size())});
        auto lent = to_vector(arguments);
        for (const auto &[index, argument] : enumerate(lent)) {
            if (argument->getType()->isPointerTy()) {
                argument = builder.CreateLoad(runtime.pointer, word(index));
            }
        }
        Value *result = call(lent);
        Value *seen = runtime.call(builder, "__ringfort_call_end", runtime.pointer,
                                   {state, toWord(builder, result)});
        return result->getType()->isPointerTy() ? seen : result;
    }

    Rewriter &rewriter;
    Program &program;
    Runtime &runtime;
    PointsTo &pointsTo;
    std::map<std::tuple<Function *, FunctionType *, void *, SmallVector<unsigned, 4>>, Function *>
        wrappers;
};

} // namespace

void guardCalls(Rewriter &rewriter, ArrayRef<Function *> functions) {
    Edge edge(rewriter);
    // C++'s constructors of globals have a section of their own, but take no pointer.
    const auto liesElsewhere = [](const Function *each) {
        return each->hasSection() && each->hasAddressTaken() && !each->arg_empty();
    };
    edge.textIsExact = none_of(functions, liesElsewhere) && rewriter.program.module.ifunc_empty();
    for (Function *function : functions) {
        const auto calls = make_filter_range(instructions(function), IsaPred<CallBase>);
        for (Instruction *call : to_vector(make_pointer_range(calls))) {
            edge.guard(*cast<CallBase>(call));
        }
    }
    edge.announce(functions);
}

} // namespace ringfort

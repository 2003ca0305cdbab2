// Writes calls to the runtime, and the look-ups that avoid them. `trusted/abi` describes both.
#pragma once

#include "program.h"

namespace ringfort {

/// The outcome of a quick check: if `hit`, the bytes are at `address`.
struct Quick {
    Value *hit;
    Value *address;
};

class Runtime {
  public:
    explicit Runtime(Program &program);

    PointerType *const pointer;
    IntegerType *const word;
    Type *const none;

    ConstantInt *number(uint64_t value) const {
        return ConstantInt::get(word, value);
    }
    Constant *null() const {
        return ConstantPointerNull::get(pointer);
    }
    Constant *text(StringRef text);

    /// A function of the runtime, or one that stands in for a library's.
    FunctionCallee function(StringRef name, FunctionType *type);
    /// Calls a function of the runtime that does not throw.
    CallInst *call(Builder &builder, StringRef name, Type *result, ArrayRef<Value *> arguments);
    /// A new function of the module, for the same CPU as `model`.
    Function *define(const Twine &name, FunctionType *type, const Function *model);

    /// The variable that holds each thread's translations.
    GlobalVariable *threadBlock();
    /// Whether there is a runtime to call. Only a library has to ask.
    Value *isActive(Builder &builder);
    /// True for every store pointer, and for no address that could be used as it is.
    Value *isTagged(Builder &builder, Value *address);
    /// Finds `size` bytes without a call, by whichever check suits `places`.
    Quick check(Builder &builder, Value *address, uint64_t size, bool write, Places places);
    void hold(Builder &builder, Value *address, uint64_t slot);

    // The slow paths. They preserve the general registers, so that the quick path spills none.

    /// Where the bytes can be used in place, or null.
    Value *span(Builder &builder, Value *address, uint64_t size, bool write, Places places);
    /// Where the bytes can be read until the next call.
    Value *load(Builder &builder, Value *address, uint64_t size, Places places);
    /// Writes the low `size` bytes of a word.
    void store(Builder &builder, Value *address, uint64_t size, Value *value, Places places);
    void move(Builder &builder, Value *to, Value *from, Value *size);
    void fill(Builder &builder, Value *to, Value *byte, Value *size);

  private:
    using Body = function_ref<Value *(Builder &, ArrayRef<Value *>)>;

    Quick lookUp(Builder &builder, Value *address, uint64_t size, bool write);
    Value *field(Builder &builder, uint64_t offset, Value *index);
    Value *thunk(Builder &builder, const Twine &name, Type *result, ArrayRef<Value *> arguments,
                 Body body);
    Value *lookUpFirst(Builder &builder, const Twine &name, Type *result,
                       ArrayRef<Value *> arguments, uint64_t size, bool write, Places places,
                       Body quick, Body slow);

    Program &program;
    GlobalVariable *block = nullptr;
    StringMap<Constant *> texts;
};

/// Branch weights for a condition that is nearly always true, or nearly always false.
MDNode *likely(Builder &builder, bool outcome = true);
/// Puts what the builder writes next under `if (condition)`.
void onlyIf(Builder &builder, Value *condition, MDNode *weights = nullptr);
/// The same word, of which LLVM knows nothing.
Value *opaque(Builder &builder, Value *word);
/// Where the code goes on when `call` returns.
Instruction *after(CallBase &call);
/// A slot in the frame of the function that `builder` is in.
AllocaInst *frameSlot(Builder &builder, Type *type);

} // namespace ringfort

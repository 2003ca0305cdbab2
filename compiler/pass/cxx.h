// Keeps a program's C++ apart from libstdc++'s, which must never meet a store pointer.
#pragma once

#include "program.h"

namespace ringfort {

/// Ends the names of the standard library's templates where they are instrumented.
constexpr StringLiteral instanceSuffix = ".ringfort";

/// For an object, before it is optimised. Its instances of the library's templates get names of
/// their own, and what the library has compiled is not inlined, so that summaries apply to it.
void separateFromLibrary(Module &module);

/// For a link. Puts the functions of `compiler/cxx` in the places that their names ask for.
void installStandIns(Program &program);

/// The arguments that seem to be a `std::string` or a path, which begin with a pointer.
SmallVector<Value *> stringArguments(const CallBase &call);

} // namespace ringfort

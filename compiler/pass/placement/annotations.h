// Reads `RINGFORT_STORE` and `RINGFORT_IN`.
#pragma once

#include "runtime.h"

namespace ringfort {

/// Numbers the stores that annotations name, lists the annotated globals, moves annotated locals
/// into their stores, and turns each `RINGFORT_IN` into a pair of markers.
void readAnnotations(Program &program, Runtime &runtime);

/// Turns those markers into calls of the runtime.
void lowerScopes(Program &program, Runtime &runtime);

} // namespace ringfort

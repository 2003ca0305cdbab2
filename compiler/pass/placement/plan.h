// Tells the runtime about the program.
#pragma once

#include "runtime.h"

namespace ringfort {

/// Gives each annotated global its address in its store, and defines the symbols that the runtime
/// needs: the plan, the thread's block and the constructor. This is the last step of the pass.
void writePlan(Program &program, Runtime &runtime);

} // namespace ringfort

// All that the pass needs to know of each CPU and its C library.
#pragma once

#include "llvm.h"

namespace ringfort {

struct Cpu {
    /// The sizes of `va_list` and of glibc's `jmp_buf`.
    uint64_t listBytes;
    uint64_t jumpBytes;
    /// Whether a function is given a `va_list` itself, and not its address.
    bool passesListByValue;
    /// For slow paths: the convention that saves the most registers.
    CallingConv::ID thrifty;
    /// What a function must be told that it may use, if the triple does not say.
    StringLiteral features;
};

const Cpu &cpuOf(const Module &module);

/// Fails if the module is for extensions whose accesses the pass cannot check.
Error checkExtensions(const Module &module);

} // namespace ringfort

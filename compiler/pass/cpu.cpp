#include "cpu.h"

#include <llvm/TargetParser/Triple.h>

namespace ringfort {

namespace {

constexpr Cpu amd64{24, 200, false, CallingConv::PreserveMost, ""};
/// LLVM 19 has no `preserve_most` for RISC-V, whose own convention saves twelve registers.
constexpr Cpu riscv64{8, 344, true, CallingConv::C, "+64bit,+a,+c,+d,+f,+m,+zicsr,+zifencei"};

} // namespace

const Cpu &cpuOf(const Module &module) {
    return Triple(module.getTargetTriple()).isRISCV64() ? riscv64 : amd64;
}

Error checkExtensions(const Module &module) {
    // Every one of RISC-V's vector extensions implies this one.
    const auto hasVectors = [](const Function &function) {
        return function.getFnAttribute("target-features").getValueAsString().contains("+zve32x");
    };
    if (any_of(module, hasVectors)) {
        return createStringError("RISC-V's vector extensions are not supported; use -march=rv64gc");
    }
    return Error::success();
}

} // namespace ringfort

// The parts of LLVM that every file uses. They are compiled once, as a precompiled header.
#ifndef RINGFORT_PASS_LLVM_H
#define RINGFORT_PASS_LLVM_H

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassManager.h>
#include <llvm/IR/ValueMap.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ringfort {
using namespace llvm;
using Builder = IRBuilder<>;
} // namespace ringfort

#endif

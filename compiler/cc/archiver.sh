#!/bin/sh
# Installed as ringfort-llvm-ar and ringfort-llvm-ranlib, which CMake looks for beside ringfort-cc.
# Without them it takes any llvm-ar, and an older one refuses Ringfort's objects.
tool=${0##*-}
exec "$(command -v "llvm-$tool-@LLVM@" || echo "$tool")" "$@"

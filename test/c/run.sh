#!/bin/bash
# Installs a build, and compiles a module and a C program with what was installed.
# Usage: run.sh BUILD_FOLDER C_COMPILER
set -euo pipefail
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$1" --prefix "$work/prefix"
"$work/prefix/bin/tilewright" compile "$here/product.mlir" --no-cache -t cpu -t cuda:sm_80 \
  -o "$work/product.twm"
cmake -G Ninja -S "$here" -B "$work/user" -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_C_COMPILER="$2"
cmake --build "$work/user"
for device in cpu sim; do
  "$work/user/runtime_test" "$work/product.twm" "$device"
done

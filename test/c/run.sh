#!/bin/bash
# Installs a build, and compiles modules and C programs with what was installed.
# Usage: run.sh BUILD_FOLDER C_COMPILER
set -euo pipefail
here=$(dirname "$0")
examples=$here/../../examples
c_compiler=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "error: $*" >&2
  exit 1
}

compile() {
  "$prefix/bin/tilewright" compile --no-cache "$@"
}

build_outside_the_tree() {
  cp -r "$1" "$work/$2"
  cmake -G Ninja -S "$work/$2" -B "$work/$2" -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_C_COMPILER="$c_compiler" -DCMAKE_C_FLAGS='-Wall -Wextra -Wpedantic -Werror'
  cmake --build "$work/$2"
}

# The device hip is the mock, which emulates code that carries its IR. opencl is Intel's for CPUs.
ROCM_PATH=$(realpath "$1/mock-rocm")
OCL_ICD_VENDORS=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright-dev/venv/lib/libintelocl.so
export ROCM_PATH OCL_ICD_VENDORS TILEWRIGHT_ROCM_EMBED_IR=1
gpus=(sim hip)
[ "$(uname -m)" != x86_64 ] || gpus+=(opencl)

# What is installed can be moved, and takes nothing from the build or from LLVM's folders.
prefix="$work/moved prefix"
unset LD_LIBRARY_PATH
cmake --install "$1" --prefix "$work/prefix"
mv "$work/prefix" "$prefix"
libraries=$(ldd "$prefix/bin/tilewright")
[[ $libraries == *"libtilewright.so => $prefix/"* && ! $libraries =~ LLVM|MLIR ]] ||
  fail "the installed command loads $libraries"
bytes=$(find "$prefix" -type f -name 'libtilewright_runtime.so*' -printf %s)
[ "$bytes" -lt 2000000 ] || fail "the runtime library has $bytes bytes, and must stay under 2 MB"
grep -q LLVM "$prefix/share/doc/Tilewright/THIRD_PARTY_NOTICES.txt"

for name in product lookup; do
  compile "$here/$name.mlir" -t cpu -t cuda:sm_80 -t rocm:gfx90a -t xe:generic -o "$work/$name.twm"
done
compile "$examples/saxpy.mlir" -t cuda:sm_80 -t rocm:gfx90a -t xe -o "$work/saxpy.twm"
# No target here is read from this machine, and one of the first two is for another architecture.
compile "$examples/dense.mlir" -t cpu:neoverse-n1 -t cpu:x86-64-v3 -t cpu:x86-64-v4 -t cuda:sm_80 \
  -t cuda:sm_90a -t rocm:gfx942 -t xe:pvc -o "$work/dense.twm"

# The programs must do with the runtime alone.
find "$prefix" -name libtilewright.so -delete
build_outside_the_tree "$examples/c" example
"$work/example/dense" "$work/dense.twm"
"$work/example/dense" "$work/dense.twm" sim

build_outside_the_tree "$here" user
"$work/user/runtime_test" "$work/product.twm" "$work/lookup.twm" cpu
for gpu in "${gpus[@]}"; do
  "$work/user/runtime_test" "$work/product.twm" "$work/lookup.twm" "$gpu" "$work/saxpy.twm"
done

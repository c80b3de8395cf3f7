#!/bin/bash
# Installs a build, and compiles a module and a C program with what was installed.
# Usage: run.sh BUILD_FOLDER C_COMPILER
set -euo pipefail
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The device hip is the mock, which emulates code that carries its IR. opencl is Intel's for CPUs.
ROCM_PATH=$(realpath "$1/mock-rocm")
OCL_ICD_VENDORS=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright-dev/venv/lib/libintelocl.so
export ROCM_PATH OCL_ICD_VENDORS TILEWRIGHT_ROCM_EMBED_IR=1
gpus=(sim hip)
[ "$(uname -m)" != x86_64 ] || gpus+=(opencl)

cmake --install "$1" --prefix "$work/prefix"
library=$(find "$work/prefix" -type f -name 'libtilewright_runtime.so*')
if [ "$(strip -o "$work/stripped" "$library" && stat -c %s "$work/stripped")" -ge 2000000 ]; then
  echo "error: the runtime library must stay under 2 MB" >&2
  exit 1
fi
for name in product lookup; do
  "$work/prefix/bin/tilewright" compile "$here/$name.mlir" --no-cache -t cpu -t cuda:sm_80 \
    -t rocm:gfx90a -t xe:generic -o "$work/$name.twm"
done
"$work/prefix/bin/tilewright" compile "$here/../../examples/saxpy.mlir" --no-cache -t cuda:sm_80 \
  -t rocm:gfx90a -t xe -o "$work/saxpy.twm"
cmake -G Ninja -S "$here" -B "$work/user" -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_C_COMPILER="$2"
cmake --build "$work/user"
"$work/user/runtime_test" "$work/product.twm" "$work/lookup.twm" cpu
for gpu in "${gpus[@]}"; do
  "$work/user/runtime_test" "$work/product.twm" "$work/lookup.twm" "$gpu" "$work/saxpy.twm"
done

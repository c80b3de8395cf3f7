#!/bin/bash
# Packs the Python package, built for Python 3.12, with the tests, the benchmarks and all that they
# need on a machine that has only PyTorch. run.py is what runs there.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright-dev
venv=$home/venv-3.12
folder=dist/tilewright-gpu
limit_bytes=60000000

if [ ! -x "$venv/bin/pip" ]; then
  if python3.12 -c '' 2>/dev/null; then
    python3.12 -m venv --clear "$venv"
  elif command -v micromamba >/dev/null; then
    micromamba create --yes --prefix "$venv" --channel conda-forge python=3.12 pip
  else
    echo "error: the archive is built with Python 3.12: put python3.12 or micromamba on the PATH" >&2
    exit 1
  fi
fi
pip=("$venv/bin/python" -m pip --disable-pip-version-check)

# Without isolation the headers stay in one place, so that a second build is quick.
"${pip[@]}" install --quiet scikit-build-core --requirement scripts/packages/build-pip.txt
rm -rf "$folder" "$folder.tar.xz"
"${pip[@]}" install --no-build-isolation --no-compile --target "$folder/site" . pytest pytest-xdist

# Of NVIDIA's packages we use two files.
find "$folder/site/nvidia" ! -type d ! -name ptxas ! -name 'libdevice*' -delete
find "$folder/site/numpy" -type d -name tests -prune -exec rm -r {} +
find "$folder/site" -type d -empty -delete
llvm-strip-22 "$folder/site/tilewright/libtilewright.so"

cp -r --parents pyproject.toml bench test/python "$folder"
cp scripts/gpu-archive/run.py "$folder"
git describe --always --dirty >"$folder/REVISION" || echo unknown >"$folder/REVISION"
tar --create --file "$folder.tar.xz" --use-compress-program 'xz --x86 --lzma2=preset=6 -T0' \
  --exclude __pycache__ --owner 0 --group 0 --directory dist "${folder#dist/}"
rm -r "$folder"

bytes=$(stat --format %s "$folder.tar.xz")
echo "$folder.tar.xz: $((bytes / 1000000)) MB"
if [ "$bytes" -ge "$limit_bytes" ]; then
  echo "error: the archive must be smaller than $((limit_bytes / 1000000)) MB" >&2
  exit 1
fi

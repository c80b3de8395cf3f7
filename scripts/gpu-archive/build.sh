#!/bin/bash
# Packs the wheel that is in dist with the tests, the benchmarks and all that they need on a machine
# that has only PyTorch. run.py is what runs there.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright-dev
venv=$home/venv-3.12
folder=dist/tilewright-gpu
limit_bytes=60000000
read -ra chips <<<"${CUTILE_CHIPS-sm_90}"

pip=("$venv/bin/python" -m pip --disable-pip-version-check)

# Others' packages are installed again only when what we ask for changes.
packages=$home/archive-packages-$(sha256sum <pyproject.toml | cut -c-12)
if [ ! -d "$packages" ]; then
  mapfile -t needed < <("$venv/bin/python" -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")')
  fresh=$(mktemp --directory "$packages.XXXXXX")
  "${pip[@]}" install --quiet --no-compile --target "$fresh" "${needed[@]}" pytest pytest-xdist
  # Of NVIDIA's packages we use two files.
  find "$fresh/nvidia" ! -type d ! -name ptxas ! -name 'libdevice*' -delete
  find "$fresh/numpy" -type d -name tests -prune -exec rm -r {} +
  find "$fresh" -type d -empty -delete
  chmod 755 "$fresh"
  mv --no-target-directory "$fresh" "$packages"
fi

rm -rf "$folder" "$folder.tar.xz"
mkdir -p "$folder"
cp -r "$packages" "$folder/site"
"${pip[@]}" install --quiet --no-compile --no-deps --upgrade --target "$folder/site" dist/tilewright-*.whl

cp -r --parents pyproject.toml bench examples test/python "$folder"
cp scripts/gpu-archive/{run,absent_packages}.py "$folder"
git describe --always --dirty >"$folder/REVISION" || echo unknown >"$folder/REVISION"

# tileiras is too large to come along, so a stand-in gives what it makes of the suite's sample and of
# the benchmarks. Here those run on the CPU.
toolkit=$PWD/$folder/site/nvidia/cu13
real=$("$folder/site/tilewright/tilewright" doctor | sed -n 's/^  tileiras *\(.*\) (version.*/\1/p')
mkdir "$toolkit/precompiled"
"$real" --version >"$toolkit/precompiled/version"
cp scripts/gpu-archive/tileiras "$toolkit/bin"
for chip in "${chips[@]}"; do (
  cd "$folder"
  export PYTHONPATH=site:. TILEWRIGHT_CUDA_DIR=$toolkit REAL_TILEIRAS=$real
  "$venv/bin/python" run.py --precompile "$chip"
  "$venv/bin/python" "$OLDPWD/scripts/gpu-archive/precompile.py" "cutile:$chip"
); done

# The largest dictionary finds what the cubins have in common.
tar --create --file "$folder.tar.xz" --use-compress-program "xz --x86 --lzma2=preset=9 -T0" \
  --exclude __pycache__ --owner 0 --group 0 --directory dist "${folder#dist/}"
bytes=$(stat --format %s "$folder.tar.xz")
if [ "$bytes" -ge "$limit_bytes" ]; then
  echo "error: the archive has $bytes bytes, and must have fewer than $limit_bytes" >&2
  exit 1
fi
rm -r "$folder"
echo "$folder.tar.xz: $((bytes / 1000000)) MB"

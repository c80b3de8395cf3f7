#!/bin/bash
# Installs what building Tilewright needs on Debian 12, and then what each named stage needs:
#
#   scripts/setup.sh [test] [peers] [models] [lint] [wheel] [archive]
#
# A stage is a list of Debian packages and one of Python packages, in scripts/packages. The latter
# go into one environment that all checkouts share, or for wheels into a second one with Python 3.12.
# What is already there costs no time.
set -euo pipefail

lists=$(dirname "$0")/packages
home=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright-dev
venv=$home/venv

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

toolkit_has() {
  command -v "$1" >/dev/null || [ -x "${CUDA_HOME:-/usr/local/cuda}/bin/$1" ]
}

install_debian_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "note: this is not Debian, so install the equivalents of these yourself:" "$@" >&2
    return
  fi
  local missing
  mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) \
    <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u))
  if [ ${#missing[@]} -gt 0 ]; then
    as_root apt-get update
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install --yes --no-install-recommends "${missing[@]}"
  fi
}

# The environment keeps a copy of each list that it has installed.
install_python_packages() {
  local environment=$1 list
  for list in "${@:2}"; do
    cmp -s "$list" "$environment/${list##*/}" && continue
    "$environment/bin/pip" install --disable-pip-version-check --requirement "$list"
    cp "$list" "$environment"
  done
}

# The stable ABI starts at Python 3.12, which Debian 12 lacks.
prepare_wheel_environment() {
  local environment=$home/venv-3.12
  if [ -x "$environment/bin/python" ] && [ -x "$environment/bin/pip" ]; then
    :
  elif python3.12 -c '' 2>/dev/null; then
    python3.12 -m venv --clear "$environment"
  elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$environment" --channel conda-forge python=3.12 pip
  else
    echo "error: wheels are built with Python 3.12: put python3.12 or micromamba on the PATH" >&2
    exit 1
  fi
  install_python_packages "$environment" "$lists/build-pip.txt" "$lists/wheel-pip312.txt"
}

# PyTorch pins a CUPTI that needs a driver. The tests have none, so they get 13.0 beside it.
install_driverless_cupti() {
  local packages=("$venv"/lib/python*/site-packages/nvidia)
  [ -e "${packages[0]}/cupti_13_0/lib" ] && return
  "$venv/bin/pip" install --disable-pip-version-check --no-deps --upgrade --target "$home/cupti" \
    'nvidia-cuda-cupti==13.0.*'
  ln -sfn "$home/cupti/nvidia/cu13" "${packages[0]}/cupti_13_0"
}

# Debian's ocloc with conda-forge's newer graphics compiler, which knows TF32 and 2D block loads.
# That is taken without its dependencies, since Debian's packages have all of them but one.
install_intel_graphics_compiler() {
  [ ! -e "$home/igc/lib/libigc.so.1" ] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "note: some tests of Intel's GPUs are skipped until micromamba is on the PATH" >&2
    return
  fi
  local package urls=()
  for package in intel-graphics-compiler=1.0.17537.20 spirv-tools=2024; do
    urls+=("$(micromamba search --json --channel conda-forge "$package" |
      python3 -c 'import json, sys; print(json.load(sys.stdin)["result"]["pkgs"][0]["url"])')")
  done
  micromamba create --quiet --yes --prefix "$home/igc" "${urls[@]}"
}

stages=(build "$@")
toolkit_has ptxas || stages+=(ptxas)
toolkit_has nvdisasm || stages+=(nvdisasm)
[[ " $* " == *" test "* && $(uname -m) == x86_64 ]] && stages+=(ocloc)

debian=()
python=()
for stage in "${stages[@]}"; do
  if ! compgen -G "$lists/$stage-*.txt" >/dev/null; then
    echo "usage: $0 [test] [peers] [models] [lint] [wheel] [archive]" >&2
    exit 2
  fi
  [ -f "$lists/$stage-apt.txt" ] && mapfile -t -O ${#debian[@]} debian <"$lists/$stage-apt.txt"
  [ -f "$lists/$stage-pip.txt" ] && python+=("$lists/$stage-pip.txt")
done

mkdir -p "$home"
exec 9>"$home/setup.lock"
flock 9
install_debian_packages "${debian[@]}"
[ -x "$venv/bin/python" ] && [ -x "$venv/bin/pip" ] || python3 -m venv --clear "$venv"
install_python_packages "$venv" "${python[@]}"
case " $* " in *" wheel "*) prepare_wheel_environment ;; esac
case " $* " in *" test "*) install_driverless_cupti ;; esac
case " ${stages[*]} " in *" ocloc "*) install_intel_graphics_compiler ;; esac

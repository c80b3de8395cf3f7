#!/bin/bash
# Writes dist/tilewright-*.whl, for Python 3.12 and later. `make wheel` installs what this needs.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright-dev/venv-3.12/bin
export PATH=$tools:$PATH # for patchelf
export CMAKE_BUILD_PARALLEL_LEVEL=${JOBS:-$(nproc)}
untagged=$(mktemp --directory)
trap 'rm -r "$untagged"' EXIT

# An isolated build has its headers in a new folder each time, so that ccache would not know them.
"$tools/python" -m pip wheel --disable-pip-version-check --verbose --no-deps --no-build-isolation \
  --check-build-dependencies --wheel-dir "$untagged" .

# This finds the oldest systems that have all that the wheel needs, and names it for them.
rm -f dist/tilewright-*.whl
"$tools/python" -m auditwheel repair --wheel-dir dist "$untagged"/*.whl

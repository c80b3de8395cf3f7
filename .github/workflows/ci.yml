name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: debian:12
      # Tests use perf, gdb and ThreadSanitizer, which a container's default rules get in the way of.
      options: --privileged
      # PyTorch and the other peers need over 10 GB.
      volumes: ["/mnt:/cache"]
    env:
      LANG: C.UTF-8
      XDG_CACHE_HOME: /cache
      KEPT: |
        /cache/ccache
        /cache/huggingface
        /cache/tilewright-dev/clang-tidy
        /cache/tilewright-dev/models
        /cache/tilewright-dev/ptx
    steps:
      - name: Install what the actions need
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git zstd
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # For Intel's newer graphics compiler, and for Python 3.12.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.KEPT }}
          key: ci-${{ github.sha }}
          restore-keys: ci-
      - run: .ci/run
      - run: make test-sanitizers test-install
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: ${{ env.KEPT }}
          key: ci-${{ github.sha }}

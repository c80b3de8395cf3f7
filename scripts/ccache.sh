#!/bin/sh
# ccache, set up so that all checkouts share their results, precompiled header or not.
export CCACHE_BASEDIR="${0%/scripts/*}"
export CCACHE_DEPEND=1 CCACHE_NOHASHDIR=1 CCACHE_PCH_EXTSUM=1
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
# CMake's wrapper of that header names the checkout, and ccache would compare its size.
export CCACHE_IGNOREHEADERS=CMakeFiles/mlir_pch.dir/cmake_pch.hxx

# The precompiled header holds absolute paths, so it cannot move between checkouts.
case " $* " in *" -emit-pch "*) exec "$@" ;; esac

# ccache makes every path relative but this one.
for argument; do
  shift
  case "$argument" in */cmake_pch.hxx) argument=${argument#"$PWD"/} ;; esac
  set -- "$@" "$argument"
done
exec ccache "$@"

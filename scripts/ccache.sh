#!/bin/sh
# ccache, set up so that all checkouts share their results, precompiled header or not.
export CCACHE_BASEDIR="${0%/scripts/*}"
export CCACHE_DEPEND=1 CCACHE_NOHASHDIR=1 CCACHE_PCH_EXTSUM=1
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
case " $* " in
*" -emit-pch "*) exec "$@" ;; # It holds absolute paths, so it cannot move between checkouts.
*) exec ccache "$@" ;;
esac

"""Gives an installed package a copy of protobuf that no other copy in a process can replace.

Debian's archive of protobuf is not position-independent, so the compiler links the shared library.
The loader would take any earlier library of that name for it, and bind its symbols to those of any
release that the process has loaded globally. So the copy's name and symbols become our own.

    isolate_protobuf.py PACKAGE_FOLDER PROTOBUF_LIBRARY NM
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

OWN_NAME = "libtilewright_protobuf.so"
NAMESPACE, OWN_NAMESPACE = "6google8protobuf", "10tilewright8protobuf"  # as C++ mangles them


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def main(package: str, protobuf: str, nm: str) -> None:
    copy, compiler = Path(package, OWN_NAME), Path(package, "libtilewright.so")
    shutil.copyfile(protobuf, copy)
    symbols = output_of(nm, "--dynamic", "--defined-only", "--format=just-symbols", copy).split()
    soname = output_of("patchelf", "--print-soname", copy)
    with tempfile.NamedTemporaryFile("w") as renames:
        for symbol in symbols:
            if NAMESPACE in symbol:
                print(symbol, symbol.replace(NAMESPACE, OWN_NAMESPACE), file=renames, flush=True)
        output_of("patchelf", "--rename-dynamic-symbols", renames.name, copy, compiler)
    output_of("patchelf", "--set-soname", OWN_NAME, copy)
    output_of("patchelf", "--replace-needed", soname, OWN_NAME, compiler)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""What the wheel holds, and what it asks of a machine."""

import platform
import re
import subprocess
import zipfile

from conftest import ROOT

# Their code is the system's to supply, or comes with an exception for what is compiled against it.
# libstdc++ only looks whether TBB is there.
TOOLCHAIN = r"libc6|linux-libc|libstdc\+\+|libtbb|libgcc|libclang-common|libpython"
IN_THE_NOTICE_OF_LLVM = {"libmlir-22-dev", "liblld-22-dev"}


def test_it_is_under_60_mb(wheel_file):
    assert wheel_file.stat().st_size < 60_000_000


def test_it_has_the_stable_abi_and_needs_only_glibc_2_35_and_its_kin(wheel_file):
    """auditwheel gave the tag, having checked each library and symbol that the wheel needs."""
    assert wheel_file.name.endswith(f"-cp312-abi3-manylinux_2_35_{platform.machine()}.whl")
    assert "tilewright/_native.abi3.so" in zipfile.ZipFile(wheel_file).namelist()


def test_each_package_that_the_build_read_has_its_notice(wheel_file):
    (build,) = ROOT.glob("build-cp312-abi3-*")
    ninja = ["ninja", "-C", build, "-t"]
    read = subprocess.check_output([*ninja, "deps"], text=True)
    read += subprocess.check_output([*ninja, "query", "lib/libtilewright.so"], text=True)
    files = set(re.findall(r"(?m)^[ |]+(/usr/(?:include|lib)/\S+)", read))
    owners = subprocess.run(["dpkg", "--search", *files], capture_output=True, text=True).stdout
    packages = set(re.findall(r"(?m)^[\w.+-]+-dev", owners)) - IN_THE_NOTICE_OF_LLVM
    packages = {package for package in packages if not re.match(TOOLCHAIN, package)}
    assert {"llvm-22-dev", "libsqlite3-dev", "libfmt-dev"} <= packages

    wheel = zipfile.ZipFile(wheel_file)
    (name,) = (name for name in wheel.namelist() if name.endswith("THIRD_PARTY_NOTICES.txt"))
    titles = set(re.findall(r"={80}\n(.+)\n={80}", wheel.read(name).decode()))
    assert packages | {"nanobind", "Apache-2.0"} <= titles

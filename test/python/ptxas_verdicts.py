"""What ptxas says of op variants. Only upstream's tools and NVIDIA's take part."""

import functools
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from nvvm_variants import kernel

VERSIONS = [40, 41, 42, 43, 50, *range(60, 66), *range(70, 79), *range(80, 89), 90]


def run(command, text):
    return subprocess.run(command.split(), input=text, text=True, capture_output=True, check=False)


def valid(variants):
    """Those that MLIR's verifier takes."""
    text = "\n// -----\n".join(kernel(f"v{i}", variant) for i, variant in enumerate(variants))
    output = run("mlir-opt-22 --split-input-file --mlir-disable-threading", text).stdout
    return [variants[int(i)] for i in re.findall(r"llvm.func @v(\d+)", output)]


def to_ptx(variants, chip):
    """Each variant's kernel in PTX. One that LLVM cannot compile for the chip is left out."""
    text = "\n".join(kernel(f"v{i}", variant) for i, variant in enumerate(variants))
    for command in (
        "mlir-opt-22 --convert-nvvm-to-llvm",
        "mlir-translate-22 --mlir-to-llvmir",
        f"llc-22 -O1 -march=nvptx64 -mcpu={chip} -mattr=+ptx90 --asm-verbose=false",
    ):
        step = run(command, text)
        if step.returncode != 0:
            half = len(variants) // 2
            return to_ptx(variants[:half], chip) | to_ptx(variants[half:], chip) if half else {}
        text = step.stdout
    entries = re.findall(r"\.entry v(\d+)(\(.*?\sret;\s*\})", text, re.DOTALL)
    return {variants[int(i)]: entry for i, entry in entries}


def kernels_of(variants):
    """Each is compiled once, for a chip on which LLVM has its op."""
    groups = {}
    for variant in variants:
        chip = {"nvvm.wgmma": "sm_90a", "nvvm.mma": "sm_120a"}.get(".".join(variant.split(".")[:2]))
        groups.setdefault(chip or "sm_100a", []).append(variant)
    return {v: ptx for chip, group in groups.items() for v, ptx in to_ptx(group, chip).items()}


class Ptxas:
    def __init__(self, path):
        self.path = path

    @functools.cached_property
    def chips(self):
        text = subprocess.check_output([self.path, "--help"], text=True)
        return sorted(set(re.findall(r"'(sm_\d+[af]?)'", text)), key=lambda c: (len(c), c))

    def errors(self, chip, version, text, parse_only=False):
        header = f".version {version // 10}.{version % 10} .target {chip} .address_size 64\n"
        architecture = chip.replace("sm", "compute") if parse_only else chip
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.ptx").write_text(header + text)
            command = [self.path, "-O0", "-w", f"-arch={architecture}", "in.ptx"]
            done = subprocess.run(command, cwd=folder, text=True, capture_output=True, check=False)
        return done.stderr if done.returncode != 0 else ""

    @functools.cached_property
    def versions(self):
        takes = [
            v for v in VERSIONS if v >= 80 and not self.errors("sm_90", v, ".entry k() {ret;}")
        ]
        return [version for version in VERSIONS if version <= max(takes)]

    def refusals(self, chip, version, kernels, parse_only=False):
        """Why each refused variant is. The rest are assembled again, until no error is left."""
        refused = {}
        while left := [variant for variant in kernels if variant not in refused]:
            entries = [f".entry v{i}{kernels[variant]}\n" for i, variant in enumerate(left)]
            errors = self.errors(chip, version, "".join(entries), parse_only)
            if not errors:
                break
            lines = [v for v, entry in zip(left, entries, strict=True) for _ in entry.splitlines()]
            found = re.findall(r"in\.ptx, line (\d+); (?:error|fatal) *: (.*)", errors)
            assert found and found[0][0] != "1", errors
            refused |= {lines[int(line) - 2]: reason for line, reason in found}
        return refused


def installed_assemblers():
    packages = Path(sysconfig.get_path("purelib"))
    places = [
        packages / "nvidia/cu13/bin/ptxas",
        Path("/usr/local/cuda/bin/ptxas"),
        packages / "triton/backends/nvidia/bin/ptxas",
    ]
    return [Ptxas(place) for place in places if place.exists()]

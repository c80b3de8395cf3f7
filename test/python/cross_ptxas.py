"""Holds `tilewright check` to ptxas: every op variant, on every chip, at every version of PTX.

    python test/python/cross_ptxas.py [--ptxas PATH]... [--chip sm_90a]...

It prints each disagreement, and fails if there is one. What both accept must also compile, at the
first version that has it. Each chip goes to the first ptxas that knows it; Triton's is the last, as
it is an older one that still has the chips that CUDA 13 dropped. Releases of ptxas differ on a few
forms: where another one that knows the chip and the version agrees with us, that is only noted.
"""

import argparse
import functools
import json
import re
import sys

from check_command import module_of, refusals, tilewright
from nvvm_variants import all_templates, expand
from ptxas_verdicts import Ptxas, installed_assemblers, kernels_of, valid


@functools.cache
def records():
    printed = json.loads(tilewright("targets", "cuda", "--json").stdout)
    return {record["target"].removeprefix("cuda:"): record for record in printed}


def versions_for(ptxas, chip):
    lowest = int(records()[chip]["lowest_ptx"].replace(".", ""))
    return [version for version in ptxas.versions if version >= lowest]


def judges(assemblers):
    """For each of our chips that an assembler knows, the first that does."""
    able = {chip: [ptxas for ptxas in assemblers if chip in ptxas.chips] for chip in records()}
    return {chip: found[0] for chip, found in able.items() if found}


def compile_faults(ptxas, chip, version, variants):
    target = f"cuda:{chip}+ptx{version}"
    arguments = ("compile", "-", "-x", "mlir", "-t", target, "--emit", "ptx")
    done = tilewright(*arguments, text=module_of(variants))
    body = re.sub(r"(?m)^\.(version|target|address_size) .*", "", done.stdout)
    if fault := done.stderr or ptxas.errors(chip, version, body, parse_only=True):
        yield f"{target}: what passes the check does not compile: {fault}"


def disagreements(assemblers, chip, variants, kernels):
    """Only at the last version does ptxas go on from its checks to generate code."""
    ptxas, *others = (assembler for assembler in assemblers if chip in assembler.chips)
    versions = versions_for(ptxas, chip)
    targets = [f"cuda:{chip}+ptx{version}" for version in versions]
    all_ours = refusals(module_of(variants), targets)
    compiled = set()
    for version, target in zip(versions, targets, strict=True):
        ours = {variants[line - 2]: reason for line, reason in all_ours[target].items()}
        theirs = ptxas.refusals(chip, version, kernels, parse_only=version != versions[-1])
        theirs |= {
            variant: "LLVM has no such form" for variant in variants if variant not in kernels
        }
        disputed = ours.keys() ^ theirs.keys()
        for other in (other for other in others if version in other.versions):
            asked = {variant: kernels[variant] for variant in disputed & kernels.keys()}
            second = other.refusals(chip, version, asked, parse_only=True)
            if settled := {
                variant for variant in asked if (variant in second) == (variant in ours)
            }:
                print(f"{target}: releases of ptxas differ on {len(settled)}", file=sys.stderr)
                disputed -= settled
        for variant in sorted(disputed):
            yield (
                f"{target}: {variant}\n  we say: {ours.get(variant, 'fine')}"
                f"\n  ptxas says: {theirs.get(variant, 'fine')}"
            )
        if new := sorted(set(variants) - ours.keys() - theirs.keys() - compiled):
            yield from compile_faults(ptxas, chip, version, new)
            compiled.update(new)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ptxas", action="append", type=Ptxas)
    parser.add_argument("--chip", action="append")
    options = parser.parse_args()
    variants = valid(list(dict.fromkeys(v for t in all_templates() for v in expand(t))))
    kernels = kernels_of(variants)
    pairs = faults = 0
    assemblers = options.ptxas or installed_assemblers()
    for chip, ptxas in judges(assemblers).items():
        if options.chip and chip not in options.chip:
            continue
        print(f"{chip}, by {ptxas.path}", file=sys.stderr)
        pairs += len(versions_for(ptxas, chip))
        for fault in disagreements(assemblers, chip, variants, kernels):
            print(fault)
            faults += 1
    print(f"{len(variants)} variants, {pairs} pairs of chip and version: {faults} disagreements")
    return faults > 0


if __name__ == "__main__":
    sys.exit(main())

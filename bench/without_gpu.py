"""What can be compared with Triton without a GPU: the time to a cubin, and the machine code.

Nothing here runs a kernel, so nothing here is a speed.
"""

import argparse
import functools
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import tilewright as tw
from bench import triton_kernels

SIZE = 4096
COUNTED = ("HGMMA", "HMMA", "MUFU", "LDSM", "LDGSTS", "BAR", "SYNCS")
_INSTRUCTION = re.compile(r"(?:/\*\w+\*/\s+(@!?\w+ )?\s*([A-Z]\w*)([^;]*);|^(\.L_\w+):)", re.M)


def main_loop(sass: str) -> list[str]:
    """The mnemonics of the shortest loop that multiplies matrices."""
    mnemonics: list[str] = []
    labels: dict[str, int] = {}
    loops = []
    for guard, mnemonic, operands, label in _INSTRUCTION.findall(sass):
        if label:
            labels[label] = len(mnemonics)
            continue
        mnemonics.append(mnemonic)
        target = re.search(r"\.L_\w+", operands)
        if mnemonic == "BRA" and target and target[0] in labels and (guard or "P" in operands):
            loops.append(mnemonics[labels[target[0]] :])
    return min((it for it in loops if {"HGMMA", "HMMA"} & set(it) and "EXIT" not in it), key=len)


def figures_of(sass: str) -> dict[str, int]:
    loop = Counter(main_loop(sass))
    return {
        "Registers": max(map(int, re.findall(r"\bR(\d+)", sass))) + 1,
        "Spill instructions": len(re.findall(r"\b(?:STL|LDL)\b", sass)),
        "Instructions in the main loop": loop.total(),
    } | {f"`{name}`": loop[name] for name in COUNTED}


def compile_matmul(target: str) -> tw.Module:
    matrix = tw.Spec((SIZE, SIZE), tw.bfloat16)
    return tw.jit(tw.matmul, target=target, device="sim", cache=False).compile(matrix, matrix)


def compile_attention(target: str, width: int, causal: bool) -> tw.Module:
    def attend(q: Any, k: Any, v: Any) -> Any:
        return tw.nn.attention(q, k, v, causal=causal)

    heads = tw.Spec((4, 16, SIZE, width), tw.bfloat16)
    return tw.jit(attend, target=target, device="sim", cache=False).compile(heads, heads, heads)


def compare(ours: Callable[[], tw.Module], theirs: Callable[[], Any], rounds: int) -> list[Any]:
    """The figures of both. The first compilations, which load the tools, are not timed."""
    figures = [figures_of(ours().emit("sass")), figures_of(triton_kernels.sass_of(theirs()))]
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for action, own in zip((ours, theirs), times, strict=True):
            start = time.perf_counter()
            action()
            own.append(time.perf_counter() - start)
    return [
        {"To a cubin, ms": round(1000 * statistics.median(own))} | rest
        for own, rest in zip(times, figures, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.without_gpu", description=__doc__)
    parser.add_argument("--chip", default="sm_90a", help="default: sm_90a")
    parser.add_argument("--rows", default="", metavar="REGEX", help="only kernels that match")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    options = parser.parse_args()
    target = f"cuda:{options.chip}"

    bind = functools.partial
    kernels = {
        "matmul": (bind(compile_matmul, target), bind(triton_kernels.compile_matmul, target))
    }
    for width, causal in ((64, False), (128, False), (128, True)):
        kernels[f"attention {width}{' causal' * causal}"] = (
            bind(compile_attention, target, width, causal),
            bind(triton_kernels.compile_attention, target, width, causal),
        )
    results = {
        name: compare(*both, options.rounds)
        for name, both in kernels.items()
        if re.search(options.rows, name)
    }
    if not results:
        parser.error(f"--rows matches none of {', '.join(kernels)}")

    print("| Tilewright / Triton |", " | ".join(results), "|")
    print("|---|" + "--:|" * len(results))
    for figure in next(iter(results.values()))[0]:
        if not any(side[figure] for both in results.values() for side in both) and "`" in figure:
            continue
        cells = [f"{ours[figure]} / {theirs[figure]}" for ours, theirs in results.values()]
        print(f"| {figure} |", " | ".join(cells), "|")


if __name__ == "__main__":
    try:
        main()
    except tw.Error as error:
        raise SystemExit(str(error)) from None

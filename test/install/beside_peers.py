"""Imports its arguments in order, and then has our LLVM and Triton's compile in turns."""

# ruff: noqa: E402
import importlib
import sys

for name in sys.argv[1:]:
    importlib.import_module(name)

import numpy as np
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import tilewright as tw


@triton.jit
def scale(x, factor: tl.constexpr):
    places = x + tl.arange(0, 128)
    tl.store(places, tl.load(places) * factor)


def use_triton(factor):
    signature = {"x": "*fp32", "factor": "constexpr"}
    source = triton.compiler.ASTSource(scale, signature, {"factor": factor})
    ptx = triton.compile(source, GPUTarget("cuda", 80, 32)).asm["ptx"]
    x = np.arange(128, dtype="f4")
    tw.sim.launch(ptx, "scale", 1, 128, x, None, None)
    np.testing.assert_array_equal(x, np.arange(128) * factor)


def use_tilewright(factor):
    x, w = torch.rand(33, 40), torch.rand(40, 24)
    for device in ("cpu", "sim"):
        dense = tw.jit(lambda x, w: tw.tanh(x @ w / factor), device=device, cache=False)
        torch.testing.assert_close(dense(x, w), torch.tanh(x @ w / factor))


steps = [use_tilewright, use_triton]
for factor in (3, 5):
    for step in steps if sys.argv[1] == "tilewright" else reversed(steps):
        step(factor)

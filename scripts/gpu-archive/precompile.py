"""Compiles the GPU benchmarks for the cutile target that is its argument, with no GPU."""

import sys

import numpy as np

import tilewright as tw
from bench import families, overheads
from bench.machines import DTYPES
from bench.systems import Tilewright

random = np.random.default_rng(0)
for workload in [*families.draw("cuda", None), overheads.ADD]:
    dtype = DTYPES[workload.dtype]
    weights = tuple(random.standard_normal(shape).astype(dtype) for shape in workload.weights)
    function = Tilewright().function(workload, weights, target=sys.argv[1], cache=False)
    function.compile(*(tw.Spec(shape, dtype) for shape in workload.inputs))

"""Runs a program on a device, and checks it against the reference and against NumPy.

A program is a function of a namespace and arrays, such as `lambda xp, x: xp.exp(x)`. There is one
tolerance, the reference's. NumPy's answer is held to it too, so all three agree.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import oracle
from samples import ordinary

import tilewright as tw

# Those of the mock HIP runtime's GPUs, in order.
AMD_CHIPS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")
HAS_AMD_GPU = Path("/dev/kfd").exists()


def to_tensor(array, device):
    """A PyTorch tensor with the same strides and alignment, for an array that PyTorch can view."""
    import torch

    strides = [stride // array.itemsize for stride in array.strides]
    span = 1 + sum((size - 1) * stride for size, stride in zip(array.shape, strides, strict=True))
    offset = array.ctypes.data % 16 // array.itemsize
    flat = np.zeros(offset + span, array.dtype)
    flat[offset:] = np.lib.stride_tricks.as_strided(array, (span,), (array.itemsize,))
    raw = torch.from_numpy(flat.view(np.uint8)).to(device.replace("hip", "cuda"))
    return raw.view(getattr(torch, array.dtype.name)).as_strided(array.shape, strides, offset)


def from_tensor(tensor, dtype):
    import torch

    return tensor.cpu().flatten().view(torch.uint8).numpy().view(dtype).reshape(tensor.shape)


@dataclass(frozen=True)
class Device:
    name: str
    target: str | tuple[str, ...] | None = None
    uses_tensors: bool = False

    @property
    def is_simulated(self):
        return self.name == "sim" or (self.name.startswith("hip") and not HAS_AMD_GPU)

    def jit(self, function, **options):
        return tw.jit(function, device=self.name, target=self.target, cache=False, **options)

    def check(self, program, *args, **options):
        """Compiles for exactly these arguments. Returns the results."""
        function = self.jit(functools.partial(program, tw), **options)
        return self.check_compiled(function, program, *args)

    def compile(self, program, *specs, **options):
        return self.jit(functools.partial(program, tw), **options).compile(*specs)

    def check_shapes(self, program, symbolic_shapes, calls, rng, dtype=tw.float32):
        """Compiles once, and checks a call on random arrays for each list of shapes in `calls`."""
        module = self.compile(program, *(tw.Spec(shape, dtype) for shape in symbolic_shapes))
        for shapes in calls:
            self.check_compiled(module, program, *(ordinary(rng, s, dtype) for s in shapes))

    def check_compiled(self, function, program, *args):
        originals = [np.array(arg) for arg in args]
        results = self._run(function, args)
        verdict = tw.reference.check(function, args, results)
        assert verdict.passed, f"on {self.target or self.name}: {verdict.message}"

        expected = oracle.evaluate(program, args, [result.dtype for result in results])
        assert [x.shape for x in results] == [x.shape for x in expected]
        verdict = tw.reference.check(function, args, expected)
        assert verdict.passed, f"NumPy disagrees with the reference: {verdict.message}"
        for arg, original in zip(args, originals, strict=True):
            assert np.asarray(arg).tobytes() == original.tobytes(), "an argument was written"
        return results[0] if len(results) == 1 else results

    def _run(self, function, args):
        outputs = tw.reference.evaluate(function, args)
        for output in outputs:
            tw.reference.poison(output)
        arrays = [x for x in (*args, *outputs) if isinstance(x, np.ndarray)]
        viewable = all(
            x.size and x.flags.aligned and min(x.strides, default=0) >= 0 for x in arrays
        )
        if not (self.uses_tensors and viewable):
            function(*args, out=outputs if len(outputs) > 1 else outputs[0])
            return outputs
        inputs = [to_tensor(x, self.name) if isinstance(x, np.ndarray) else x for x in args]
        tensors = tuple(to_tensor(output, self.name) for output in outputs)
        function(*inputs, out=tensors if len(tensors) > 1 else tensors[0])
        return tuple(from_tensor(t, x.dtype) for t, x in zip(tensors, outputs, strict=True))


def emulated(chip, others=()):
    """An AMD GPU of the mock HIP runtime. Programs are also compiled for the `others`."""
    targets = tuple(f"rocm:{name}" for name in dict.fromkeys([chip, *others]))
    return Device(f"hip:{AMD_CHIPS.index(chip)}", targets)

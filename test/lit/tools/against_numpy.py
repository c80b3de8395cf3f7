"""against_numpy.py FILE FOLDER [OPTION...]: runs the cases of FILE and compares them with NumPy.

A case is a comment that calls a function of the file, and says what its results are:

    // NUMPY: matvec(a=f32(5, 7), x=f32(7), y=f32(5)) -> y + a @ x

The arrays hold small whole numbers, so that every right answer is exact. Where it is not, `~>` in
place of `->` has the reference's tolerance decide, and NumPy's answer has to be near. A case may
also say what the error is:

    // NUMPY: lookup(x=f32(3), i=np.int32([3])) -> "out of range"
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

source, folder, options = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
folder.mkdir(parents=True, exist_ok=True)
generator = np.random.default_rng(0)


def maker(dtype):
    return lambda *shape: np.asarray(generator.integers(-4, 5, shape)).astype(dtype)


def tilewright(*arguments, error=None):
    done = subprocess.run(["tilewright", *arguments, *options], stderr=subprocess.PIPE, text=True)
    assert done.returncode == (1 if error else 0), f"{arguments}: {done.stderr}"
    assert not error or error in done.stderr, done.stderr


def windows(x, shape, strides, dilations):
    """Has axes for the places of a window along x's first axes, then x's others, then its own."""
    reach = [(size - 1) * dilation + 1 for size, dilation in zip(shape, dilations, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(x, reach, range(len(shape)))
    return view[*(np.s_[::step] for step in strides), ..., *(np.s_[::step] for step in dilations)]


def replaced(x, place, part):
    x = x.copy()
    x[place] = part
    return x


makers = {f"{kind}{8 * size}": maker(f"{kind}{size}") for kind in "fi" for size in (2, 4, 8)}
names = {"np": np, "windows": windows, "replaced": replaced, "i8": maker("i1"), **makers}
cases = re.findall(r"// NUMPY: (\w+)(\(.*?\)) ([-~])> (.*)", source.read_text())
assert cases, "the file has no case"

module = folder / "module.twm"
tilewright("compile", source, "-o", module)
for function, call, arrow, answer in cases:
    arguments = eval("dict" + call, names)
    expected = eval(answer + ",", names | arguments)
    flags = []
    for name, array in arguments.items():
        np.save(folder / f"{name}.npy", array)
        flags += ["-i", f"{name}={folder / name}.npy"]
    if isinstance(expected[0], str):
        tilewright("run", module, "--entry", function, *flags, error=expected[0])
        continue
    outputs = [folder / f"result{index}.npy" for index in range(len(expected))]
    flags += [f"--output={output}" for output in outputs]
    program = [module] if arrow == "-" else [source, "--check"]
    tilewright("run", *program, "--entry", function, *flags)
    for output, wanted in zip(outputs, expected, strict=True):
        near = 0 if arrow == "-" else 16 * np.finfo(wanted.dtype).eps
        np.testing.assert_allclose(np.load(output), wanted, near, err_msg=function, strict=True)

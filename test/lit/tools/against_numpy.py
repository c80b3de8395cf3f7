"""against_numpy.py FILE FOLDER [OPTION...]: runs the cases of FILE and compares them with NumPy.

A case is a comment that calls a function of the file, and says what its results are:

    // NUMPY: matvec(a=f32(5, 7), x=f32(7), y=f32(5)) -> y + a @ x

The arrays hold small whole numbers, so that every right answer is exact.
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


def tilewright(*arguments):
    subprocess.run(["tilewright", *arguments, *options], check=True)


makers = {f"{kind}{8 * size}": maker(f"{kind}{size}") for kind in "fi" for size in (2, 4, 8)}
names = {"np": np, "i8": maker("i1"), **makers}
cases = re.findall(r"// NUMPY: (\w+)(\(.*?\)) -> (.*)", source.read_text())
assert cases, "the file has no case"

module = folder / "module.twm"
tilewright("compile", source, "-o", module)
for function, call, answer in cases:
    arguments = eval("dict" + call, names)
    expected = eval(answer + ",", names | arguments)
    flags = []
    for name, array in arguments.items():
        np.save(folder / f"{name}.npy", array)
        flags += ["-i", f"{name}={folder / name}.npy"]
    outputs = [folder / f"result{index}.npy" for index in range(len(expected))]
    tilewright("run", module, "--entry", function, *flags, *(f"--output={o}" for o in outputs))
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(np.load(output), wanted, err_msg=function, strict=True)

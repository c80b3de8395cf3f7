"""The `tilewright` command of the wheel. It lies outside the package, so as not to load NumPy."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "tilewright", "tilewright")
    os.execv(program, [program, *sys.argv[1:]])

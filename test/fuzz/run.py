"""Runs the fuzzers that `make fuzz` has built, each from its seeds and what it found before."""

import argparse
import hashlib
import os
import re
import subprocess
import sys

import seeds

BUILD = seeds.ROOT / "build"
LONGEST_INPUTS = {
    "toy": 2048,
    "schedule": 2048,
    "ptx": 4096,
    "npy": 512,
    "twm": 32768,
    "onnx": 4096,
    "strings": 256,
}


def plant(name, corpus):
    made = [seed.encode() if isinstance(seed, str) else seed for seed in getattr(seeds, name)()]
    corpus.mkdir(parents=True)
    for seed in made:
        if len(seed) <= LONGEST_INPUTS[name]:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def survives(name, seconds):
    folder = BUILD / "fuzz" / name
    if not (folder / "corpus").exists():
        plant(name, folder / "corpus")
    options = [f"-max_total_time={seconds}", f"-max_len={LONGEST_INPUTS[name]}", "-timeout=20"]
    options += ["-len_control=0", "-print_funcs=0", "-detect_leaks=0"]
    command = [BUILD / "bin" / f"fuzz_{name}", *options, "corpus"]
    environment = {"ASAN_SYMBOLIZER_PATH": "/usr/bin/llvm-symbolizer-22", **os.environ}
    with (folder / "log").open("w") as log:
        run = subprocess.run(command, cwd=folder, env=environment, stderr=log, check=False)
    log = (folder / "log").read_text(errors="replace")
    if run.returncode != 0:
        print(f"{name}: failed; the input is in {folder}", re.split(r"(?m)^#\d+\t.*", log)[-1])
        return False
    runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log).groups()
    print(f"{name}: {runs} inputs reached {edges} edges", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(LONGEST_INPUTS)}; default: all")
    parser.add_argument("--seconds", type=int, default=60, help="for each fuzzer")
    options = parser.parse_args()
    if unknown := set(options.names) - set(LONGEST_INPUTS):
        parser.error(f"there is no fuzzer {', '.join(unknown)}")
    results = [survives(name, options.seconds) for name in options.names or LONGEST_INPUTS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

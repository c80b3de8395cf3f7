"""Reads the pages of the manual, and runs their examples from top to bottom.

    python test/python/manual.py PAGE...    with this Python, and the `tilewright` on the PATH

A fence's language says what is done with it. The words after that are hidden from readers.

    python            runs, in one namespace for the page
    sh                runs under `bash -e`, in one folder for the page
    text              right after one of those, is what it prints; `...` stands for anything
    console           is commands that start with `$ `, each with what it prints
    ... varies        any number may stand for another; `varies=REGEX` frees more than numbers
    ... file=NAME     is written to that file, which a later block must name
    ... from=PATH     quotes lines of a file of the repository
    ... skip=REASON   cannot run

An example must fail if it is shown to print "error:", and succeed otherwise.
"""

import contextlib
import doctest
import functools
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

import tilewright as tw

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NUMBER = r"-?\d[\d.]*(e[-+]?\d+)?( [num]?s\b)?"


@dataclass
class Block:
    page: Path
    line: int
    language: str
    options: dict[str, str]
    text: str
    output: "Block | None" = None

    def __str__(self):
        return f"{self.page}:{self.line}"


@functools.cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    blocks, previous = [], None
    for token in tokens_of(page):
        if token.type not in ("fence", "code_block"):
            previous = None
            continue
        language, *words = shlex.split(token.info) or [""]
        options = dict(word.partition("=")[::2] for word in words)
        block = Block(page, token.map[0] + 1, language, options, token.content)
        if previous and language == "text" and options.keys() <= {"varies"}:
            previous.output, previous = block, None
        else:
            blocks.append(block)
            previous = block
    return blocks


def run_shell(script):
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, text=True, check=False, **streams)
    return done.stdout, done.returncode != 0


def run_python(block, namespace):
    code = compile("\n" * block.line + block.text, block.page, "exec")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(code, namespace)
        except tw.Error as error:
            return f"{printed.getvalue()}{type(error).__name__}: {error}", True
    return printed.getvalue(), False


def judge(block, shown, printed, failed):
    """`shown` is None where the page leaves the output out."""
    assert failed == ("error:" in (shown or "")), f"{block}: {failed=}, with\n{printed[-2000:]}"
    if shown is None:
        return
    varies = (block.output or block).options.get("varies")
    stable = [shown, printed]
    if varies is not None:
        stable = [re.sub(f"{varies}|{NUMBER}".lstrip("|"), "#", text) for text in stable]
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(*stable, flags), f"{block} printed\n{printed}"


def run_block(block, later, namespace):
    shown = block.output and block.output.text
    if "skip" in block.options:
        assert block.options["skip"], f"{block}: say why it cannot run"
    elif name := block.options.get("file"):
        uses = Path(name).name == "CMakeLists.txt" or any(name in other.text for other in later)
        assert uses, f"{block}: no later example uses {name}"
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(block.text, encoding="utf-8")
    elif name := block.options.get("from"):
        source = (ROOT / name).read_text(encoding="utf-8")
        for line in block.text.splitlines():
            assert line.strip() in source, f"{block}: {name} lacks {line!r}"
    elif block.language == "python":
        judge(block, shown, *run_python(block, namespace))
    elif block.language == "sh":
        judge(block, shown, *run_shell(block.text))
    elif block.language == "console":
        assert block.text.startswith("$ "), f"{block}: it starts with no command"
        for session in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
            command, shown = re.split(r"(?<!\\)\n", session, maxsplit=1)
            judge(block, shown, *run_shell(command))
    else:
        raise AssertionError(f"{block}: nothing runs this; {__file__} says how to mark it")


def run_page(page, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    blocks, namespace = blocks_of(page), {"__name__": "__main__"}
    with contextlib.chdir(folder):
        for index, block in enumerate(blocks):
            run_block(block, blocks[index + 1 :], namespace)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["TILEWRIGHT_TUNING_DB"] = f"{scratch}/tuning.db"
            run_page(Path(name).resolve(), Path(scratch))

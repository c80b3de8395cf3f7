"""What the tests of the tuner share."""

import contextlib
import json
import sqlite3
import subprocess
import time
from pathlib import Path

import numpy as np

import tilewright as tw

_PACKAGE = Path(tw._native.__file__).parent
COMMAND = next(
    path for path in (_PACKAGE / "tilewright", _PACKAGE / "../../bin/tilewright") if path.is_file()
).resolve()

MATMUL = """
func.func @f(%a: tensor<MxKxf32>, %b: tensor<KxNxf32>, %c: tensor<MxNxf32>) -> tensor<MxNxf32> {
  %y = linalg.matmul ins(%a, %b : tensor<MxKxf32>, tensor<KxNxf32>) outs(%c : tensor<MxNxf32>)
      -> tensor<MxNxf32>
  return %y : tensor<MxNxf32>
}
"""


def matmul_file(folder, m=24, n=40, k=32):
    path = folder / "matmul.mlir"
    path.write_text(MATMUL.replace("M", str(m)).replace("N", str(n)).replace("K", str(k)))
    return path


def matmul(a, b):
    return a @ b


def operands(m=24, n=40, k=32, dtype=np.float32):
    rng = np.random.default_rng(0)
    return rng.standard_normal((m, k)).astype(dtype), rng.standard_normal((k, n)).astype(dtype)


def run(*arguments, status=0, through=()):
    done = subprocess.run([*through, COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def start(*arguments):
    """In a group of its own, as a shell would start it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([COMMAND, *map(str, arguments)], process_group=0, **pipes)


def query(path, sql, *values):
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as database, database:
        return database.execute(sql, values).fetchall()


def stored_trials(path):
    """The schedule, outcome and seconds of each that counts."""
    if not path.exists() or not query(path, "SELECT * FROM sqlite_schema"):
        return []
    return query(path, "SELECT schedule, outcome, seconds FROM trials WHERE outcome != 'refused'")


def wait_for(condition):
    for _ in range(6000):
        if found := condition():
            return found
        time.sleep(0.02)
    raise AssertionError("it did not happen within two minutes")


def children_of(pid):
    lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    return [int(child) for text in lists for child in text.split()]


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def make_winner(path, schedule, seconds=1e-9, target="%"):
    """As if `schedule` had beaten the default."""
    sql = "UPDATE winners SET schedule = ?, seconds = ? WHERE target LIKE ?"
    query(path, sql, json.dumps(schedule), seconds, target)

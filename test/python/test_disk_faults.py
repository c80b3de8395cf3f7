"""Shared, damaged, full and read-only disks, and killed writers. Nothing stored is lost."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fresh import AS_ANYONE, command_for, in_fresh_process
from tuning import COMMAND, children_of, matmul_file, run, start, wait_for

import tilewright as tw

STORED = Path(__file__).with_name("stored")
ROWS = np.array([0, 5000, -1])


@pytest.fixture
def file(tmp_path):
    return matmul_file(tmp_path)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def checked_lookup():
    """A module whose constants are large enough to go to a disk."""
    table = np.arange(40000 * 64, dtype=np.float32).reshape(-1, 64)
    module = tw.jit(lambda rows: tw.take(tw.constant(table), rows, axis=0)).compile(ROWS)
    np.testing.assert_array_equal(module(ROWS), table[ROWS])
    return module


def test_processes_fill_one_cache(file, cache):
    for process in [start("run", file, "--check") for _ in range(4)]:
        assert "check passed" in process.communicate()[1]
    (entry,) = files_in(cache)
    inode = entry.stat().st_ino
    run("run", file, "--check")
    assert entry.stat().st_ino == inode, "it was compiled again"


DAMAGES = {
    "empty": lambda whole: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "zeros": lambda whole: bytes(len(whole)),
    "one bit": lambda whole: whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:],
}


def test_a_damaged_entry_is_compiled_again(file, cache):
    run("run", file)
    (entry,) = files_in(cache)
    whole = entry.read_bytes()
    for damage in DAMAGES.values():
        entry.write_bytes(damage(whole))
        run("run", file, "--check")
        assert entry.read_bytes() == whole


@pytest.fixture
def full_disk(tmp_path, monkeypatch):
    """A folder with an earlier file, tuning records and no room. It is the cache and TMPDIR.

    Gives its path and the prefix for commands that are to see it, and its path from outside.
    """
    folder = tmp_path / "disk"
    folder.mkdir()
    script = 'mount -t tmpfs -o size=256k none "$0" && echo mounted && read _'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script, folder], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system allows no user namespace, in which to mount a small disk")
        outside = Path(f"/proc/{holder.pid}/root{folder}")
        (outside / "earlier").write_text("earlier")
        shutil.copy(STORED / "tuning-v1.db", outside / "tuning.db")
        with pytest.raises(OSError, match="No space"):
            (outside / "filler").write_bytes(bytes(1 << 20))
        monkeypatch.setenv("TMPDIR", str(folder))
        monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(folder))
        monkeypatch.setenv("TILEWRIGHT_TUNING_DB", str(folder / "tuning.db"))
        enter = ["nsenter", "-U", "-m", "-w", "--preserve-credentials", f"--target={holder.pid}"]
        yield folder, enter, outside
        assert (outside / "earlier").read_text() == "earlier"
        assert (outside / "tuning.db").read_bytes() == (STORED / "tuning-v1.db").read_bytes()
        kept = [path.name for path in files_in(outside) if path.suffix != ".lock"]
        assert kept == ["earlier", "filler", "tuning.db"]


def test_the_command_on_a_full_disk(file, full_disk):
    folder, enter, _ = full_disk
    for device in ("cpu", "sim"):
        run("run", file, "--check", "-d", device, through=enter)
    for command in ("run", "compile"):
        said = run(command, file, "-o", folder / "earlier", status=1, through=enter).stderr
        assert f"{folder}/earlier: error: cannot write the file: No space left" in said
    for arguments in (("tune", file), ("records", "--import", STORED / "tuning-v1.json")):
        assert "disk is full" in run(*arguments, status=1, through=enter).stderr


def compile_and_fail_to_save(path, cause):
    with pytest.raises(tw.Error, match=f"cannot write the file: {cause}"):
        checked_lookup().save(path)


def test_python_on_a_full_disk(full_disk):
    folder, enter, _ = full_disk
    in_fresh_process(compile_and_fail_to_save, folder / "earlier", "No space", through=enter)


def test_a_limit_on_the_size_of_files(cache, tmp_path):
    limit, output = ["prlimit", f"--fsize={1 << 20}"], tmp_path / "out" / "earlier"
    output.parent.mkdir()
    output.write_text("earlier")
    in_fresh_process(compile_and_fail_to_save, output, "File too large", through=limit)
    assert files_in(cache) == []
    large = matmul_file(tmp_path, 1024, 1024, 1)
    assert "File too large" in run("run", large, "-o", output, status=1, through=limit).stderr
    assert [path.read_text() for path in files_in(output.parent)] == ["earlier"]


@pytest.mark.parametrize(
    "arguments",
    ["run FILE", "compile FILE --emit tile", "opt FILE", "targets", "doctor", "--version"],
)
def test_a_full_standard_output(file, arguments):
    command = [COMMAND, *(file if word == "FILE" else word for word in arguments.split())]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "cannot write to standard output: No space left" in done.stderr


@pytest.mark.parametrize("closing", ["<&-", "<&- >&- 2>&-"])
def test_standard_streams_that_are_closed(file, closing, tmp_path):
    command = [COMMAND, "compile", file, "-t", "cpu", "-t", "cuda:sm_80", "--no-cache", "-o"]
    subprocess.run(
        ["sh", "-c", f'"$@" {closing}', "sh", *command, tmp_path / "a"], check=True, timeout=120
    )
    subprocess.run([*command, tmp_path / "b"], check=True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("home", ["read-only", "missing", "unset"])
def test_a_home_that_cannot_be_written(file, home, tmp_path, monkeypatch):
    locked = tmp_path / "locked"
    locked.mkdir(0o555)
    assert subprocess.run([*AS_ANYONE, "mkdir", locked / "new"], capture_output=True).returncode
    for name in ("TILEWRIGHT_CACHE_DIR", "TILEWRIGHT_TUNING_DB", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TMPDIR", str(locked))
    monkeypatch.setenv("HOME", str(locked / "none" if home == "missing" else locked))
    if home == "unset":
        monkeypatch.delenv("HOME")
    run("run", file, "--check", "-d", "sim", through=AS_ANYONE)
    assert "TILEWRIGHT_TUNING_DB" in run("tune", file, status=1, through=AS_ANYONE).stderr
    in_fresh_process(compile_and_fail_to_save, locked / "m", "Permission", through=AS_ANYONE)


def is_writing_in(process, folder):
    with contextlib.suppress(OSError):
        links = map(os.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
        return any(link.startswith(f"{folder}/") for link in links)
    return False


def save_for_ever(path):
    module = checked_lookup()
    module.save(path)
    print(flush=True)
    while True:
        module.save(path)


def stop_inside_a_write(process, folder):
    """Whether it now stands in the middle of a file that has no name yet."""
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    if is_writing_in(process, folder) and len(files_in(folder)) == 1:
        return True
    process.send_signal(signal.SIGCONT)
    return False


def test_kill_9_while_saving(tmp_path):
    path = tmp_path / "m.twm"
    with subprocess.Popen(command_for(save_for_ever, path), stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            wait_for(lambda: stop_inside_a_write(process, tmp_path))
        finally:
            process.kill()
    assert files_in(tmp_path) == [path]
    np.testing.assert_array_equal(tw.load(path)(ROWS), checked_lookup()(ROWS))


def die_after_a_megabyte():
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    for limit, size in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, 1 << 20)):
        resource.setrlimit(limit, (size, size))
    checked_lookup()


def test_a_death_while_filling_the_cache(cache, monkeypatch):
    monkeypatch.setenv("TMPDIR", "/nonexistent")  # so that the entry is the first large file
    assert subprocess.run(command_for(die_after_a_megabyte)).returncode == -signal.SIGXFSZ
    assert cache.is_dir()
    assert files_in(cache) == []
    checked_lookup()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_command_that_is_ended_while_it_assembles(file, ending, tmp_path, monkeypatch):
    ptxas, scratch = tmp_path / "cuda" / "bin" / "ptxas", tmp_path / "scratch"
    ptxas.parent.mkdir(parents=True)
    ptxas.write_text("#!/bin/sh\nexec sleep 600\n")
    ptxas.chmod(0o755)
    scratch.mkdir()
    (scratch / "earlier").write_text("earlier")
    monkeypatch.setenv("TILEWRIGHT_CUDA_DIR", str(tmp_path / "cuda"))
    monkeypatch.setenv("TMPDIR", str(scratch))
    with start("compile", file, "-t", "cuda:sm_80", "-o", scratch / "earlier") as process:
        wait_for(lambda: children_of(process.pid))
        os.killpg(process.pid, ending)
    assert process.returncode == -ending
    assert [path.read_text() for path in scratch.iterdir()] == ["earlier"]

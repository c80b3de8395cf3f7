"""What a server does to the package: threads, forks, signals, and an exit at any time."""

import itertools
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fresh import in_fresh_process
from tuning import matmul_file

import tilewright as tw

X = np.arange(64 * 1024, dtype=np.float32).reshape(64, -1) % 7


def check_a_new_function(number, **options):
    np.testing.assert_array_equal(tw.jit(lambda x: x + number, **options)(X), X + number)


def test_threads_make_the_first_call_together(tmp_path):
    traces = []
    function = tw.jit(lambda x: traces.append(1) or x * 2 + 1)
    tw.jit(lambda x: x * 2 + 1).compile(tw.Spec(("rows", 1024), tw.float32)).save(tmp_path / "m")
    module, start = tw.load(tmp_path / "m"), threading.Barrier(8)

    def call(thread):
        start.wait()
        for rows in range(1, 20):
            np.testing.assert_array_equal(function(X + thread), (X + thread) * 2 + 1)
            np.testing.assert_array_equal(module(X[:rows] + thread), (X[:rows] + thread) * 2 + 1)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(call, range(8)))
    assert len(traces) == 1


def test_threads_compile_emit_and_save_one_file(tmp_path):
    file, a = matmul_file(tmp_path, 8, 8, 8), X[:8, :8].copy()
    shared = tw.compile(file)

    def work(_):
        tw.compile(file, cache=False).save(tmp_path / "m.twm")
        np.testing.assert_array_equal(tw.load(tmp_path / "m.twm")(a, a, a), a @ a + a)
        return shared.emit("llvm")

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(work, range(4)))) == 1


def keep_busy(work):
    """Returns once a daemon thread is under way."""
    started = threading.Event()

    def repeat():
        for number in itertools.count():
            work(number)
            started.set()

    threading.Thread(target=repeat, daemon=True).start()
    started.wait()


def fork_beside(activity, forks):
    """Each child uses the very function that the other thread is in, and compiles one more."""
    device = "sim" if activity == "simulating" else "cpu"
    add = tw.jit(lambda x, number: x + number, device=device, cache=False)
    x = X[:2] if device == "sim" else X
    keep_busy(lambda number: add(x, number if activity == "compiling" else 0))

    def child():
        np.testing.assert_array_equal(add(x, 0), x)
        check_a_new_function(-1, cache=False)

    for number in range(int(forks)):
        time.sleep(0.004 * (number % 7))
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(120)
        process.kill()
        assert process.exitcode == 0


@pytest.mark.parametrize("activity", ["compiling", "calling", "simulating"])
def test_a_fork_while_another_thread_is_busy(activity, request, monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "ignore::DeprecationWarning")  # of just such a fork
    in_fresh_process(fork_beside, activity, 100 if request.config.getoption("full") else 7)


def exit_beside(activity):
    add = tw.jit(lambda x, number: x + number, cache=False)
    for _ in range(2):
        keep_busy(lambda number: add(X, number if activity == "compiling" else 0))


@pytest.mark.parametrize("activity", ["compiling", "calling"])
def test_an_exit_while_daemon_threads_are_busy(activity):
    in_fresh_process(exit_beside, activity)


def interrupt_and_go_on():
    add = tw.jit(lambda x, number: x + number, cache=False)
    numbers = itertools.count()
    for delay in (0.002, 0.01, 0.02, 0.05):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
            while True:
                add(X, next(numbers))
    for number in range(next(numbers)):
        np.testing.assert_array_equal(add(X, number), X + number)


def test_ctrl_c_while_compiling_leaves_the_function_usable():
    in_fresh_process(interrupt_and_go_on)


def signal_after_compiling():
    signals, received = [signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM, signal.SIGHUP], []
    for each in signals:
        signal.signal(each, lambda number, _: received.append(number))
    check_a_new_function(1, cache=False)
    for each in signals:
        signal.raise_signal(each)
    assert received == signals


def test_compiling_leaves_the_signal_handlers_alone():
    in_fresh_process(signal_after_compiling)

"""The search, and what it does about candidates that fail and runs that are cut short."""

import functools
import json
import os
import pty
import signal
import subprocess
import threading
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import numpy as np
import programs
import pytest
import tuning
from random_programs import RandomProgram
from samples import ordinary
from tuning import matmul, matmul_file, operands, run, stored_trials

import tilewright as tw

pytestmark = pytest.mark.usefixtures("records")

WEIGHTS = np.random.default_rng(0).standard_normal((40, 72), np.float32)

KINDS = {
    "matmul": (lambda xp, a, b, c: xp.maximum(a @ b + c, 0), [(70, 50), (50, 90), (90,)]),
    "constant weights": (lambda xp, x: x @ tw.constant(WEIGHTS), [(33, 40)]),
    "batches": (lambda xp, a, b: a @ b.mT, [(5, 12, 20), (5, 9, 20)]),
    "softmax": (programs.softmax, [(37, 100)]),
    "layer norm": (programs.layer_norm, [(20, 96), (20, 96), (96,)]),
    "attention": (programs.causal_attention, [(2, 48, 16)] * 3),
    "log-sum-exp": (programs.log_sum_exp_of_dot, [(40, 16), (16, 70)]),
    "column sums": (lambda xp, x: xp.sum(x, axis=0), [(300, 70)]),
    "transpose": (lambda xp, a, b: a.T + b[::-1], [(70, 50), (50, 70)]),
    "scan": (lambda xp, x: xp.cumulative_sum(x, axis=1), [(20, 70)]),
    "convolution": (lambda xp, x, w: xp.nn.conv2d(x, w, padding=1), [(1, 8, 9, 9), (16, 8, 3, 3)]),
    "pool": (lambda xp, x: xp.nn.max_pool2d(x, 3, padding=1), [(1, 4, 20, 20)]),
    "gather": (lambda xp, x, y: xp.take(x, xp.argmax(y, axis=1), axis=0), [(300, 40), (50, 300)]),
    "variance": (lambda xp, x: xp.var(x, axis=0), [(3001, 70)]),
    "concatenation": (lambda xp, a, b: xp.concat([a * 2, xp.exp(b)], axis=1), [(9, 40), (9, 30)]),
}


def assert_all_right(result):
    assert [kernel.note for kernel in result.kernels if kernel.failed] == []
    assert [it for it in result.trials if it.outcome not in ("timed", "slow", "simulated")] == []


def tune_kind(device, kind, dtype, trials, rng):
    program, shapes = KINDS[kind]
    function = device.jit(functools.partial(program, tw))
    arrays = [ordinary(rng, shape, dtype) for shape in shapes]
    # OpenCL's driver compiles a candidate as it first runs.
    limit = {"time_limit": 300} if device.name == "opencl" else {}
    result = tw.tune(function, *arrays, trials=trials, seed=int(rng.integers(1000)), **limit)
    assert_all_right(result)
    assert len(result.trials) == trials or trials > 20
    for kernel in result.kernels:
        assert len({json.dumps(it.schedule) for it in kernel.trials}) == len(kernel.trials)
    results = function(*arrays)
    assert tw.reference.check(function, arrays, [results]).passed


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_kernel(device, kind, rng):
    tune_kind(device, kind, tw.float32, 3 if device.is_simulated else 5, rng)


@pytest.mark.full
@pytest.mark.parametrize("dtype", [tw.float32, tw.float16], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_far_into_each_space(device, kind, dtype, rng):
    tune_kind(device, kind, dtype, 60, rng)


@pytest.mark.sample(50)
@pytest.mark.parametrize("seed", range(300))
def test_the_reference_agrees_on_each_kernel_of_a_random_program(seed):
    program = RandomProgram(seed)
    function = tw.jit(functools.partial(program.function, tw))
    assert_all_right(tw.tune(function, *program.arguments, trials=6, seed=seed))


def test_equal_kernels_are_tuned_once_and_your_own_schedules_not_at_all():
    own = {"matmul_3": {"loops": [{"axis": "i"}, {"axis": "j", "step": 8}, {"axis": "k"}]}}
    function = tw.jit(lambda x, w: x @ w @ w @ w @ w, schedule=own)
    result = tw.tune(function, *operands(32, 32, 32), trials=2)
    assert any(len(kernel.names) > 1 for kernel in result.kernels)
    assert (result.kernels[-1].names, result.kernels[-1].trials) == (["matmul_3"], [])
    assert "a schedule of yours" in repr(result)


def test_margins_that_are_copied_from_the_result(records):
    function = tw.jit(lambda x: tw.pad(x, 2, mode="reflect"))
    x = np.arange(1 << 16, dtype=np.float32).reshape(256, 256)
    tw.tune(function, x, trials=6)
    np.testing.assert_array_equal(function(x), np.pad(x, 2, mode="reflect"))


def test_the_simulator_never_gives_a_time(records):
    result = tw.tune(tw.jit(matmul, device="sim"), *operands(), trials=3)
    assert [(it.outcome, it.seconds) for it in result.trials] == [("simulated", None)] * 3
    assert (result.kernels[0].best_seconds, result.schedules) == (None, {})
    assert not records.exists()


def test_a_chip_that_this_machine_lacks_is_not_timed(records):
    other = "cpu:neoverse-n1" if os.uname().machine == "x86_64" else "cpu:znver4"
    with pytest.raises(tw.DeviceError, match=f"cannot time code for {other}"):
        tw.tune(tw.jit(matmul, target=other), *operands(), trials=3)
    assert stored_trials(records) == []


@pytest.fixture(scope="session")
def faulty_kernels(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faulty_kernels.so"
    source = Path(__file__).with_name("faulty_kernels.c")
    subprocess.run(["clang-22", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


@pytest.fixture
def faults(faulty_kernels, tmp_path, monkeypatch):
    """Write a letter to this file for each candidate, the first one last."""
    monkeypatch.setenv("LD_PRELOAD", str(faulty_kernels))
    monkeypatch.setenv("TILEWRIGHT_NUM_THREADS", "1")
    monkeypatch.setenv("FAULT_PLAN", str(tmp_path / "plan"))
    return tmp_path / "plan"


def test_failing_candidates_are_recorded_and_the_search_goes_on(faults, records):
    faults.write_text("cwnoh"[::-1])
    a, b = operands(200, 200, 200)  # The reference only samples this.
    result = tw.tune(tw.jit(matmul), a, b, trials=9, time_limit=4)
    failed = [it for it in result.trials if it.seconds is None]
    assert [it.outcome for it in failed] == ["crashed", "wrong", "wrong", "wrong", "hung"]
    causes = ["Segmentation fault", "[100, 111]", "never written", "outside its result", "4 s"]
    for trial, cause in zip(failed, causes, strict=True):
        assert cause in trial.detail and trial.detail in repr(result)
    assert len(result.trials) == 9 and result.trials[-1].seconds
    assert result.kernels[0].schedule not in [it.schedule for it in failed]
    assert Counter(row[1] for row in stored_trials(records) if row[2] is None) == Counter(
        it.outcome for it in failed
    )


def test_a_candidate_that_hung_is_tried_again_by_the_next_run(faults, records):
    faults.write_text("h")
    function = tw.jit(matmul)
    _, hung = tw.tune(function, *operands(), trials=2, time_limit=2).trials
    assert hung.outcome == "hung"
    again = tw.tune(function, *operands(), trials=3).trials
    assert len(again) == 3 and again[1].schedule == hung.schedule and again[1].seconds
    assert all(seconds for _, _, seconds, *_ in stored_trials(records))


@pytest.mark.parametrize(("dtype", "knob"), [(tw.bfloat16, "tma"), (tw.float8_e4m3fn, "promote")])
def test_the_gpu_space_turns_off(dtype, knob):
    function = tw.jit(
        lambda a, b: tw.matmul(a, b.mT, dtype=tw.float32),
        target="cuda:sm_90a",
        device="sim",
        precision="tf32",
    )
    a = np.ones((64, 128), dtype)
    result = tw.tune(function, a, a.copy(), trials=24, seed=0)
    assert_all_right(result)
    assert any(it.schedule["knobs"].get(knob) == 0 for it in result.trials)


def test_a_candidate_that_proves_wrong_in_the_race_does_not_win(faults, records, monkeypatch):
    monkeypatch.setenv("SLOW_DEFAULT", "1")
    faults.write_text(".w"[::-1])
    result = tw.tune(tw.jit(matmul), *operands(200, 200, 20), trials=2)
    assert not result.kernels[0].improved
    assert [row[1] for row in stored_trials(records)] == ["timed", "wrong"]


def test_a_crash_in_a_race_is_reported_and_chooses_nothing(faults, records):
    faults.write_text(".c"[::-1])
    kernel = tw.tune(tw.jit(matmul), *operands(), trials=2).kernels[0]
    assert kernel.failed and "Segmentation fault" in kernel.note
    assert tuning.query(records, "SELECT * FROM winners") == []


def test_the_live_function_and_later_compiles_use_the_winner(faults, monkeypatch):
    monkeypatch.setenv("SLOW_DEFAULT", "1")
    function = tw.jit(matmul)
    a, b = operands()
    module = function.compile(a, b)
    default = module.kernels[0].schedules
    function(a, b)
    result = tw.tune(function, a, b, trials=4)
    winner = result.schedules["matmul_0"]
    assert result.kernels[0].best_seconds < result.kernels[0].default_seconds
    assert (winner,) != default and tw.jit(matmul).compile(a, b).kernels[0].schedules == (winner,)

    compiled = []
    compile_module = tw._native.compile
    monkeypatch.setattr(
        tw._native, "compile", lambda *args: compiled.append(compile_module(*args)) or compiled[-1]
    )
    np.testing.assert_allclose(function(a, b), a @ b, atol=1e-4)
    assert tw.Module(compiled[0]).kernels[0].schedules == (winner,)

    assert tw.tune(module, trials=4).resumed == 4
    assert module.kernels[0].schedules == (winner,)


def test_a_winner_for_symbolic_sizes_is_used_for_those_sizes_alone(faults, monkeypatch):
    monkeypatch.setenv("SLOW_DEFAULT", "1")
    module = tw.jit(matmul).compile(tw.Spec(("m", 32), tw.float32), tw.Spec((32, 40), tw.float32))
    defaults = module.kernels[0].schedules
    with pytest.raises(tw.ShapeError, match="needs a value for the symbolic size 'm'"):
        tw.tune(module)
    result = tw.tune(module, *operands(m=24), trials=3)
    assert module.kernels[0].schedules == (result.schedules["matmul_0"], *defaults)
    for rows in (23, 24, 25):
        a, b = operands(m=rows)
        np.testing.assert_allclose(module(a, b), a @ b, atol=1e-4)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda it: it.name)
def test_a_run_that_is_cut_short_loses_nothing_and_resumes(ending, faults, records, tmp_path):
    faults.write_text(".....h"[::-1])  # So it is cut short in the middle of a job.
    file = matmul_file(tmp_path)
    tuner = tuning.start("tune", file, "--trials", 10, "--time-limit", 600)
    tuning.wait_for(lambda: faults.read_text() == "")
    workers = tuning.children_of(tuner.pid)
    os.killpg(tuner.pid, ending)
    _, errors = tuner.communicate()
    if ending == signal.SIGINT:
        assert tuner.returncode == 1 and "6 trials are stored" in errors
    assert workers
    tuning.wait_for(lambda: all(map(tuning.has_ended, workers)))

    before = stored_trials(records)
    assert len(before) == 6 and all(seconds for _, _, seconds in before)
    report = json.loads(run("tune", file, "--trials", 10, "--json").stdout)
    assert (report["resumed"], report["trials"]) == (6, 10)
    assert set(before) < set(stored_trials(records))


def test_ctrl_c_in_python(faults, records):
    faults.write_text("..h"[::-1])

    def interrupt():
        tuning.wait_for(lambda: faults.read_text() == "")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        tw.tune(tw.jit(matmul), *operands(), time_limit=600)
    assert len(stored_trials(records)) == 3


def test_two_tuners_share_a_file(records, tmp_path):
    file = matmul_file(tmp_path)
    tuners = [tuning.start("tune", file, "--trials", 17, "--json") for _ in range(2)]
    reports = [json.loads(tuner.communicate()[0]) for tuner in tuners]
    assert [tuner.returncode for tuner in tuners] == [0, 0]
    stored = [json.loads(schedule) for schedule, _, _ in stored_trials(records)]
    assert 17 <= len(stored) < 2 * 17  # Each counts the other's.
    for report in reports:
        assert all(trial["schedule"] in stored for trial in report["kernels"][0]["trials"])
    assert tuning.query(records, "PRAGMA integrity_check") == [("ok",)]


def test_progress_on_a_terminal_and_the_plot(tmp_path):
    ours, theirs = pty.openpty()
    command = [tuning.COMMAND, "tune", matmul_file(tmp_path), "--trials", "6"]
    command += ["--plot", tmp_path / "plot.svg"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, text=True, check=True)
    assert b"of 6 trials" in os.read(ours, 4096)
    assert done.stdout.startswith("matmul_0 (i=24 j=40 k=32): ")
    marks = ElementTree.parse(tmp_path / "plot.svg").findall("{*}g/*[@class]")
    counts = Counter(mark.get("class") for mark in marks)
    assert (counts["trial"], counts["best"], counts["default"]) == (6, 1, 1)


@pytest.mark.parametrize(
    "options",
    [{"trials": 0}, {"trials": 1.5}, {"seconds": -1}, {"seconds": np.nan}, {"executor": 4}],
    ids=str,
)
def test_wrong_options(options):
    with pytest.raises(tw.InputError, match=next(iter(options))):
        tw.tune(tw.jit(matmul), *operands(), **options)


def test_wrong_usage(tmp_path):
    assert "above 0" in run("tune", matmul_file(tmp_path), "--trials", 0, status=2).stderr
    assert "source" in run("tune", "module.twm", status=2).stderr
    with pytest.raises(tw.InputError, match="jitted function"):
        tw.tune(matmul, *operands())

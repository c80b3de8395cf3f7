"""The database of tuning records: how compiles use it, and how records travel."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from fresh import AS_ANYONE
from tuning import make_winner, matmul_file, operands, query, run, stored_trials

import tilewright as tw

pytestmark = pytest.mark.usefixtures("records")

STORED = Path(__file__).with_name("stored")
CHOSEN = {"loops": [{"axis": "i", "step": 3}, {"axis": "j", "step": 8}, {"axis": "k", "step": 1}]}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_TUNING_DB", str(folder / "tuning.db"))
        run("tune", matmul_file(folder), "--trials", 4)
    make_winner(folder / "tuning.db", CHOSEN)
    return folder


@pytest.fixture
def file(first_run, records):
    """A program that has been tuned, with CHOSEN as its winner."""
    records.parent.mkdir()
    shutil.copy(first_run / "tuning.db", records)
    return first_run / "matmul.mlir"


def schedule_of(file, **options):
    return tw.compile(file, **options).kernels[0].schedules[0]


def test_the_cache_follows_the_records(file, records):
    assert schedule_of(file) == schedule_of(file, cache=False) == CHOSEN
    assert json.loads(run("compile", file, "--emit", "schedule").stdout) == {
        "version": 1,
        "matmul_0": CHOSEN,
    }
    other = {"loops": [{"axis": "i", "step": 2}, *CHOSEN["loops"][1:]]}
    make_winner(records, other)
    assert schedule_of(file) == other
    assert schedule_of(file, schedule=CHOSEN) == CHOSEN
    records.unlink()
    assert schedule_of(file) not in (CHOSEN, other)
    assert not records.exists()


@pytest.mark.parametrize("column", ["kernel", "symbols", "target", "options", "generator"])
def test_a_record_holds_only_for_its_own_key(column, file, records):
    query(records, f"UPDATE winners SET {column} = 's0=1'")
    assert schedule_of(file) != CHOSEN


def test_a_winner_that_is_no_faster_than_the_default_is_not_used(file, records):
    query(records, "UPDATE winners SET seconds = default_seconds")
    assert schedule_of(file) != CHOSEN


def test_a_winner_that_has_proved_wrong_is_not_used(file, records):
    key = "kernel, symbols, target, options, generator, schedule"
    query(records, f"INSERT INTO trials SELECT {key}, 'wrong', NULL, '' FROM winners")
    assert schedule_of(file) != CHOSEN


def overwrite(path, offset):
    data = bytearray(path.read_bytes())
    data[offset:] = b"\xa5" * (len(data) - offset)
    path.write_bytes(data)


HARMS = {
    "not a database": (lambda path: overwrite(path, 0), "not a database"),
    "damaged": (lambda path: overwrite(path, 4096), "malformed|damaged"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:5000]), "malformed|damaged"),
    "newer": (lambda path: query(path, "PRAGMA user_version = 7"), "version 7, .* up to 1"),
    "foreign": (lambda path: query(path, "PRAGMA application_id = 5"), "another program"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_database_that_cannot_be_used_is_left_alone(harm, file, records):
    spoil, cause = HARMS[harm]
    spoil(records)
    before = records.read_bytes()
    assert f"{records}: warning: compiling without" in run("run", file, "--check").stderr
    with pytest.raises(tw.Error, match=cause) as error:
        tw.tune(tw.compile(file))
    assert str(records) in str(error.value)
    assert records.read_bytes() == before


@pytest.mark.parametrize("schedule", [{"loops": [{"axis": "z"}]}, "nonsense"], ids=str)
def test_a_winner_that_does_not_compile_is_passed_over(schedule, file, records):
    make_winner(records, schedule)
    assert "warning: compiling without tuned" in run("run", file, "--check").stderr


def test_a_read_only_database_serves_compiles_and_refuses_tuning(file, records):
    records.chmod(0o444)
    records.parent.chmod(0o555)
    emitted = run("compile", file, "--emit", "schedule", through=AS_ANYONE).stdout
    assert json.loads(emitted) == {"version": 1, "matmul_0": CHOSEN}
    assert "readonly" in run("tune", file, status=1, through=AS_ANYONE).stderr
    records.parent.chmod(0o755)
    assert len(stored_trials(records)) == 4


def test_export_and_import(file, records, tmp_path):
    trials = stored_trials(records)
    tw.export_records(tmp_path / "out.json")
    assert run("records", "--export", "-").stdout == (tmp_path / "out.json").read_text()
    records.unlink()
    for _ in range(2):
        done = run("records", "--import", tmp_path / "out.json")
        assert done.stderr == "imported 1 kernel and 4 trials\n"
        assert stored_trials(records) == trials
    assert schedule_of(file) == CHOSEN
    assert run("records").stdout.startswith("matmul i=24 j=40 k=32 on cpu:")


def test_an_import_keeps_the_better_winner(file, records, tmp_path):
    exported = json.loads(run("records", "--export", "-").stdout)
    other = {"loops": CHOSEN["loops"][1:]}
    for seconds, kept in [(2e-9, CHOSEN), (0.5e-9, other)]:
        exported["winners"][0] |= {"schedule": other, "seconds": seconds}
        (tmp_path / "in.json").write_text(json.dumps(exported))
        tw.import_records(tmp_path / "in.json")
        assert schedule_of(file) == kept


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda it: it.update(version=2), "format version 2"),
        (lambda it: it.pop("format"), "not a file of tuning records"),
        (lambda it: it["trials"][3].update(outcome="simulated"), r"trials\[3\].outcome must be"),
        (lambda it: it["trials"][3].update(seconds=-1), r"trials\[3\].seconds must be a number"),
        (lambda it: it["winners"][0]["schedule"].update(loop=1), r"winners\[0\].schedule.loop"),
    ],
)
def test_a_faulty_file_imports_nothing(change, message, file, records, tmp_path):
    exported = json.loads(run("records", "--export", "-").stdout)
    change(exported)
    (tmp_path / "in.json").write_text(json.dumps(exported))
    records.unlink()
    with pytest.raises(tw.Error, match=f"in.json.*{message}"):
        tw.import_records(tmp_path / "in.json")
    assert stored_trials(records) == []


def test_records_of_version_1(records, tmp_path):
    exported = json.loads((STORED / "tuning-v1.json").read_text())
    records.parent.mkdir()
    shutil.copy(STORED / "tuning-v1.db", records)
    assert json.loads(run("records", "--export", "-").stdout) == exported
    assert "another version of Tilewright" in run("records").stdout
    run("tune", matmul_file(tmp_path), "--trials", 1)
    assert len(stored_trials(records)) == len(exported["trials"]) + 1
    records.unlink()
    tw.import_records(STORED / "tuning-v1.json")
    assert json.loads(run("records", "--export", "-").stdout) == exported


def test_each_kernel_comes_from_the_faster_of_cuda_and_cutile(tmp_path):
    def program(a, b):
        return a @ b, tw.exp(a)

    options = {"target": ["cuda:sm_80", "cutile:sm_80"], "device": "sim"}
    a, b = operands(32, 32, 32, np.float16)
    result = tw.tune(tw.jit(program, **options), a, b, trials=6)
    assert {(it.target, it.outcome) for it in result.trials} == {
        (target, "simulated") for target in options["target"]
    }

    # There is no GPU to time them, so the records say that cutile's matmul was faster.
    winners = []
    for kernel in result.kernels:
        for key in kernel.keys:
            is_faster = kernel.label.startswith("matmul") == key["target"].startswith("cutile")
            seconds = 1e-6 if is_faster else 2e-6
            default = next(it.schedule for it in kernel.trials if it.target == key["target"])
            times = {"seconds": seconds, "default_seconds": seconds, "trials": 1}
            winners.append({**key, **times, "label": kernel.label, "schedule": default})
    exported = {"format": "tilewright tuning records", "version": 1, "winners": winners}
    (tmp_path / "in.json").write_text(json.dumps(exported))
    tw.import_records(tmp_path / "in.json")

    module = tw.jit(program, **options).compile(a, b)
    own_code = module.emit("ptx", target="cuda")
    assert ".entry elementwise" in own_code and ".entry matmul" not in own_code
    module.save(tmp_path / "mixed.twm")
    assert tw.reference.check(
        module, (a, b), tw.load(tmp_path / "mixed.twm", device="sim")(a, b)
    ).passed
    alone = tw.jit(program, target="cuda:sm_80").compile(a, b)
    assert ".entry matmul" in alone.emit("ptx")

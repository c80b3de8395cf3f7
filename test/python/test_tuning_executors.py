"""Tuning through executors, among them a Dask cluster on loopback."""

import concurrent.futures as futures
import multiprocessing
import os
import signal

import pytest
import tuning
from tuning import matmul, operands, stored_trials

import tilewright as tw

pytestmark = pytest.mark.usefixtures("records")


def tune(executor, trials, **options):
    return tw.tune(tw.jit(matmul, **options), *operands(), trials=trials, executor=executor, jobs=3)


def assert_complete(result, records, trials):
    assert len(result.trials) == len(stored_trials(records)) == trials
    assert all(trial.seconds for trial in result.trials)
    assert len(tuning.query(records, "SELECT * FROM winners")) == 1


def test_threads(records):
    with futures.ThreadPoolExecutor(2) as executor:
        assert_complete(tune(executor, 7), records, 7)


def test_processes(records):
    with futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert_complete(tune(executor, 7), records, 7)


def test_an_executor_that_has_been_shut_down():
    executor = futures.ThreadPoolExecutor()
    executor.shutdown()
    with pytest.raises(tw.DeviceError, match=r"no worker of the executor.*after shutdown"):
        tune(executor, 3)


@pytest.fixture
def client(tmp_path):
    from distributed import Client, LocalCluster

    here = "127.0.0.1:0"
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=here,
        worker_dashboard_address=here,
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path),
    )
    with cluster, Client(cluster) as client:
        yield client


def test_dask_with_a_worker_that_is_killed(client, records):
    processes = client.run(os.getpid)

    def kill_a_busy_worker():
        tuning.wait_for(lambda: stored_trials(records))
        busy = tuning.wait_for(lambda: [name for name, it in client.processing().items() if it])
        os.kill(processes[busy[0]], signal.SIGKILL)
        return len(stored_trials(records))

    with futures.ThreadPoolExecutor(1) as thread:
        killing = thread.submit(kill_a_busy_worker)
        # Without retries of its own, Dask hands the loss to the tuner.
        client.cluster.scheduler.allowed_failures = 0
        result = tune(client.get_executor(), 30)
    assert killing.result() < 30
    assert_complete(result, records, 30)


def test_dask_workers_that_differ_from_the_target_do_not_time(client, records):
    other = "cpu:neoverse-n1" if os.uname().machine == "x86_64" else "cpu:znver4"
    with pytest.raises(tw.DeviceError, match=f"no worker .* cannot time code for {other}"):
        tune(client.get_executor(), 5, target=other)
    assert stored_trials(records) == []

    if tw.thread_count() == 1:
        pytest.skip("with one core, no worker can have fewer")
    client.run(os.putenv, "TILEWRIGHT_NUM_THREADS", "1", workers=[min(client.run(os.getpid))])
    result = tune(client.get_executor(), 13)
    assert any("may use only 1 of" in cause for cause in result.setbacks)
    assert_complete(result, records, 13)

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import psutil
import pytest

import fake_operator
from colorops.batch import capacity
from colorops.batch.workers import Workers
from colorops.operators import Options, run_operator
from fake_operator import FakeOperator
from support import (
    SCRIPTS,
    get_statuses,
    grade_image,
    load_image,
    read_report_items,
    run_colorops,
    save_image,
    wait_until,
    write_grade_look,
)

ENVIRONMENT = os.environ | {"OPENBLAS_NUM_THREADS": "1"}


def write_inputs(directory, photo, *names):
    for name in names:
        save_image(directory / "in" / f"{name}.png", photo)


def start_batch(directory, *scheduler, report_name="out.json"):
    command = [
        sys.executable,
        fake_operator.__file__,
        directory / "in",
        directory / "out",
        directory / report_name,
        *scheduler,
    ]
    return subprocess.Popen(command, env=ENVIRONMENT, start_new_session=True, stderr=subprocess.PIPE, text=True)


def read_statuses(report_path):
    return [item["status"] for item in read_report_items(report_path).values()]


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_crash_fails_its_own_file_only(tmp_path, photo, jobs, worker_processes):
    write_inputs(tmp_path, photo, "a", "b-crash", "c", "d", "e")
    report = run_operator(FakeOperator, tmp_path / "in", options=Options(jobs=jobs))
    assert get_statuses(report) == ["done", "failed", "done", "done", "done"]
    assert "b-crash.png: the worker crashed" in report.items[1].error


def test_a_crash_on_the_only_input_does_not_end_the_caller(tmp_path, photo, worker_processes):
    write_inputs(tmp_path, photo, "crash")
    assert "the worker crashed" in run_operator(FakeOperator, tmp_path / "in").items[0].error


def test_a_worker_killed_from_outside_loses_nothing(tmp_path, photo):
    write_inputs(tmp_path, photo, "a-slow", "b", "c")
    batch, pid_path = start_batch(tmp_path), tmp_path / "in" / "a-slow.pid"
    wait_until(pid_path.exists)
    os.kill(int(pid_path.read_text()), signal.SIGKILL)
    assert batch.communicate()[1] == "" and batch.returncode == 0


@pytest.mark.parametrize("stop", [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGKILL)])
def test_a_stopped_batch_leaves_no_worker_and_is_finished_by_the_next(tmp_path, photo, stop):
    write_inputs(tmp_path, photo, "a", "b-slow", "c-slow", "d-last")
    batch = start_batch(tmp_path)
    wait_until(lambda: len(list(tmp_path.glob("in/*.pid"))) == 2)
    workers = psutil.Process(batch.pid).children(recursive=True)
    stop(batch.pid)
    assert "Traceback" not in batch.communicate(timeout=100)[1]
    wait_until(lambda: all(map(has_exited, workers)))
    assert start_batch(tmp_path).wait() == 0
    assert read_statuses(tmp_path / "out.json") == ["skipped", "done", "done", "done"]
    assert not list(tmp_path.rglob("*.part"))


def test_two_runs_into_one_directory_share_the_work(tmp_path, photo):
    names = ["a-slow", "b-slow", *(f"c{index}" for index in range(8))]
    write_inputs(tmp_path, photo, *names)
    first = start_batch(tmp_path, report_name="first.json")
    wait_until(lambda: len(list(tmp_path.glob("in/*.pid"))) == 2)
    # Both workers of the first run are blocked, so the second run must pass over their files and do all others.
    second = start_batch(tmp_path, report_name="second.json")
    wait_until(lambda: len(list(tmp_path.glob("out/c*.png"))) == 8)
    for name in names[:2]:
        (tmp_path / "in" / f"{name}.continue").touch()
    assert [first.wait(), second.wait()] == [0, 0]
    assert read_statuses(tmp_path / "first.json") == ["done"] * 2 + ["skipped"] * 8
    assert read_statuses(tmp_path / "second.json") == ["skipped"] * 2 + ["done"] * 8
    assert [path.read_text() for path in tmp_path.glob("in/*.log")] == ["fit\n"] * 10
    assert all((load_image(tmp_path / "out" / f"{name}.png")[1:] == photo[1:]).all() for name in names)


def test_a_full_disk_fails_the_file_that_does_not_fit(tmp_path, photo, photos):
    import resource

    write_inputs(tmp_path, photo[:40], "a", "c")
    write_inputs(tmp_path, photos["coffee"].repeat(3, 0) ^ photos["coffee"][::-1].repeat(3, 0), "b")
    look = tmp_path / "look.cube"
    look.write_text("LUT_1D_SIZE 2\n0 0 0\n1 1 1\n")
    output = run_colorops(
        *("apply", tmp_path / "in", "--look", look, "-o", tmp_path / "out"),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)),
    )
    assert "b.png: its result cannot be written" in output
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [".colorops", "a.png", "c.png"]


def test_a_file_that_cannot_be_opened_fails_alone(tmp_path, photo):
    write_inputs(tmp_path, photo, "a")
    (tmp_path / "in" / "b.jpg").symlink_to("unmounted/b.jpg")
    assert get_statuses(run_operator(FakeOperator, tmp_path / "in")) == ["done", "failed"]


def test_workers_follow_the_memory(tmp_path, photo, monkeypatch):
    write_inputs(tmp_path, photo, *range(9))
    monkeypatch.setattr(capacity, "get_core_count", lambda: 8)
    worker_bytes = capacity.WORKER_BYTES + 1000 * photo[..., 0].size
    for free, expected in ((100 * worker_bytes, 8), (3.5 * worker_bytes, 3), (0, 1)):
        monkeypatch.setattr(capacity, "get_free_memory", lambda free=free: free)
        assert capacity.choose_worker_count(list(tmp_path.glob("in/*")), 1000) == expected


def test_a_containers_limit_counts_but_its_file_cache_does_not(tmp_path):
    for name, text in {"max": "1000\n", "current": "900\n", "stat": "anon 300\ninactive_file 600\n"}.items():
        (tmp_path / f"memory.{name}").write_text(text)
    assert capacity.get_free_memory(tmp_path) == 700
    (tmp_path / "memory.max").write_text("max\n")
    assert capacity.get_free_memory(tmp_path) > 10**6


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address of a real scheduler on loopback, with two worker processes that are restarted when they die."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as cleanup:
        for role in (["scheduler", "--port", str(port)], ["worker", address, "--nworkers", "2", "--nthreads", "1"]):
            process = subprocess.Popen(
                [os.path.join(SCRIPTS, "dask"), *role, *local],
                cwd=tmp_path_factory.mktemp("dask"),
                env=ENVIRONMENT,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            cleanup.callback(process.wait)
            cleanup.callback(os.killpg, process.pid, signal.SIGKILL)
        yield address


def test_a_cluster_gives_the_results_of_a_local_run(tmp_path, photo, cluster):
    for number in range(4):
        save_image(tmp_path / "in" / f"{number}.jpg", photo[number * 9 :])
    save_image(tmp_path / "target.png", grade_image(photo))
    write_grade_look(tmp_path / "look.cube")
    for call in (
        ["match", "--to", "target.png"],
        ["apply", "--look", "look.cube"],
        ["batch-colorize", "--ref", "target.png"],
    ):
        run_colorops(*call, "in", "-o", "local", "--overwrite", cwd=tmp_path)
        run_colorops(*call, "in", "-o", "remote", "--overwrite", "--scheduler", cluster, cwd=tmp_path)
        for number in range(4):
            assert len({(tmp_path / run / f"{number}.jpg").read_bytes() for run in ("local", "remote")}) == 1


def test_killing_a_cluster_worker_loses_nothing(tmp_path, photo, cluster):
    write_inputs(tmp_path, photo, "a", "b-slow", "c", "d", "e")
    batch, pid_path = start_batch(tmp_path, cluster), tmp_path / "in" / "b-slow.pid"
    wait_until(pid_path.exists)
    os.kill(int(pid_path.read_text()), signal.SIGKILL)
    assert batch.wait(90) == 0
    assert len(list(tmp_path.glob("out/*.png"))) == 5


def test_a_file_that_kills_every_cluster_worker_fails_alone(tmp_path, photo, cluster):
    write_inputs(tmp_path, photo, "a", "b-crash", "c")
    assert start_batch(tmp_path, cluster).wait(90) == 1
    assert [status == "failed" for status in read_statuses(tmp_path / "out.json")] == [False, True, False]


def test_a_task_that_raises_fails_alone():
    with Workers(1, Options().progress) as workers:
        good, bad = workers.map("Dividing", divmod, [(7, 2), (1, 0)])
    assert good == (3, 1) and "ZeroDivisionError" in bad.reason

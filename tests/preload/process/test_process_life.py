"""Whatever a process does, or has done to it, it behaves as it would without us."""

import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import TIMEOUT, Report, wait_for
from puppet import (
    await_report,
    go_on,
    has_ended,
    ledger_of,
    live_at,
    on_cuda,
    on_opencl,
    reach_pause,
    report_of_ledger,
    reporter_of,
    shell,
    snapshot,
)

pytestmark = pytest.mark.emulated


@pytest.fixture
def puppet(gpuleak):
    return on_opencl(gpuleak)


def run_unharmed(gpuleak, *command, **variables):
    """Runs a command with and without the library, and requires the same output and status."""
    bare = gpuleak.run(*command, preload=False)
    run = gpuleak.run(*command, **variables)
    assert (run.status, run.stdout) == (bare.status, bare.stdout)
    assert bare.status == 0, bare.stderr
    return run


def other_reports(gpuleak):
    return [Report.load(path) for path in gpuleak.folder.glob("report.*.json")]


@pytest.mark.tsan
def test_fork_while_threads_allocate(gpuleak, puppet):
    sizes = list(range(1, 9))
    run = run_unharmed(gpuleak, puppet, "leak=1000", "threads=1", *(f"fork={n}" for n in sizes))
    assert (live_at(run.report, "leak"), live_at(run.report, "child")) == ((1, 1000), (0, 0))
    assert run.report.site_at("puppet.c", "pool")["allocations"] > 0
    children = other_reports(gpuleak)
    assert sorted(child["totals"]["live_bytes"] for child in children) == sizes
    assert [child.findings("failed-release") for child in children] == [[]] * len(sizes)


def test_first_call_while_threads_come_and_go(gpuleak):
    run = run_unharmed(gpuleak, on_cuda(gpuleak), "thread-makers=4", "leak=1000", "say=1")
    assert live_at(run.report, "leak") == (1, 1000)


def test_vfork(gpuleak, puppet):
    run = run_unharmed(gpuleak, puppet, "leak=1000", "vfork", "leak=24", "say=1")
    assert (run.report["reason"], live_at(run.report, "leak")) == ("exit", (2, 1024))
    assert other_reports(gpuleak) == []


def test_each_image_of_an_exec_has_its_report(gpuleak, puppet):
    run = run_unharmed(gpuleak, puppet, "leak=1000", "exec", "leak=24", "say=1")
    outcomes = {r["reason"]: live_at(r, "leak") for r in [run.report, *other_reports(gpuleak)]}
    assert outcomes == {"abrupt": (1, 1000), "exit": (1, 24)}


@pytest.mark.tsan
def test_daemon(gpuleak, puppet):
    """Its starter's pipes close, although it and its reporter are still running."""
    run = gpuleak.run(puppet, "say=1", "daemon", "leak=1000", GPULEAK_JSON="report.json")
    assert (run.status, run.stdout, run.stderr) == (0, "said 1\n", "")
    assert live_at(await_report(gpuleak.json_path), "leak") == (1, 1000)


@pytest.mark.parametrize("role", [[], ["subreaper"]], ids=["parent", "subreaper"])
@pytest.mark.no_qemu("qemu has no subreapers, and no child without SIGCHLD")
def test_reporter_is_no_child_of_the_programs(gpuleak, puppet, role):
    run = run_unharmed(gpuleak, puppet, *role, "watch-children", "leak=1000", "wait-all")
    assert run.stdout == "waited for 0, signalled 0\n"
    assert live_at(run.report, "leak") == (1, 1000)


@pytest.mark.parametrize("first", [0, 3])
@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
def test_closing_every_descriptor(gpuleak, puppet, first, order):
    words = [*["leak=1000", f"close-from={first}"][::order], "many=10000"]
    report = run_unharmed(gpuleak, puppet, *words).report
    assert (report["reason"], report["totals"]["live_bytes"]) == ("exit", 1000 + 10000 * 256)


def test_program_that_waits_for_the_end_of_its_captured_standard_error(gpuleak, puppet):
    run = run_unharmed(gpuleak, puppet, "capture", "leak=1000", "_exit=0")
    assert "puppet.c" in run.stderr


def test_closed_pipe(gpuleak, puppet):
    process = reach_pause(gpuleak.start(puppet, "leak=1000", "pause", "say=1"))
    ledger = ledger_of(process.pid)
    process.stderr.close()
    snapshot(gpuleak, process)
    process.stdin.close()
    assert (process.stdout.read(), process.wait()) == ("said 1\n", 0)
    assert Report.load(gpuleak.json_path)["reason"] == "exit"
    assert not ledger.exists()


def test_pipe_that_nobody_empties_lets_the_program_go_and_loses_nothing(gpuleak, puppet):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    env = gpuleak.environment(GPULEAK_EXIT_CODE=9)
    done = subprocess.run([puppet, "leak=1000"], env=env, stderr=writer, timeout=TIMEOUT)
    os.close(writer)
    assert (done.returncode, live_at(Report.load(gpuleak.json_path), "leak")) == (9, (1, 1000))
    with open(reader, "rb") as pipe:
        assert pipe.read().count(b"gpuleak: the check failed") == 1


@pytest.mark.parametrize(
    "limit",
    [
        "-n 8",
        pytest.param("-v 300000", marks=pytest.mark.no_qemu("qemu itself takes 250 MiB")),
        "-s 256",
        "-f 1024",
    ],
)
def test_low_limits(gpuleak, limit):
    run = run_unharmed(gpuleak, *shell(f"ulimit {limit}", on_cuda(gpuleak), "leak=1000", "say=1"))
    assert live_at(run.report, "leak") == (1, 1000)


@pytest.mark.no_qemu("qemu writes files of its own to stand for /proc")
def test_no_file_may_grow_at_all(gpuleak):
    run = run_unharmed(gpuleak, *shell("ulimit -f 0", on_cuda(gpuleak), "leak=1000", "say=1"))
    assert "1000 bytes" in run.stderr


def test_missing_reporter_gives_a_bare_list_and_leaves_the_ledger(gpuleak, puppet):
    library = shutil.copy(gpuleak.library, gpuleak.folder)
    variables = {"LD_PRELOAD": library, "PATH": "/nowhere", "GPULEAK_LEDGER_DIR": "ledgers"}
    run = run_unharmed(gpuleak, puppet, "leak=1000", "say=1", **variables)
    (ledger,) = (gpuleak.folder / "ledgers").iterdir()
    assert str(ledger) in run.stderr
    assert f"{puppet}+0x" in run.stderr
    report = report_of_ledger(gpuleak, ledger)
    assert (report["reason"], live_at(report, "leak")) == ("exit", (1, 1000))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_lost_reporter_is_replaced(gpuleak, puppet, number):
    # The program waits for this snapshot. A successor would take one again that was unanswered.
    steps = ["leak=1000", "snapshots=1", "pause", "leak=24", "pause"]
    process = reach_pause(gpuleak.start(puppet, *steps, GPULEAK_DEPTH="bad"))
    reporter = reporter_of(process.pid)
    os.kill(reporter, number)
    try:
        go_on(process)
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.wait(TIMEOUT) == 0
    finally:
        if number == signal.SIGSTOP:
            os.kill(reporter, signal.SIGCONT)
    run = gpuleak.finish(process)
    wait_for(lambda: has_ended(reporter), "the first reporter's end")
    assert (run.report["number"], live_at(run.report, "leak")) == (2, (2, 1024))
    assert other_reports(gpuleak) == []
    assert run.stderr.count("GPULEAK_DEPTH") == 1


def test_a_successor_replaces_the_file_that_a_reporter_died_naming(gpuleak, puppet):
    for _ in range(10):
        gpuleak.json_path.unlink(missing_ok=True)
        process = reach_pause(gpuleak.start(puppet, "leak=1000", "pause"))
        reporter, deadline = reporter_of(process.pid), time.monotonic() + TIMEOUT
        process.send_signal(signal.SIGUSR1)
        while not os.access(gpuleak.json_path, os.F_OK):
            assert time.monotonic() < deadline
        os.kill(reporter, signal.SIGKILL)
        assert gpuleak.finish(process).report["reason"] == "exit"
        assert other_reports(gpuleak) == []


def check_consistent(report):
    assert (report["reason"], report["blind_spots"]) == ("abrupt", [])
    assert live_at(report, "leak") == (1, 1000)
    churned, many = live_at(report, "churn"), live_at(report, "many")
    assert churned[0] <= 3
    assert (churned[1], many[1]) == (256 * churned[0], 256 * many[0])
    total = report["totals"]["live_bytes"]
    assert total == 1000 + churned[1] + many[1] <= report["totals"]["peak_bytes"]
    assert total == sum(thread["live_bytes"] for thread in report["threads"])
    for site in report["sites"]:
        assert site["live_count"] <= site["allocations"]
        times = [time for bucket in site["history"] for time in bucket[:2]]
        assert times == sorted(times)
        assert all(time <= report["time"] for time in times)


@pytest.mark.slow
def test_a_thousand_kills_at_random_moments(gpuleak):
    command = [on_cuda(gpuleak), "leak=1000", "pause", "threads", "many=1000000000"]

    def kill_once(seed):
        path = gpuleak.folder / f"{seed}.json"
        process = reach_pause(gpuleak.start(*command, GPULEAK_JSON=path, GPULEAK_DEPTH=2))
        process.stdin.write("\n")
        process.stdin.flush()
        time.sleep(random.Random(seed).uniform(0, 0.002))
        process.kill()
        gpuleak.finish(process)
        check_consistent(Report.load(path))
        path.unlink()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(kill_once, range(1000)))

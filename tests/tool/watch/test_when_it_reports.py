"""Reports at exit, on a signal, at intervals, when memory runs out, and after any death."""

import os
import signal
import stat
import time
from pathlib import Path

import pytest
from harness import Report, wait_for
from puppet import (
    await_report,
    go_on,
    has_ended,
    ledger_of,
    live_at,
    on_cuda,
    on_opencl,
    reach_pause,
    reporter_of,
    shell,
    snapshot,
)

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.emulated]


@pytest.fixture
def puppet(gpuleak):
    return on_opencl(gpuleak)


@pytest.mark.tsan
def test_exit_report_is_whole_before_the_process_is_gone(gpuleak, puppet):
    words = ["leak=1000", "leak=24", "other=512", "pause", "exit=7"]
    process = reach_pause(gpuleak.start(puppet, *words))
    ledger = ledger_of(process.pid)
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.wait() == 7
    report = Report.load(gpuleak.json_path)
    assert not ledger.exists()
    assert (report["reason"], report["number"]) == ("exit", 1)
    assert live_at(report, "leak") == (2, 1024)
    assert live_at(report, "other") == (1, 512)
    assert (report["totals"]["live_bytes"], report["totals"]["peak_bytes"]) == (1536, 1536)
    assert report["process"]["command"] == [str(puppet)]
    assert (report["process"]["pid"], report["process"]["exit_status"]) == (process.pid, 7)
    assert report["process"]["host"] == os.uname().nodename
    assert "puppet.c" in gpuleak.finish(process).stderr


@pytest.mark.tsan
def test_exit_report_follows_the_programs_own_handlers(gpuleak, puppet):
    run = gpuleak.run(puppet, "leak=1000", "release-at-exit")
    assert run.report.live == []
    assert len(run.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (f"raise={int(number)}", -number)
        for number in (signal.SIGKILL, signal.SIGABRT, signal.SIGSEGV, signal.SIGTERM)
    ]
    + [("_exit=3", 3)],
)
@pytest.mark.tsan
@pytest.mark.old_glibc
def test_any_death_gives_a_report(gpuleak, ending, status):
    run = gpuleak.run(*shell("ulimit -c 0", on_cuda(gpuleak), "leak=4096", "leak=4096", ending))
    assert run.status == status
    assert run.report["reason"] == "abrupt"
    assert run.report["process"]["exit_status"] == (status if status > 0 else None)
    assert live_at(run.report, "leak") == (2, 8192)
    assert "puppet.c" in run.stderr


def test_reporter_outlives_the_signals_that_end_a_service(gpuleak, puppet):
    process = reach_pause(gpuleak.start(puppet, "leak=1000", "pause"))
    ledger, reporter = ledger_of(process.pid), reporter_of(process.pid)
    for name in ["INT", "HUP", "TERM", "QUIT", "PIPE", "XFSZ", "USR1", "TSTP"]:
        os.kill(reporter, signal.Signals[f"SIG{name}"])
    process.kill()
    assert live_at(gpuleak.finish(process).report, "leak") == (1, 1000)
    assert not ledger.exists()
    wait_for(lambda: has_ended(reporter), "the reporter's end")


def test_reporter_holds_nothing_of_the_programs(gpuleak, puppet):
    command = shell("exec 7>held.txt", puppet, "leak=1000", "pause")
    process = reach_pause(gpuleak.start(*command))
    snapshot(gpuleak, process)
    reporter = Path(f"/proc/{reporter_of(process.pid)}")
    assert os.readlink(reporter / "cwd") == "/"
    assert "libgpuleak" not in (reporter / "maps").read_text()
    for own in (0, 1, 7):
        target = os.stat(f"/proc/{process.pid}/fd/{own}")
        assert not any(
            os.path.samestat(target, path.stat())
            for path in (reporter / "fd").iterdir()
            if path.exists()
        )


def test_snapshot_while_blocked_in_a_call(gpuleak, puppet):
    process = reach_pause(gpuleak.start(puppet, "leak=1000", "read", "release"))
    report = snapshot(gpuleak, process)
    assert (report["reason"], report["has_previous"]) == ("snapshot", False)
    assert live_at(report, "leak") == (1, 1000)
    process.stdin.write("x")
    run = gpuleak.finish(process)
    assert (run.status, run.stdout) == (0, "read 1\n")
    assert (run.report["reason"], run.report["number"], run.report.live) == ("exit", 2, [])


def test_snapshot_says_what_changed(gpuleak, puppet):
    words = ["leak=100", "other=50", "pause", "release", "leak=100", "leak=100", "many=3", "pause"]
    process = reach_pause(gpuleak.start(puppet, *words))
    first = snapshot(gpuleak, process)
    go_on(process)
    second = snapshot(gpuleak, process)
    assert (second["has_previous"], second["previous_time"]) == (True, first["time"])

    def change(marker):
        (site,) = [s for s in second.sites_at("puppet.c", marker) if s["kind"] == "buffer"]
        return site["count_change"], site["bytes_change"]

    assert [change("leak"), change("other"), change("many")] == [(2, 200), (-1, -50), (3, 768)]


def test_snapshot_just_before_exit_is_not_lost(gpuleak, puppet):
    gpuleak.run(puppet, "leak=1000", f"raise={int(signal.SIGUSR1)}", GPULEAK_JSON="%n.json")
    reasons = [Report.load(gpuleak.folder / f"{n}.json")["reason"] for n in (1, 2)]
    assert reasons == ["snapshot", "exit"]


@pytest.mark.no_qemu("qemu renumbers the real-time signals")
def test_another_snapshot_signal(gpuleak, puppet):
    process = reach_pause(gpuleak.start(puppet, "leak=1000", "pause", GPULEAK_SIGNAL="rtmin+1"))
    assert snapshot(gpuleak, process, signal.SIGRTMIN + 1)["reason"] == "snapshot"


def test_no_snapshot_signal(gpuleak):
    words = ["leak=1000", f"raise={int(signal.SIGUSR1)}"]
    run = gpuleak.run(on_cuda(gpuleak), *words, GPULEAK_SIGNAL="none")
    assert run.status == -signal.SIGUSR1


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
@pytest.mark.old_glibc
def test_programs_own_handler_wins(gpuleak, order):
    number = int(signal.SIGUSR1)
    words = [*[f"handle={number}", "leak=1000"][::order], "leak=8", f"raise={number}", "signals"]
    run = gpuleak.run(on_cuda(gpuleak), *words)
    assert (run.status, run.stdout, run.report["number"]) == (0, "handled 1\n", 1)


def test_a_handler_that_llvm_has_replaced_fares_as_it_does_without_us(gpuleak, puppet):
    number = int(signal.SIGUSR1)
    words = [f"handle={number}", "leak=1000", f"raise={number}", "signals"]
    bare = gpuleak.run(puppet, *words, preload=False)
    run = gpuleak.run(puppet, *words)
    assert (run.status, run.stdout, run.report["number"]) == (0, bare.stdout, 1)


@pytest.mark.tsan
def test_storm_of_signals_is_coalesced(gpuleak, puppet):
    command = [puppet, "leak=1000", "threads", "read"]
    process = reach_pause(gpuleak.start(*command, GPULEAK_OUTPUT="report.txt"))
    started = time.monotonic()
    for _ in range(20_000):
        process.send_signal(signal.SIGUSR1)
    process.stdin.write("x")
    run = gpuleak.finish(process)
    assert (run.status, run.stdout, run.report["reason"]) == (0, "read 1\n", "exit")
    assert live_at(run.report, "leak") == (1, 1000)
    assert 2 <= run.report["number"] <= 20 + 4 * (time.monotonic() - started)


@pytest.mark.tsan
def test_each_snapshot_that_the_program_takes_is_made(gpuleak, puppet):
    run = gpuleak.run(puppet, "leak=1000", "snapshots=40", GPULEAK_OUTPUT="/dev/null")
    assert run.report["number"] == 41


@pytest.mark.tsan
def test_interval(gpuleak, puppet):
    process = gpuleak.start(
        puppet, "leak=1000", "pause", GPULEAK_INTERVAL="20ms", GPULEAK_OUTPUT="report.txt"
    )
    reach_pause(process)
    report = await_report(
        gpuleak.json_path, lambda r: r["number"] >= 3 and r["totals"]["live_bytes"]
    )
    assert (report["reason"], live_at(report, "leak")) == ("snapshot", (1, 1000))


def test_running_out_of_memory_is_reported_at_once_and_once(gpuleak):
    command = [on_cuda(gpuleak), "leak=4096", "fail=200", "release", "pause"]
    process = reach_pause(gpuleak.start(*command))
    report = await_report(gpuleak.json_path)
    assert (report["reason"], live_at(report, "leak")) == ("allocation-failure", (1, 4096))
    last = gpuleak.finish(process).report
    (finding,) = last.findings("allocation-failure")
    assert (last["number"], finding["count"], finding["bytes"]) == (2, 200, 1 << 40)


def test_ledger_is_private(gpuleak, puppet):
    process = reach_pause(gpuleak.start(*shell("umask 0", puppet, "leak=1000", "pause")))
    ledger = ledger_of(process.pid)
    assert stat.S_IMODE(ledger.stat().st_mode) == 0o600
    assert stat.S_IMODE(ledger.parent.stat().st_mode) == 0o700

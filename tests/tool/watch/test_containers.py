"""Containers: PID 1, kills of the whole, missing and small file systems, and stale ledgers."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import Report, wait_for
from puppet import (
    await_report,
    go_on,
    in_container,
    init_of,
    json_from_command,
    kill_whole,
    ledger_of,
    live_at,
    on_cuda,
    on_opencl,
    reach_pause,
    report_of_ledger,
    reporter_of,
    shell,
    snapshot,
    with_own_mounts,
)

NOBODY = 65534


@pytest.fixture
def puppet(gpuleak):
    return on_cuda(gpuleak)


def nowhere_to_write(gpuleak):
    """Mounts that leave only the test's own folder writable, wherever that is."""
    return (
        f"mount --bind {gpuleak.folder} {gpuleak.folder}; cd {gpuleak.folder}\n"
        "for place in /dev/shm /tmp; do\n"
        "  mount --rbind $place $place; mount -o remount,bind,ro $place\n"
        "done; unset TMPDIR"
    )


def test_pid_1_takes_snapshots_waits_for_its_children_and_reports_at_exit(gpuleak):
    words = ["watch-children", "leak=1000", "pause", "leak=24", "wait-all"]
    container = reach_pause(gpuleak.start(*in_container(on_opencl(gpuleak), *words)))
    os.kill(init_of(container), signal.SIGUSR1)
    first = await_report(gpuleak.json_path)
    assert (first["process"]["pid"], live_at(first, "leak")) == (1, (1, 1000))
    assert first["footprint"]["samples"][-1]["bytes"]["resident"] > 0
    run = gpuleak.finish(container)
    assert (run.status, run.stdout) == (0, "waited for 0, signalled 0\n")
    assert (run.report["reason"], live_at(run.report, "leak")) == ("exit", (2, 1024))


def test_containers_with_the_same_pid_keep_their_reports(gpuleak, puppet):
    containers = [
        reach_pause(gpuleak.start(*in_container(puppet, f"leak={size}", "pause")))
        for size in (1, 2, 3)
    ]
    for container in containers:
        gpuleak.finish(container)
    reports = {path.name: Report.load(path) for path in gpuleak.folder.glob("*.json")}
    assert sorted(reports) == ["report.1-2.json", "report.1.json", "report.json"]
    assert sorted(report["totals"]["live_bytes"] for report in reports.values()) == [1, 2, 3]


def test_container_killed_whole_leaves_its_ledger_and_samples(gpuleak, puppet):
    command = in_container(puppet, "leak=1000", "heap=32", "pause")
    container = reach_pause(gpuleak.start(*command, GPULEAK_LEDGER_DIR="volume"))
    init = init_of(container)

    def shows_heap(report):
        heaps = [sample["bytes"]["heap"] or 0 for sample in report["footprint"]["samples"]]
        return max(heaps, default=0) >= 32 << 20

    wait_for(lambda: shows_heap(json_from_command(gpuleak, "snapshot", init)), "a sample")
    os.kill(reporter_of(init), signal.SIGSTOP)
    os.kill(init, signal.SIGKILL)
    gpuleak.finish(container)
    assert not gpuleak.json_path.exists()
    report = report_of_ledger(gpuleak, "volume")
    assert (report["reason"], live_at(report, "leak")) == ("abrupt", (1, 1000))
    assert shows_heap(report)


def test_snapshot_from_outside_a_container_with_its_own_shm(gpuleak, puppet):
    command = in_container(puppet, "leak=1000", "pause", script="mount -t tmpfs shm /dev/shm")
    container = reach_pause(gpuleak.start(*command))
    report = json_from_command(gpuleak, "snapshot", init_of(container))
    assert (report["reason"], live_at(report, "leak")) == ("snapshot", (1, 1000))


def test_read_only_file_system(gpuleak, puppet):
    command = with_own_mounts(nowhere_to_write(gpuleak), puppet, "leak=1000", "pause")
    process = reach_pause(gpuleak.start(*command))
    assert "memfd:" in Path(f"/proc/{process.pid}/maps").read_text()
    assert live_at(json_from_command(gpuleak, "snapshot", process.pid), "leak") == (1, 1000)
    assert live_at(snapshot(gpuleak, process), "leak") == (1, 1000)
    process.kill()
    assert gpuleak.finish(process).report["reason"] == "abrupt"


@pytest.mark.parametrize("ending", ["exit=0", "_exit=0"])
def test_no_proc(gpuleak, puppet, ending):
    run = gpuleak.run(*with_own_mounts("mount -t tmpfs none /proc", puppet, "leak=1000", ending))
    assert (run.status, live_at(run.report, "leak")) == (0, (1, 1000))
    footprint = run.report["footprint"]
    assert {sample["bytes"]["resident"] for sample in footprint["samples"]} == {None}
    assert footprint["host_total_bytes"] is None


def test_no_proc_and_nowhere_to_write(gpuleak, puppet):
    """The ledger then has no lock to tell of the death, and the program stays a zombie."""
    script = f"{nowhere_to_write(gpuleak)}; mount -t tmpfs none /proc"
    run = gpuleak.run(*with_own_mounts(script, puppet, "leak=1000", "_exit=0"))
    assert (run.report["reason"], live_at(run.report, "leak")) == ("abrupt", (1, 1000))


def test_proc_of_another_namespace_is_not_believed(gpuleak, puppet):
    command = [word for word in in_container(puppet, "leak=1000") if word != "--mount-proc"]
    samples = gpuleak.run(*command).report["footprint"]["samples"]
    assert {sample["bytes"]["resident"] for sample in samples} == {None}


def test_small_shm_is_left_to_the_program(gpuleak, puppet):
    command = with_own_mounts("mount -t tmpfs -o size=64k shm /dev/shm", puppet, "many=20000")
    run = gpuleak.run(*command)
    assert (run.status, live_at(run.report, "many")[0]) == (0, 20000)


def test_full_disk_under_the_ledger_is_admitted(gpuleak, puppet):
    script = "mkdir disk; mount -t tmpfs -o size=1m disk disk"
    command = with_own_mounts(script, puppet, "many=50000", "say=1")
    run = gpuleak.run(*command, GPULEAK_LEDGER_DIR="disk")
    dropped = run.report["totals"]["dropped"]
    assert (run.status, run.stdout) == (0, "said 1\n")
    assert 0 < dropped == 50000 - live_at(run.report, "many")[0]


def test_full_disk_under_a_report_leaves_no_earlier_one(gpuleak, puppet):
    script = "mkdir disk; mount -t tmpfs -o size=4k disk disk; echo old >disk/report"
    then = f"sleep 0.05; GPULEAK_HTML=disk/report {puppet} leak=1000; ls -A disk; cat disk/*"
    run = gpuleak.run(*with_own_mounts(script, "sh", "-ec", then))
    assert (run.status, run.stdout) == (0, "report\n")
    assert run.stderr.count("No space left on device") == 1
    assert "puppet.c" in run.stderr


def test_report_file_that_is_mounted_on_its_own(gpuleak, puppet):
    script = "touch outside.json inside.json; mount --bind outside.json inside.json"
    gpuleak.run(*with_own_mounts(script, puppet, "leak=1000"), GPULEAK_JSON="inside.json")
    assert live_at(Report.load(gpuleak.folder / "outside.json"), "leak") == (1, 1000)


@pytest.mark.parametrize(
    ("controller", "folder", "files"),
    [
        ("0::", "", ["memory.max", "memory.current", "inactive_file"]),
        (
            ":memory:",
            "memory",
            ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
        ),
    ],
    ids=["v2", "v1"],
)
def test_containers_memory_limit(gpuleak, puppet, controller, folder, files):
    if controller not in Path("/proc/self/cgroup").read_text():
        pytest.skip("this kernel does not use that version of control groups")
    group = gpuleak.folder / "groups" / folder
    group.mkdir(parents=True)
    (group / files[0]).write_text("1073741824\n")
    (group / files[1]).write_text("5000000\n")
    (group / "memory.stat").write_text(
        f"anon 1\n{files[2]} 1500000\n{files[2].replace('inactive', 'active')} 500000\n"
    )
    command = with_own_mounts("mount --bind groups /sys/fs/cgroup", puppet, "leak=1000")
    footprint = gpuleak.run(*command).report["footprint"]
    assert (footprint["container_limit_bytes"], footprint["container_used_bytes"]) == (1 << 30, 3e6)
    command = with_own_mounts("mount --bind groups /sys/fs/cgroup", puppet, "leak=1000", "fail=1")
    account = gpuleak.run(*command, STANDIN_CUDA_JETSON=1).report["out_of_memory"]
    assert (account["limit"], account["limit_bytes"]) == ("container", 1 << 30)


def start_in_folder(gpuleak, *command, **variables):
    gpuleak.json_path.unlink(missing_ok=True)
    process = gpuleak.start(
        *command, *["leak=8", "pause"] * 2, GPULEAK_LEDGER_DIR="volume", **variables
    )
    return reach_pause(process)


def crash(gpuleak, *command, **variables):
    process = start_in_folder(gpuleak, *command, **variables)
    snapshot(gpuleak, process)  # which the reporter takes only after it has pruned the folder
    return kill_whole(gpuleak, process)


def test_crash_loop_keeps_only_the_newest_ledgers(gpuleak, puppet):
    live = ledger_of(start_in_folder(gpuleak, puppet, GPULEAK_JSON=None).pid)
    notes = live.with_name("my-1-2.ledger")
    notes.write_text("not a ledger")
    ledgers = [crash(gpuleak, puppet) for _ in range(8)]
    assert set(live.parent.iterdir()) == {live, notes, *ledgers[-4:]}


def test_crash_loop_leaves_the_ledgers_of_other_jobs(gpuleak, puppet):
    ranks = [crash(gpuleak, puppet, RANK=rank, WORLD_SIZE=6) for rank in range(6)]
    workers = [start_in_folder(gpuleak, puppet, GPULEAK_JSON=None) for _ in range(6)]
    for worker in workers:
        go_on(worker)
    pool = [kill_whole(gpuleak, worker) for worker in workers]
    loop = [crash(gpuleak, shutil.copy(puppet, gpuleak.folder / "another")) for _ in range(5)]
    assert set(ranks[0].parent.iterdir()) == {*ranks, *pool, *loop[-4:]}


def test_crash_loop_of_containers_does_not_fill_shm(gpuleak, puppet):
    (gpuleak.folder / "shm").mkdir()
    for _ in range(7):
        gpuleak.json_path.unlink(missing_ok=True)
        command = in_container(puppet, "leak=8", "pause", script="mount --bind shm /dev/shm")
        container = reach_pause(gpuleak.start(*command))
        init = init_of(container)
        os.kill(init, signal.SIGUSR1)
        await_report(gpuleak.json_path)
        os.kill(reporter_of(init), signal.SIGSTOP)
        os.kill(init, signal.SIGKILL)
        gpuleak.finish(container)
    assert len(list(gpuleak.folder.glob("shm/*/*.ledger"))) == 4


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")
def test_no_other_user_can_read_or_write_a_ledger(gpuleak, puppet):
    def as_nobody(*command):
        become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return subprocess.run([*become, *map(str, command)], capture_output=True, text=True)

    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o1777)
        command = shell("umask 0", puppet, "leak=1000", "pause")
        process = reach_pause(gpuleak.start(*command, GPULEAK_LEDGER_DIR=shared))
        assert as_nobody("test", "-e", ledger_of(process.pid)).returncode == 0
        for access in ("-r", "-w"):
            assert as_nobody("test", access, ledger_of(process.pid)).returncode == 1
        if as_nobody(gpuleak.command, "--version").returncode == 0:
            refusal = as_nobody(gpuleak.command, "snapshot", process.pid)
            assert (refusal.returncode != 0, refusal.stdout) == (True, "")
            assert "own user or root" in refusal.stderr
        gpuleak.finish(process)

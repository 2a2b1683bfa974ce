"""Drives programs/puppet.c, and finds what belongs to it: its ledger and its reporter."""

import contextlib
import functools
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Report, wait_for
from standin import StandIn

SOURCE = "puppet.c"


def on_opencl(gpuleak):
    return gpuleak.compile(SOURCE, "-lOpenCL", "-ldl", "-pthread")


def on_cuda(gpuleak):
    """On the stand-in driver, which starts much faster than PoCL."""
    return StandIn(gpuleak).compile(SOURCE, "-DWITH_CUDA")


def reach_pause(process):
    assert process.stdout.readline() == "paused\n"
    return process


def go_on(process):
    """Lets it run to its next pause."""
    process.stdin.write("\n")
    process.stdin.flush()
    reach_pause(process)


def live_at(report, marker):
    """The count and the bytes that are live at a marked line."""
    sites = [site for site in report.sites_at(SOURCE, marker) if site["kind"] != "context"]
    return sum(site["live_count"] for site in sites), sum(site["live_bytes"] for site in sites)


def await_report(path, accept=lambda report: True):
    def accepted():
        report = path.exists() and Report.load(path)
        return report if report and accept(report) else None

    return wait_for(accepted, f"a report in {path.name}")


def snapshot(gpuleak, process, number=signal.SIGUSR1):
    """Signals a process, and returns the report that follows."""
    path = gpuleak.json_path
    before = Report.load(path)["number"] if path.exists() else 0
    process.send_signal(number)
    return await_report(path, lambda report: report["number"] > before)


def ledger_of(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return next(Path(line.split(maxsplit=5)[5]) for line in lines if line.endswith(".ledger"))


def reporter_of(pid):
    """The pid of the process that was started to watch this one's ledger."""
    name = os.fsencode(ledger_of(pid).name)

    def find():
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                words = path.read_bytes().split(b"\0")
                # Counted from the end, because an emulator puts its own words first.
                if words[-4:-3] == [b"watch"] and words[-2].endswith(name):
                    return int(path.parent.name)
        return None

    return wait_for(find, "the reporter")


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def kill_whole(gpuleak, process):
    """Kills the reporter and the program, as the end of a container would. Returns the ledger."""
    ledger, reporter = ledger_of(process.pid), reporter_of(process.pid)
    os.kill(reporter, signal.SIGKILL)
    wait_for(lambda: has_ended(reporter), "the reporter's end")
    process.kill()
    gpuleak.finish(process)
    return ledger


def shell(script, *command):
    """A command line that runs `script`, and then becomes `command`."""
    return ["sh", "-ec", f"{script}\nexec {shlex.join(map(str, command))}"]


@functools.lru_cache(maxsize=None)
def _unshare():
    command = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), "--mount"]
    probe = [*command, "--pid", "--fork", "--mount-proc", "true"]
    with contextlib.suppress(OSError):
        if subprocess.run(probe, capture_output=True, check=False).returncode == 0:
            return command
    return None


def with_own_mounts(script, *command):
    """A command line that makes mounts which nothing else sees, and then becomes `command`."""
    return [*(_unshare() or pytest.skip("cannot make namespaces here")), *shell(script, *command)]


def in_container(*command, script=""):
    """A command line that runs `command` as PID 1. Killing it kills the whole container."""
    unshare = _unshare() or pytest.skip("cannot make namespaces here")
    return [*unshare, "--pid", "--kill-child", "--mount-proc", *shell(script, *command)]


def init_of(container):
    """The pid of a container's PID 1, as it is seen from outside."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == container.pid:
                return int(path.parent.name)
    raise AssertionError("the container is empty")


def report_of_ledger(gpuleak, *arguments):
    """What `gpuleak report` makes of a ledger, or of a folder with one."""
    return json_from_command(gpuleak, "report", *arguments)


def json_from_command(gpuleak, *arguments):
    run = gpuleak.cli(*arguments, "--format", "json")
    assert run.status == 0, run.stderr
    return Report(json.loads(run.stdout))

"""What the tests of the gpuleak command share."""

import contextlib
import os
import subprocess
from pathlib import Path

from harness import Report

STEPS = "gate/steps.c"
FAILED = 23


def steps(gpuleak):
    """A program that takes the steps named by its arguments."""
    return gpuleak.compile(STEPS, "-lOpenCL")


def gate(gpuleak, *words, **variables):
    """`gpuleak run` with a gate and a JSON report."""
    gpuleak.json_path.unlink(missing_ok=True)
    flags = ["--exit-code", FAILED, "--json", gpuleak.json_path]
    return gpuleak.cli("run", *flags, *words, **variables)


def stored(gpuleak, name, *command):
    """Runs a program, and returns the path of its JSON report."""
    path = gpuleak.folder / name
    run = gpuleak.run(*command, GPULEAK_JSON=path)
    assert path.exists(), run.stderr
    return path


def paused(gpuleak, *command, **variables):
    """Starts a program, and waits for its first pause."""
    process = gpuleak.start(*command, **variables)
    assert process.stdout.readline() == "paused\n"
    return process


def resume(process):
    """Lets a paused program go on to its next pause."""
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "paused\n"


def reports_in(folder):
    return [Report.load(path) for path in sorted(folder.glob("*.json"))]


def state_of(pid):
    """A process's state as /proc gives it, such as T for stopped; X once it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "X"


def reporter_adopted_by(parent):
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_child = f"\nPPid:\t{parent}\n".encode() in (process / "status").read_bytes()
            if is_child and b"\0watch\0" in (process / "cmdline").read_bytes():
                return int(process.name)
    return None


def start_as_job(gpuleak, *words):
    """Starts the gpuleak command in a process group of its own, as a shell does."""
    process = subprocess.Popen(
        [gpuleak.command, *map(str, words)],
        env=gpuleak.environment(preload=False),
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=os.setpgrp,
    )
    gpuleak.started.append(process)
    return process

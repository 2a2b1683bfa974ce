"""--mine and --sysroot, and the holder in `top`."""

import shutil
import sys

import pytest
from commands import paused
from harness import Report
from installed import leaking_program

PACKAGE = """import pyopencl as cl
queue, history = cl.CommandQueue(cl.create_some_context(interactive=False)), []
class Filter:
    def apply(self):
        history.append(cl.Buffer(queue.context, 0, 4096))
        cl.enqueue_copy(queue, bytearray(1), history[-1])
"""
SCRIPT = """import sys, filters
for _ in range(20):
    filters.Filter().apply()
print("paused", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def installed(gpuleak):
    """The command of a script that uses a package, and the variables that it needs."""
    pytest.importorskip("pyopencl")
    folder = gpuleak.folder / ".tox" / "lib" / "site-packages"
    folder.mkdir(parents=True)
    (folder / "filters.py").write_text(PACKAGE)
    (gpuleak.folder / "main.py").write_text(SCRIPT)
    return [sys.executable, "main.py"], {"PYTHONPATH": folder}


def test_an_installed_package_can_be_the_users_own(gpuleak, installed):
    command, variables = installed
    assert "They were made at main.py:3" in gpuleak.run(*command, **variables).stderr
    later = gpuleak.cli("report", "--mine", "filters", gpuleak.json_path).stdout
    at_once = gpuleak.run(*command, GPULEAK_MINE="other,filters", **variables).stderr
    for text in later, at_once:
        assert "They were made at filters.py:5 in Filter.apply" in text


def test_top_keeps_the_line_at_80_columns_and_shows_the_holder(gpuleak, installed):
    command, variables = installed
    process = paused(gpuleak, *command, **variables)
    table = gpuleak.cli("top", process.pid, COLUMNS=80).stdout
    assert "main.py:3" in table and "filters.history[*]" in table
    gpuleak.finish(process)


def test_without_a_pid_the_watched_processes_are_listed(gpuleak, installed):
    command, variables = installed
    processes = [paused(gpuleak, *command, **variables) for _ in range(2)]
    run = gpuleak.cli("snapshot")
    assert run.status == 2
    assert all(str(process.pid) in run.stdout + run.stderr for process in processes)


def test_a_dead_containers_files_give_names_and_lines(gpuleak):
    program = gpuleak.folder / "app" / "server"
    program.parent.mkdir()
    shutil.copy(leaking_program(gpuleak), program)
    alone = shutil.copy(gpuleak.library, gpuleak.folder / "libgpuleak.so")
    gpuleak.run(program, LD_PRELOAD=alone, PATH="/nowhere", GPULEAK_LEDGER_DIR="ledgers")
    moved = gpuleak.folder / "root" / program.relative_to("/")
    moved.parent.mkdir(parents=True)
    program.rename(moved)
    assert "one_leak.c" not in gpuleak.cli("report", "ledgers").stdout
    assert gpuleak.cli("report", "--sysroot", "root", "ledgers", "-o", "found.json").status == 0
    found = Report.load(gpuleak.folder / "found.json")
    assert found.site_at("one_leak.c", "leak")["live_bytes"] == 4096

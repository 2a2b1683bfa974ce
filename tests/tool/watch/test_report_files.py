"""Where reports go: paths, streams, names that several processes share, and what goes wrong."""

import fcntl
import json
import os
import pty
import re
import stat
import subprocess
import time

import pytest
from harness import TIMEOUT, Report
from puppet import go_on, live_at, on_cuda, on_opencl, reach_pause, shell, snapshot

pytestmark = pytest.mark.quick

F_SETPIPE_SZ = 1031


@pytest.fixture
def puppet(gpuleak):
    return on_cuda(gpuleak)


def names(gpuleak):
    return sorted(path.name for path in gpuleak.folder.iterdir())


def leaked_bytes(gpuleak):
    """The total of each JSON report in the folder, by name."""
    paths = gpuleak.folder.glob("*.json")
    return {path.name: Report.load(path)["totals"]["live_bytes"] for path in paths}


def lines_about(run, word):
    return [line for line in run.stderr.splitlines() if word in line]


def test_every_format_at_once_relative_to_where_it_started(gpuleak, puppet):
    paths = {"OUTPUT": "a.txt", "JSON": "a.json", "HTML": "a.html", "FOLDED": "a.folded"}
    variables = {f"GPULEAK_{name}": path for name, path in {**paths, "METRICS": "a.prom"}.items()}
    run = gpuleak.run(puppet, "chdir", "leak=1000", **variables)
    assert run.stderr == ""
    assert names(gpuleak) == sorted(variables.values())
    for name in variables.values():
        assert "leak" in (gpuleak.folder / name).read_text()
    assert (gpuleak.folder / "a.prom").read_text().endswith("# EOF\n")
    assert (gpuleak.folder / "a.folded").read_text().endswith(" 1000\n")


def test_placeholders(gpuleak, puppet):
    pattern = "%p_%h_%r_%n_%q{JOB}_100%%.json"
    process = gpuleak.start(puppet, "leak=8", GPULEAK_JSON=pattern, JOB="night", RANK=5)
    gpuleak.finish(process)
    assert names(gpuleak) == [f"{process.pid}_{os.uname().nodename}_5_1_night_100%.json"]


@pytest.mark.parametrize(
    ("pattern", "name", "cause"),
    [("a%x.json", "a%x.json", "%x"), ("a%q{UNSET}.json", "a.json", "UNSET"), ("a%", "a%", "%")],
)
def test_bad_placeholder_gets_one_line_and_the_report_is_kept(
    gpuleak, puppet, pattern, name, cause
):
    run = gpuleak.run(puppet, "leak=8", GPULEAK_JSON=pattern)
    (line,) = lines_about(run, "GPULEAK_JSON")
    assert cause in line.split(": ")[-1]
    assert names(gpuleak) == [name]


def test_latest_report_replaces_the_last_atomically(gpuleak, puppet):
    process = reach_pause(gpuleak.start(puppet, "leak=8", "pause", "leak=8", "pause"))
    snapshot(gpuleak, process)
    gpuleak.json_path.chmod(0o640)
    with gpuleak.json_path.open() as reader:
        go_on(process)
        assert snapshot(gpuleak, process)["totals"]["live_bytes"] == 16
        assert json.load(reader)["totals"]["live_bytes"] == 8
    gpuleak.finish(process)
    assert names(gpuleak) == ["report.json"]
    assert stat.S_IMODE(gpuleak.json_path.stat().st_mode) == 0o640


def test_symbolic_link_is_followed(gpuleak, puppet):
    (gpuleak.folder / "link").symlink_to("target.json")
    gpuleak.run(puppet, "leak=8", GPULEAK_JSON="link")
    assert (gpuleak.folder / "link").is_symlink()
    assert leaked_bytes(gpuleak) == {"target.json": 8}


@pytest.mark.parametrize("path", ["/dev/stdout", "-", "/dev/fd/1", "/proc/self/fd/1"])
def test_programs_own_standard_output(gpuleak, puppet, path):
    run = gpuleak.run(puppet, "say=1", "leak=8", GPULEAK_JSON=path)
    said, report = run.stdout.split("\n", 1)
    assert (said, json.loads(report)["totals"]["live_bytes"]) == ("said 1", 8)
    assert names(gpuleak) == []


@pytest.mark.parametrize(("path", "redirection"), [("/dev/stdout", ">log"), ("log", ">log 2>&1")])
def test_log_that_the_program_shares_is_not_replaced(gpuleak, puppet, path, redirection):
    gpuleak.run(*shell(f"exec {redirection}", puppet, "say=1", "leak=8"), GPULEAK_OUTPUT=path)
    log = (gpuleak.folder / "log").read_text()
    assert log.startswith("said 1\n")
    assert "puppet.c" in log


def test_device_and_fifo_are_written_to_not_replaced(gpuleak, puppet):
    fifo = gpuleak.folder / "fifo"
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        run = gpuleak.run(puppet, "leak=8", GPULEAK_JSON=fifo, GPULEAK_OUTPUT="/dev/null")
        assert json.load(reader)["totals"]["live_bytes"] == 8
    assert (run.stderr, fifo.is_fifo()) == ("", True)


@pytest.mark.parametrize("variable", ["GPULEAK_OUTPUT", "GPULEAK_JSON"])
@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("missing/report", "No such file or directory"),
        (".", "Is a directory"),
        ("/dev/full", "No space left on device"),
        ("fifo", "nothing reads from it"),
    ],
)
def test_unwritable_path_gets_one_line_and_the_report_is_shown(
    gpuleak, puppet, variable, path, cause
):
    os.mkfifo(gpuleak.folder / "fifo")
    run = gpuleak.run(puppet, "leak=8", "say=1", **{variable: path})
    (line,) = lines_about(run, variable)
    assert path in line
    assert line.endswith(cause)
    assert (run.status, run.stdout) == (0, "said 1\n")
    assert "puppet.c" in run.stderr


@pytest.mark.parametrize(
    ("variable", "value", "hint"),
    [
        ("GPULEAK_DEPTH", "deep", "a number"),
        ("GPULEAK_INTERVAL", "-1", "30s"),
        ("GPULEAK_SIGNAL", "KILL", "USR2"),
        ("GPULEAK_FAIL_ON", "\x1b[31m\n", "growth"),
        ("GPULEAK_OUPUT", "x", "GPULEAK_OUTPUT"),
    ],
)
def test_bad_option_gets_one_line(gpuleak, puppet, variable, value, hint):
    run = gpuleak.run(puppet, "leak=8", **{variable: value})
    (line,) = lines_about(run, variable)
    assert hint in line
    assert "\x1b" not in run.stderr
    assert (run.status, live_at(run.report, "leak")) == (0, (1, 8))


def test_quiet_prints_only_when_something_is_wrong(gpuleak):
    puppet = on_opencl(gpuleak)
    clean = gpuleak.run(puppet, "leak=8", "release", GPULEAK_QUIET=1)
    assert (clean.stderr, clean.report.live) == ("", [])
    assert "puppet.c" in gpuleak.run(puppet, "leak=8", GPULEAK_QUIET=1).stderr


@pytest.mark.parametrize(("no_color", "has_colour"), [(None, True), ("1", False)])
def test_colour_on_a_terminal(gpuleak, puppet, no_color, has_colour):
    screen, terminal = pty.openpty()
    env = gpuleak.environment(TERM="xterm", NO_COLOR=no_color)
    subprocess.run([puppet, "leak=8"], env=env, stderr=terminal, timeout=TIMEOUT, check=True)
    assert (b"\x1b[" in os.read(screen, 1 << 16)) == has_colour
    os.close(terminal)
    os.close(screen)


def test_running_again_replaces_the_old_report(gpuleak):
    for size in (8, 16, 24):
        gpuleak.finish(gpuleak.start(on_opencl(gpuleak), f"leak={size}"))
    assert leaked_bytes(gpuleak) == {"report.json": 24}


def test_running_a_script_again_replaces_its_report(gpuleak):
    for size in (8, 16):
        gpuleak.finish(gpuleak.start("sh", "-c", f"{on_opencl(gpuleak)} leak={size}; true"))
    assert leaked_bytes(gpuleak) == {"report.json": 16}


def test_commands_typed_at_a_watched_shell_replace_their_report(gpuleak):
    keyboard, terminal = pty.openpty()
    puppet = on_opencl(gpuleak)
    os.write(keyboard, f"{puppet} leak=8\n{puppet} leak=16\nexit\n".encode())
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    env = gpuleak.environment(GPULEAK_OUTPUT="/dev/null")
    command = ["setsid", "--ctty", "--wait", "sh", "-i"]
    subprocess.run(command, env=env, timeout=TIMEOUT, check=True, **streams)
    os.close(terminal)
    os.close(keyboard)
    assert leaked_bytes(gpuleak) == {"report.json": 16}


def test_sequential_children_of_one_script_keep_their_reports(gpuleak, puppet):
    run = gpuleak.run("sh", "-c", "; ".join(f"{puppet} leak={size}" for size in (8, 16, 24)))
    reports = leaked_bytes(gpuleak)
    assert (reports.pop("report.json"), sorted(reports.values())) == (8, [16, 24])
    for name in reports:
        assert re.fullmatch(r"report\.\d+\.json", name)
        assert name in run.stderr


def test_first_process_keeps_the_name_although_a_later_one_ends_first(gpuleak, puppet):
    first = reach_pause(gpuleak.start(puppet, "leak=8", "pause"))
    snapshot(gpuleak, first)
    second = gpuleak.start(puppet, "leak=16")
    gpuleak.finish(second)
    gpuleak.finish(first)
    assert leaked_bytes(gpuleak) == {"report.json": 8, f"report.{second.pid}.json": 16}


@pytest.mark.parametrize("name", ["report.json", "report-%n.json"])
def test_concurrent_ranks_keep_their_reports(gpuleak, puppet, name):
    (gpuleak.folder / name.replace("%n", "1")).write_text("from an earlier run")
    sizes = list(range(8, 8 * 13, 8))
    ranks = [gpuleak.start(puppet, f"leak={size}", "pause", GPULEAK_JSON=name) for size in sizes]
    for rank in ranks:
        reach_pause(rank)
    for rank in ranks:
        rank.stdin.write("\n")
        rank.stdin.flush()
    for rank in ranks:
        gpuleak.finish(rank)
    assert sorted(leaked_bytes(gpuleak).values()) == sizes


def test_reports_on_a_shared_pipe_do_not_interleave(gpuleak, puppet):
    """Each is many times the size of the pipe, so its writer blocks again and again."""
    script = f"for size in 1 2 3 4; do {puppet} many=64 leak=$size & done; wait"
    reader, writer = os.pipe()
    fcntl.fcntl(writer, F_SETPIPE_SZ, 4096)
    env = gpuleak.environment(GPULEAK_JSON="/dev/stderr", GPULEAK_OUTPUT="/dev/null")
    with subprocess.Popen(["sh", "-c", script], env=env, stderr=writer), open(
        reader, "rb", 0
    ) as pipe:
        os.close(writer)
        rest = b"".join(iter(lambda: pipe.read(16), b"")).decode()
    sizes = []
    while rest:
        report, end = json.JSONDecoder().raw_decode(rest)
        sizes.append(live_at(Report(report), "leak")[1])
        rest = rest[end:].lstrip()
    assert sorted(sizes) == [1, 2, 3, 4]


def test_report_written_in_the_programs_first_moments_is_anothers(gpuleak, puppet):
    """The kernel dates the start of a process only to 10 ms, and these fall within that."""
    for attempt in range(10):
        path = gpuleak.folder / f"{attempt}.json"
        path.write_text("another's")
        process = reach_pause(gpuleak.start(puppet, "pause", "leak=8", GPULEAK_JSON=path))
        os.utime(path, ns=(time.time_ns(),) * 2)
        assert gpuleak.finish(process).status == 0
        assert path.read_text() == "another's"
        assert live_at(Report.load(path.with_suffix(f".{process.pid}.json")), "leak") == (1, 8)

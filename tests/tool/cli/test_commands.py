"""The commands that read reports and running processes, the help, and what is installed with it."""

import contextlib
import fcntl
import json
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from commands import STEPS, paused, resume, steps, stored
from harness import ROOT, TIMEOUT, Report, wait_for

pytestmark = pytest.mark.quick

COMMANDS = ["run", "snapshot", "top", "report", "diff", "suppress", "doctor"]


def as_report(run):
    assert run.status == 0, run.stderr
    return Report(json.loads(run.stdout))


def test_the_overview_lists_the_commands(gpuleak):
    overview = gpuleak.cli("--help")
    assert (overview.status, re.findall(r"^  (\w+) ", overview.stdout, re.M)) == (0, COMMANDS)
    assert (gpuleak.cli().status, gpuleak.cli().stderr) == (2, overview.stdout)
    assert gpuleak.cli("help", "top").stdout == gpuleak.cli("top", "-h").stdout
    assert re.fullmatch(r"gpuleak \d+\.\d+\.\d+\n", gpuleak.cli("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_and_the_reference_have_every_flag_and_variable(gpuleak, command):
    run = gpuleak.cli(command, "--help")
    assert run.stdout.startswith(f"Usage: gpuleak {command} ")
    names = re.findall(r"--[a-z-]+|GPULEAK_[A-Z_]+", run.stdout)
    for page in "gpuleak.1.in", "reference.md":
        text = (ROOT / "docs" / page).read_text().replace("\\-", "-")
        assert [name for name in [f"gpuleak {command}", *names] if name not in text] == []


def test_the_man_page_and_the_reference_name_nothing_that_is_not_there(gpuleak):
    helps = "".join(gpuleak.cli("help", name).stdout for name in COMMANDS)
    helps += gpuleak.cli("--help").stdout
    for page in "gpuleak.1.in", "reference.md":
        text = (ROOT / "docs" / page).read_text().replace("\\-", "-")
        names = re.findall(r"--[a-z][a-z-]+|GPULEAK_[A-Z_]+", text)
        assert [name for name in names if name not in helps] == []


@pytest.mark.parametrize(
    ("line", "completions"),
    [
        ("s", ["snapshot", "suppress"]),
        ("run --ex", ["--exit-code"]),
        ("run --fail-on ", ["leak", "unreleased", "growth"]),
        ("run --fail-on = g", ["growth"]),
        ("run --depth 3 --quiet --le", ["--ledger-dir"]),
        ("run --depth 3 printen", ["printenv"]),
        ("run -- ls --ex", []),
        ("report --format f", ["folded"]),
        ("top --sort g", ["growth"]),
    ],
)
def test_bash_completion(gpuleak, line, completions):
    script = """
        source "$1"; shift
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _gpuleak
        printf '%s\n' "${COMPREPLY[@]}" | uniq"""
    words = ["bash", ROOT / "docs/completion.bash", gpuleak.command, *line.split(" ")]
    assert gpuleak.run("bash", "-c", script, *words, preload=False).stdout.split() == completions


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reprot", "unknown command reprot; did you mean report?"),
        ("./app", "unknown command ./app; did you mean `gpuleak run -- ./app`?"),
        ("--verison", "unknown command --verison; did you mean --version?"),
        ("run --exitcode=1 echo", "unknown flag --exitcode; did you mean --exit-code?"),
        ("run --suppression x echo", "unknown flag --suppression; did you mean --suppressions?"),
        ("run -json x echo", "unknown flag -json; did you mean --json?"),
        ("run --zebra echo", "unknown flag --zebra"),
        ("run --json -- echo", "--json needs a value: --json FILE"),
        ("run --depth 0 echo", "--depth 0: expected a number from 1 to 1024"),
        ("run --fail-on grwoth echo", "--fail-on grwoth: expected leak, unreleased or growth"),
        ("run --quiet", "usage: gpuleak run [flags] -- PROGRAM [ARGUMENT...]"),
        ("report --html a", "unknown flag --html; did you mean --format html?"),
        ("report --format jsno a", "unknown format jsno; did you mean json?"),
        ("report --verbose=no a", "--verbose takes no value"),
        ("diff a", "usage: gpuleak diff [flags] BEFORE AFTER"),
        ("snapshot 12x", "12x is not a process id"),
        ("top --sort age 1", "--sort age: expected size, growth or count"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_run(gpuleak, line, message):
    run = gpuleak.cli(*line.split())
    assert (run.status, run.stdout, run.stderr.splitlines()[0]) == (2, "", f"gpuleak: {message}")


def test_a_mistyped_variable_gets_one_suggestion_and_the_program_runs(gpuleak):
    complaint = "gpuleak: unknown variable GPULEAK_OUPUT; did you mean GPULEAK_OUTPUT?\n"
    twice = f"{steps(gpuleak)}; {steps(gpuleak)}"
    for run in (
        gpuleak.run(steps(gpuleak), GPULEAK_OUPUT="x"),
        gpuleak.cli("run", "sh", "-c", twice, GPULEAK_OUPUT="x"),
    ):
        assert (run.status, run.stderr.count(complaint)) == (0, 1)


def test_report_renders_a_stored_report_in_every_format(gpuleak):
    run = gpuleak.run(steps(gpuleak), "leak")
    assert gpuleak.cli("report", run.json_path).stdout == run.stderr
    assert as_report(gpuleak.cli("report", run.json_path, "-f", "json")) == run.report
    for name, extension, sign in [
        ("html", "html", "</html>"),
        ("folded", "folded", " 1048576\n"),
        ("metrics", "prom", "# EOF\n"),
    ]:
        assert gpuleak.cli("report", run.json_path, "-o", f"out.{extension}").status == 0
        written = (gpuleak.folder / f"out.{extension}").read_text()
        assert sign in written
        assert gpuleak.cli("report", f"--format={name}", run.json_path).stdout == written


def test_report_reads_a_ledger_or_its_folder(gpuleak):
    process = paused(gpuleak, steps(gpuleak), "leak", "pause", GPULEAK_LEDGER_DIR="live")
    kept = shutil.copytree(gpuleak.folder / "live", gpuleak.folder / "kept")
    gpuleak.finish(process)
    renamed = shutil.copy(next(kept.iterdir()), gpuleak.folder / "renamed")
    for path in kept, renamed:
        report = as_report(gpuleak.cli("report", "-f", "json", path))
        assert (report["reason"], report["totals"]["live_bytes"]) == ("abrupt", 1 << 20)


def test_a_bad_file_is_named_and_costs_nothing_else(gpuleak):
    good = stored(gpuleak, "good.json", steps(gpuleak), "leak")
    (gpuleak.folder / "cut.json").write_text(good.read_text()[:200])
    (gpuleak.folder / "cut.ledger").write_text("gpuleak")
    (gpuleak.folder / "empty").mkdir()
    earlier = gpuleak.folder / "earlier.txt"
    earlier.write_text("earlier")
    for bad in "cut.json", "cut.ledger", "empty", "missing.json":
        for words in ["report", bad], ["diff", good, bad], ["suppress", good, bad]:
            run = gpuleak.cli(*words, *([] if "suppress" in words else ["-o", earlier]))
            assert (run.status, run.stdout, earlier.read_text()) == (2, "", "earlier")
            assert re.fullmatch(f"gpuleak: .*{bad}.*\n", run.stderr)
    among_others = gpuleak.cli("report", ".")
    assert (among_others.status, "steps.c" in among_others.stdout) == (2, True)


def test_a_program_in_place_of_a_report_gets_a_hint(gpuleak):
    run = gpuleak.cli("suppress", "--", steps(gpuleak))
    assert (run.status, "gpuleak run --json leaks.json" in run.stderr) == (2, True)


def test_an_output_that_cannot_be_written_is_an_error(gpuleak):
    run = gpuleak.cli("report", stored(gpuleak, "a.json", steps(gpuleak)), "-o", "/dev/full")
    assert run.stderr == "gpuleak: cannot write /dev/full: No space left on device\n"
    assert run.status == 2


@pytest.mark.tsan
def test_snapshots_and_their_diff_show_what_grew(gpuleak):
    command = [steps(gpuleak), "leak", "pause", "grow", "pause"]
    process = paused(gpuleak, *command, GPULEAK_SIGNAL="none")
    assert gpuleak.cli("snapshot", process.pid, "-o", "before.json").status == 0
    resume(process)
    assert gpuleak.cli("snapshot", process.pid, "-o", "after.json").status == 0
    after = Report.load(gpuleak.folder / "after.json")
    assert (after["reason"], after.site_at(STEPS, "request")["live_count"]) == ("snapshot", 400)
    assert gpuleak.finish(process).status == 0

    text = gpuleak.cli("diff", "before.json", "after.json").stdout
    assert "+400 KiB" in text
    assert "load_weights" not in text
    diff = as_report(gpuleak.cli("diff", "-f", "json", "before.json", "after.json"))
    assert diff["sites"][0] == diff.site_at(STEPS, "request")


@pytest.mark.tsan
def test_snapshot_takes_the_pid_of_run_and_uses_the_programs_suppressions(gpuleak):
    (gpuleak.folder / "known.supp").write_text("leak:load_weights\n")
    words = ["run", "--suppressions", "known.supp", "--", steps(gpuleak), "leak", "pause"]
    process = paused(gpuleak, gpuleak.command, *words, preload=False)
    report = as_report(gpuleak.cli("snapshot", "--format", "json", process.pid))
    assert report.site_at(STEPS, "weights")["suppressed"]
    gpuleak.finish(process)


@pytest.mark.parametrize("command", ["snapshot", "top"])
def test_a_process_that_is_not_watched_is_explained(gpuleak, command):
    process = paused(gpuleak, steps(gpuleak), "pause", preload=False)
    assert "not started under gpuleak" in gpuleak.cli(command, process.pid).stderr
    gpuleak.finish(process)
    gone = gpuleak.cli(command, process.pid)
    assert gone.stderr == f"gpuleak: process {process.pid}: there is no such process\n"
    assert gone.status == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_another_user_gets_no_snapshot(gpuleak):
    process = paused(gpuleak, steps(gpuleak), "leak", "pause")
    with gpuleak.command.open("rb") as command:
        run = subprocess.run(
            [f"/proc/self/fd/{command.fileno()}", "snapshot", str(process.pid)],
            pass_fds=[command.fileno()],
            preexec_fn=lambda: os.setuid(65534),
            capture_output=True,
            text=True,
            check=False,
        )
    gpuleak.finish(process)
    assert (run.returncode, run.stdout) == (2, "")
    assert "only its own user or root" in run.stderr


def test_top_prints_plain_tables_into_a_pipe(gpuleak):
    process = paused(gpuleak, steps(gpuleak), "leak", "grow", "pause")

    def first_row(*flags):
        lines = gpuleak.cli("top", *flags, process.pid).stdout.splitlines()
        assert lines[3].split()[:2] == ["LIVE", "COUNT"]
        return " ".join(lines[4].split())

    assert re.fullmatch(
        r"1 MiB 1 \w+ buffer clCreateBuffer steps.c:\d+ in load_weights", first_row()
    )
    assert re.match(r"400 KiB 400 \+.*/s buffer clCreateBuffer ", first_row("--sort", "growth"))
    assert first_row("--sort", "count").startswith("400 KiB 400 ")
    thrice = gpuleak.cli("top", "-n", 3, "--interval", "10ms", process.pid).stdout
    assert (thrice.count("LIVE"), "\x1b" in thrice) == (3, False)
    gpuleak.finish(process)


@pytest.mark.parametrize("ending", ["q", "signal", "the program ends"])
def test_top_is_live_on_a_terminal_and_gives_it_back(gpuleak, ending):
    process = paused(gpuleak, steps(gpuleak), "leak", "pause", "grow", "pause")
    keyboard, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    os.set_blocking(keyboard, False)
    modes = termios.tcgetattr(terminal)
    top = subprocess.Popen(
        [gpuleak.command, "top", "--interval", "50ms", str(process.pid)],
        env=gpuleak.environment(preload=False, TERM="xterm"),
        stdin=terminal,
        stdout=terminal,
    )
    gpuleak.started.append(top)
    shown = bytearray()

    def expect(text):
        def is_shown():
            with contextlib.suppress(BlockingIOError):
                shown.extend(os.read(keyboard, 1 << 16))
            return text.encode() in shown

        wait_for(is_shown, repr(text))

    expect("by size")
    resume(process)
    expect("+400 KiB")
    os.write(keyboard, b"g\n")
    expect("> handle_requests")
    if ending == "q":
        os.write(keyboard, b"q")
    elif ending == "signal":
        top.send_signal(signal.SIGINT)
    else:
        gpuleak.finish(process)
        expect("ended after")
    expect("\x1b[?1049l")
    assert (top.wait(TIMEOUT), termios.tcgetattr(terminal)) == (0, modes)
    os.close(keyboard)
    os.close(terminal)


def doctor(gpuleak, *words, **variables):
    """The exit status, and what was said under each heading."""
    run = gpuleak.cli("doctor", *words, **variables)
    said = {
        heading: "\n".join(re.findall(f"^{heading} +(.*)", run.stdout, re.M))
        for heading in ("ok", "note", "problem")
    }
    assert run.status == bool(said["problem"]), run.stdout
    return said


def test_doctor_finds_nothing_wrong_with_a_good_program(gpuleak):
    said = doctor(gpuleak, gpuleak.compile("one_leak.c", "-lOpenCL"))
    assert said["problem"] == ""
    for fact in "OpenCL: ", "LD_PRELOAD reaches", "has debug info", "SIGUSR1 is free":
        assert fact in said["ok"]


def test_doctor_explains_a_program_that_cannot_be_watched_well(gpuleak):
    assert (
        "statically linked"
        in doctor(gpuleak, gpuleak.compile("gate/signals.c", "-static"))["problem"]
    )
    assert "no debug info" in doctor(gpuleak, gpuleak.compile("gate/signals.c", "-g0"))["note"]
    assert "SIGUSR1 may be taken" in doctor(gpuleak, steps(gpuleak))["note"]
    assert "No such file" in doctor(gpuleak, "./missing")["problem"]
    setuid = Path(shutil.copy(steps(gpuleak), gpuleak.folder))
    setuid.chmod(0o4755)
    assert "setuid" in doctor(gpuleak, setuid)["problem"]


def test_doctor_explains_missing_drivers(gpuleak):
    for name in "libcuda.so.1", "libnvidia-ml.so.1":
        (gpuleak.folder / name).write_text("not a library")
    folder = gpuleak.folder
    said = doctor(gpuleak, OCL_ICD_VENDORS=folder, OCL_ICD_FILENAMES=None, LD_LIBRARY_PATH=folder)
    assert "no driver works" in said["problem"]
    for lack in "no CUDA driver", "no OpenCL driver", "no NVML":
        assert lack in said["note"]


def test_doctor_checks_the_variables(gpuleak):
    variables = {"GPULEAK_DEPHT": 3, "GPULEAK_SIGNAL": "SEGV", "GPULEAK_JSON": "/dev/null/x"}
    problems = doctor(gpuleak, GPULEAK_SUPPRESSIONS="gone.supp", **variables)["problem"]
    for fault in "did you mean GPULEAK_DEPTH?", "=SEGV is ignored", "/dev/null/x", "gone.supp":
        assert fault in problems


def test_doctor_examines_a_running_process(gpuleak):
    for variables, problem in [
        ({}, "^$"),
        ({"TAKE_SIGNAL": 1}, "^SIGUSR1 is taken by the program"),
        ({"preload": False}, "not started under gpuleak"),
    ]:
        process = paused(gpuleak, steps(gpuleak), "pause", **variables)
        assert re.search(problem, doctor(gpuleak, process.pid)["problem"])
        gpuleak.finish(process)

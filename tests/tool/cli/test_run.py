"""`gpuleak run` stands in for the program that it runs."""

import os
import shutil
import signal
import sys

import pytest
from commands import FAILED, STEPS, reports_in, start_as_job, state_of, steps
from harness import TIMEOUT, Report, wait_for

pytestmark = pytest.mark.quick


def start_listener(gpuleak):
    """`gpuleak run` of a program that prints each signal, and that program's pid."""
    job = start_as_job(gpuleak, "run", "--", gpuleak.compile("gate/signals.c"))
    return job, int(job.stdout.readline())


def copy_of_gpuleak(gpuleak, command_folder, library_folder):
    for file, folder in (gpuleak.command, command_folder), (gpuleak.library, library_folder):
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    return command_folder / "gpuleak"


def test_input_output_arguments_and_status_pass_through(gpuleak):
    script = 'cat; printf "[%s]" "$@"; echo warning >&2; exit 42'
    words = ["sh", "-c", script, "sh", "--json", "two words", "", "--", "--help"]
    process = gpuleak.start(gpuleak.command, "run", *words, preload=False)
    process.stdin.write("input\n")
    run = gpuleak.finish(process)
    assert (run.status, run.stderr) == (42, "warning\n")
    assert run.stdout == "input\n[--json][two words][][--][--help]"


def test_the_program_inherits_the_same_signals_and_descriptors(gpuleak):
    prepare = """
import os, signal, sys
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
signal.signal(signal.SIGHUP, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
os.close(0)
os.execvp(sys.argv[1], sys.argv[1:])
"""
    for show in ["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]:
        bare = gpuleak.run(sys.executable, "-c", prepare, *show, preload=False)
        run = gpuleak.run(
            sys.executable, "-c", prepare, gpuleak.command, "run", *show, preload=False
        )
        assert (run.status, run.stdout) == (0, bare.stdout)


def test_a_reader_sees_the_program_close_its_output(gpuleak):
    process = gpuleak.start(gpuleak.command, "run", "sh", "-c", "exec >&-; read x", preload=False)
    assert process.stdout.read() == ""
    assert process.poll() is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGSEGV, signal.SIGKILL])
def test_it_dies_of_the_programs_signal(gpuleak, number):
    script = f"import os, signal; signal.signal(2, signal.SIG_DFL); os.kill(os.getpid(), {number})"
    assert gpuleak.cli("run", sys.executable, "-c", script).status == -number


def test_it_returns_only_when_the_report_of_a_killed_program_is_written(gpuleak):
    job = start_as_job(gpuleak, "run", "--json", gpuleak.json_path, steps(gpuleak), "leak", "kill")
    assert job.wait(TIMEOUT) == -signal.SIGKILL
    report = Report.load(gpuleak.json_path)
    assert report["reason"] == "abrupt"
    assert report.site_at(STEPS, "weights")["live_bytes"] == 1 << 20


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once_whether_sent_to_it_or_to_its_group(gpuleak, send):
    job, _ = start_listener(gpuleak)
    # Real-time signals are queued, so a repeat could not hide; the higher one comes out last.
    marker = signal.SIGRTMIN + 2
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN:
        send(job.pid, number)
        assert int(job.stdout.readline()) == number
        os.kill(job.pid, marker)
        assert int(job.stdout.readline()) == marker
    os.kill(job.pid, signal.SIGUSR2)
    assert job.wait(TIMEOUT) == 0


def test_a_signal_to_the_group_arrives_once_from_the_programs_first_moment(gpuleak, monkeypatch):
    slow = gpuleak.compile("gate/slow_fork.c", "-shared", "-fPIC", "-ldl", name="libslow.so")
    gpuleak.compile("gate/signals.c")
    monkeypatch.setenv("LD_PRELOAD", str(slow))
    job, _ = start_listener(gpuleak)
    os.killpg(job.pid, signal.SIGRTMIN)
    os.kill(job.pid, signal.SIGRTMIN + 2)
    arrived = [int(job.stdout.readline()) for _ in range(2)]
    assert arrived == [signal.SIGRTMIN, signal.SIGRTMIN + 2]
    os.kill(job.pid, signal.SIGUSR2)
    assert job.wait(TIMEOUT) == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_it_stops_and_continues_with_the_program(gpuleak, send):
    job, program = start_listener(gpuleak)
    for _ in range(3):
        send(job.pid, signal.SIGTSTP)
        _, status = os.waitpid(job.pid, os.WUNTRACED)
        assert os.WSTOPSIG(status) == signal.SIGTSTP
        assert state_of(program) == "T"
        send(job.pid, signal.SIGCONT)
        os.kill(job.pid, signal.SIGRTMIN)
        assert int(job.stdout.readline()) == signal.SIGRTMIN
    os.kill(job.pid, signal.SIGUSR2)
    assert job.wait(TIMEOUT) == 0


def test_stopping_the_program_alone_does_not_strand_it(gpuleak):
    job, program = start_listener(gpuleak)
    os.kill(program, signal.SIGSTOP)
    wait_for(lambda: state_of(program) == "T", "the program to stop")
    os.kill(program, signal.SIGCONT)
    os.kill(program, signal.SIGUSR2)
    assert job.wait(TIMEOUT) == 0


def test_killing_it_kills_the_program(gpuleak, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(gpuleak.folder))
    job, program = start_listener(gpuleak)
    job.kill()
    assert wait_for(lambda: state_of(program) in "ZX", "the program to die")


def test_other_preloads_are_kept_and_ours_is_there_once(gpuleak):
    others = f"libm.so.6 {gpuleak.library}:librt.so.1"
    run = gpuleak.cli("run", "printenv", "LD_PRELOAD", LD_PRELOAD=others)
    names = [os.path.basename(path) for path in run.stdout.strip().split(":")]
    assert (names[:2], names[2:].count("libgpuleak.so")) == (["libm.so.6", "librt.so.1"], 1)


def test_flags_set_their_variables_and_win_over_the_environment(gpuleak):
    flags = ["--depth=7", "--signal", "USR2", "--pools", "--quiet=0", "--interval="]
    run = gpuleak.cli("run", *flags, "env", GPULEAK_DEPTH=3, GPULEAK_INTERVAL=5, GPULEAK_QUIET=1)
    env = dict(line.partition("=")[::2] for line in run.stdout.splitlines())
    names = "DEPTH", "SIGNAL", "POOLS", "QUIET", "INTERVAL"
    assert [env[f"GPULEAK_{name}"] for name in names] == ["7", "USR2", "1", "0", ""]


def test_relative_paths_hold_for_a_descendant_in_another_directory(gpuleak):
    gpuleak.folder /= "100%p"
    (gpuleak.folder / "elsewhere").mkdir(parents=True)
    (gpuleak.folder / "known.supp").write_text("leak:load_weights\n")
    flags = ["--json", "rank%r.json", "--suppressions", "known.supp", "--exit-code", FAILED]
    run = gpuleak.cli("run", *flags, "sh", "-c", f"cd elsewhere && {steps(gpuleak)} leak")
    assert run.status == 0, run.stderr
    assert [path.name for path in gpuleak.folder.glob("**/*.json")] == ["rank0.json"]


@pytest.mark.parametrize(
    ("command_folder", "library_folder"),
    [("a/bin", "a/lib"), ("my tools", "my tools"), ("x: $LIB/bin", "x: $LIB/lib")],
)
def test_it_finds_its_library_wherever_it_is_put(gpuleak, command_folder, library_folder):
    folder = gpuleak.folder
    (folder / "link").symlink_to(
        copy_of_gpuleak(gpuleak, folder / command_folder, folder / library_folder)
    )
    for _ in range(2):
        words = ["./link", "run", "--json", "out.json", steps(gpuleak), "leak"]
        run = gpuleak.run(*words, preload=False, TMPDIR=folder)
        assert run.status == 0
        assert reports_in(folder)[0].site_at(STEPS, "weights")["live_count"] == 1, run.stderr
    assert list(folder.glob("gpuleak-run-*")) == []


def test_a_missing_library_is_named(gpuleak):
    command = copy_of_gpuleak(gpuleak, gpuleak.folder / "bin", gpuleak.folder / "far")
    run = gpuleak.run(command, "run", "echo", "ran", preload=False)
    assert (run.status, run.stdout) == (2, "")
    assert "cannot find libgpuleak.so" in run.stderr


@pytest.mark.parametrize("size", [0, 4096])
def test_a_library_that_was_cut_short_runs_nothing(gpuleak, size):
    command = copy_of_gpuleak(gpuleak, gpuleak.folder / "bin", gpuleak.folder / "lib")
    (gpuleak.folder / "lib" / "libgpuleak.so").write_bytes(gpuleak.library.read_bytes()[:size])
    run = gpuleak.run(command, "run", "--exit-code", 9, "echo", "ran", preload=False)
    assert (run.status, run.stdout) == (2, "")
    assert "libgpuleak.so is damaged" in run.stderr


def test_a_program_that_cannot_be_run_gives_the_shells_statuses(gpuleak):
    (gpuleak.folder / "data").touch()
    missing, forbidden = gpuleak.cli("run", "./missing"), gpuleak.cli("run", "./data")
    assert missing.stderr == "gpuleak: cannot run ./missing: No such file or directory\n"
    assert (missing.status, forbidden.status) == (127, 126)

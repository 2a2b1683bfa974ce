"""The gate, with LD_PRELOAD alone and under `gpuleak run`."""

import importlib.util
import os
import re
import shutil
import signal
import sys

import pytest
from commands import FAILED, STEPS, gate, paused, reporter_adopted_by, reports_in, steps
from harness import TIMEOUT, line_of, source_path, wait_for


def failures(run):
    return re.findall(r"^gpuleak: the check failed(?: for process \d+)?[:,] (.*)", run.stderr, re.M)


def test_a_correct_program_passes_with_one_line(gpuleak, gated):
    run = gated(steps(gpuleak))
    assert (run.status, len(run.stderr.splitlines())) == (0, 1), run.stderr


def test_a_leak_fails_and_buffered_output_is_kept(gpuleak, gated):
    run = gated(steps(gpuleak), "leak", "print")
    assert (run.status, run.stdout) == (FAILED, "buffered")
    (reason,) = failures(run)
    assert reason.startswith("1 MiB in 1 buffer unreleased, from clCreateBuffer at steps.c:")
    assert f"steps.c:{line_of(STEPS, 'weights')} in load_weights" in reason


def test_an_object_without_a_size_fails(gpuleak, gated):
    assert gated(steps(gpuleak), "event").status == FAILED


def test_the_programs_own_failure_is_kept(gpuleak, gated):
    run = gated(steps(gpuleak), "leak", "print", "fail")
    assert (run.status, run.stdout) == (3, "buffered")
    assert gated(steps(gpuleak), "leak", "kill").status == -signal.SIGKILL


def test_without_an_exit_code_there_is_no_gate(gpuleak):
    for run in gpuleak.run(steps(gpuleak), "leak"), gpuleak.cli("run", steps(gpuleak), "leak"):
        assert (run.status, failures(run)) == (0, [])


@pytest.mark.parametrize(
    ("step", "check", "status"),
    [
        ("leak", "growth", 0),
        ("grow", "growth", FAILED),
        ("hoard", "growth", FAILED),
        ("hoard", "unreleased", 0),
    ],
)
def test_the_check_is_the_one_asked_for(gpuleak, gated, step, check, status):
    run = gated(steps(gpuleak), step, GPULEAK_FAIL_ON=check)
    assert run.status == status, run.stderr


def test_a_process_that_uses_no_gpu_passes_in_silence(gated):
    run = gated("sh", "-c", "ls | cat >/dev/null")
    assert (run.status, run.stderr) == (0, "")


def test_a_library_that_cannot_be_seen_into_fails(gpuleak, gated, sanitizer_runtime):
    if sanitizer_runtime:
        pytest.skip("a sanitizer's runtime refuses RTLD_DEEPBIND")
    flags = ["-DAS_LIBRARY", "-shared", "-fPIC", "-lOpenCL"]
    library = gpuleak.compile("gate/deepbind.c", *flags, name="libdeep.so")
    run = gated(gpuleak.compile("gate/deepbind.c", "-ldl"), library)
    assert run.status == FAILED
    assert re.match("not everything could be seen: libdeep.so .*RTLD_DEEPBIND", failures(run)[0])


@pytest.mark.parametrize(
    ("content", "reason"),
    [(None, "known.supp: No such file"), ("leak:a\nlaek:b\n", "known.supp:2: unknown keyword")],
)
def test_broken_suppressions_fail_a_correct_program(gpuleak, gated, content, reason):
    if content:
        (gpuleak.folder / "known.supp").write_text(content)
    run = gated(steps(gpuleak), GPULEAK_SUPPRESSIONS="known.supp")
    assert run.status == FAILED
    assert reason in failures(run)[0]


def test_a_reporter_that_never_answers_fails(gpuleak, gated):
    alone = shutil.copy(gpuleak.library, gpuleak.folder)
    run = gated("env", f"LD_PRELOAD={alone}", "PATH=/nowhere", steps(gpuleak))
    assert run.status == FAILED
    assert re.search("no answer from its reporter|no report to judge", failures(run)[0])


def test_handles_that_could_not_be_recorded_fail(gpuleak, gated):
    run = gated("prlimit", f"--fsize={1 << 20}", steps(gpuleak), "flood")
    assert (run.status, run.report.live) == (FAILED, [])
    assert re.search("no room|not everything could be seen", failures(run)[0])


def test_quiet_prints_only_when_something_is_wrong(gpuleak, gated):
    clean = gated(steps(gpuleak), GPULEAK_QUIET=1)
    assert (clean.status, clean.stderr, clean.report.live) == (0, "", [])
    assert "load_weights" in gated(steps(gpuleak), "leak", GPULEAK_QUIET=1).stderr


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("{steps} leak; {steps}", FAILED),
        ("{steps} leak close _exit", FAILED),
        ("{steps} close _exit", 0),
        ("GPULEAK_MIN_LEAK=64K {steps} serve kill; true", FAILED),
        ("(sleep 0.2; {steps} leak) &", FAILED),
        ("(sleep 0.2; {steps}) &", 0),
    ],
)
def test_run_judges_every_descendant(gpuleak, script, status):
    run = gate(gpuleak, "sh", "-c", script.format(steps=steps(gpuleak)))
    assert (run.status, len(failures(run))) == (status, bool(status)), run.stderr


def test_under_run_a_leak_does_not_derail_the_script(gpuleak):
    run = gate(gpuleak, "sh", "-c", f"{steps(gpuleak)} leak && echo next")
    assert (run.status, run.stdout) == (FAILED, "next\n")


def test_a_process_that_run_cannot_hear_from_judges_itself(gpuleak):
    """As a rank on another host does, to which the launcher has copied the environment."""
    elsewhere = gpuleak.folder / "on another host"
    variables = {"GPULEAK_EXIT_CODE": FAILED, "GPULEAK_RUN_FOLDER": elsewhere}
    assert gpuleak.run(steps(gpuleak), "leak", **variables).status == FAILED


def test_run_does_not_hang_on_a_daemon(gpuleak):
    """Each daemon reads our input, and so ends when that is closed."""

    def start(flags, daemon):
        script = f"exec 3<&0; {{ setsid {daemon} <&3 & }} | head -n 1"
        return gpuleak.start(gpuleak.command, "run", *flags, "sh", "-c", script, preload=False)

    gpu_daemon = f"{steps(gpuleak)} pause"
    jobs = [
        start([], gpu_daemon),
        start(["--exit-code", FAILED], "sh -c 'echo; read x'"),
        start(["--exit-code", FAILED], gpu_daemon),
    ]
    assert [job.wait(TIMEOUT) for job in jobs] == [0, 0, FAILED]
    assert [failures(gpuleak.finish(job)) for job in jobs] == [
        [],
        [],
        ["it is still running, so it could not be judged"],
    ]


def test_run_does_not_wait_for_ever_on_a_stopped_reporter(gpuleak):
    script = f"{steps(gpuleak)} pause close _exit"
    words = ["run", "--exit-code", FAILED, "sh", "-c", script]
    job = paused(gpuleak, gpuleak.command, *words, preload=False)
    reporter = wait_for(lambda: reporter_adopted_by(job.pid), "the reporter")
    os.kill(reporter, signal.SIGSTOP)
    try:
        job.stdin.write("\n")
        job.stdin.flush()
        assert job.wait(TIMEOUT) == FAILED
    finally:
        os.kill(reporter, signal.SIGCONT)
    assert failures(gpuleak.finish(job))[0] == "there was no answer from its reporter"


def test_a_static_program_runs_and_fails_with_the_reason(gpuleak):
    source = gpuleak.folder / "hello.c"
    source.write_text('#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    program = gpuleak.compile(source, "-static")
    script = gpuleak.folder / "script"
    script.write_text(f"#!{program}\n")
    through_env = gpuleak.folder / "through-env"
    through_env.write_text(f"#!/usr/bin/env {program}\n")
    script.chmod(0o755)
    through_env.chmod(0o755)
    for subject in program, script, through_env:
        run = gate(gpuleak, subject)
        assert (run.status, run.stdout) == (FAILED, "hello\n")
        assert failures(run) == [f"{program} is statically linked, so LD_PRELOAD cannot reach it"]
    ungated = gpuleak.cli("run", program)
    assert (ungated.status, "statically linked" in ungated.stderr) == (0, True)


def test_a_setgid_program_fails_with_the_reason(gpuleak):
    other_groups = [1] if os.geteuid() == 0 else set(os.getgroups()) - {os.getgid()}
    if not other_groups:
        pytest.skip("needs root or a second group, to make a setgid program")
    program = shutil.copy(shutil.which("id"), gpuleak.folder)
    os.chown(program, -1, min(other_groups))
    os.chmod(program, 0o2755)
    if int(gpuleak.run(program, "-g", preload=False).stdout) == os.getgid():
        assert gate(gpuleak, program).status == 0
    else:
        assert "is setuid or setgid" in failures(gate(gpuleak, program))[0]


@pytest.mark.parametrize("check", ["unreleased", "growth"])
def test_correct_opencv_passes(gpuleak, check):
    if not os.path.isdir("/usr/include/opencv4"):
        pytest.skip("needs OpenCV's headers")
    program = gpuleak.compile("gate/umat_sum.cpp", "-I/usr/include/opencv4", "-lopencv_core")
    run = gate(gpuleak, "--fail-on", check, program, OPENCV_OPENCL_DEVICE=":CPU:")
    assert (run.status, run.stdout) == (0, "OpenCL\n"), run.stderr
    assert run.report["totals"]["peak_bytes"] >= 2 * 240 * 320


@pytest.mark.skipif(not importlib.util.find_spec("pyopencl"), reason="needs PyOpenCL")
@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("leaker", [1, -1], ids=["leaking", "correct"])
def test_each_multiprocessing_worker_is_reported_and_judged(gpuleak, method, leaker):
    run = gate(gpuleak, sys.executable, source_path("gate/workers.py"), method, leaker)
    live = sorted(report["totals"]["live_bytes"] for report in reports_in(gpuleak.folder))
    if leaker < 0:
        assert (run.status, live) == (0, [0, 0, 0]), run.stderr
    else:
        assert (run.status, live) == (FAILED, [0, 0, 4096]), run.stderr
        place = f"workers.py:{line_of('gate/workers.py', 'buffer')}"
        assert [f"clCreateBuffer at {place}" in reason for reason in failures(run)] == [True]


@pytest.mark.skipif(not importlib.util.find_spec("pyopencl"), reason="needs PyOpenCL")
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_pool_that_is_closed_and_joined_passes(gpuleak, method):
    run = gate(gpuleak, sys.executable, source_path("gate/pool.py"), method)
    assert (run.status, run.stdout) == (0, "20\n"), run.stderr
    assert len(reports_in(gpuleak.folder)) == 2


def assert_reports_are_whole(text, count):
    """Between one report's first line and the next's, each site's stack is there once."""
    reports = re.split(r"^gpuleak: steps ", text, flags=re.M)[1:]
    stacks = [re.findall(r"^[ >]+(load_weights|handle_requests) ", part, re.M) for part in reports]
    assert [sorted(names) for names in stacks] == [["handle_requests", "load_weights"]] * count, (
        text
    )


def test_reports_in_a_shared_pipe_do_not_interleave(gpuleak):
    script = f"for n in 1 2 3 4; do {steps(gpuleak)} leak grow & done; wait"
    assert_reports_are_whole(gpuleak.cli("run", "sh", "-c", script).stderr, 4)


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_each_rank_of_mpirun_is_reported_judged_and_merged(gpuleak):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
    mpirun += ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated", "-n", 3]
    flags = ["--exit-code", FAILED, "--json", "%r.json"]
    run = gpuleak.cli("run", *flags, "--", *mpirun, steps(gpuleak), "leak", "grow")
    assert (run.status, len(failures(run))) == (FAILED, 3), run.stderr
    assert [report["process"]["rank"] for report in reports_in(gpuleak.folder)] == [0, 1, 2]
    assert_reports_are_whole(run.stderr, 3)
    assert "3 ranks" in gpuleak.cli("report", ".").stdout

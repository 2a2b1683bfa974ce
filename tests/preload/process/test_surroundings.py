"""A program that changes its descriptors, environment or user is neither harmed nor lost."""

import os
import signal
import sys

import pytest
from commands import FAILED, gate, paused
from puppet import await_report
from standin import StandIn

pytestmark = [pytest.mark.quick, pytest.mark.old_glibc]

on_host = pytest.mark.host_only("runs this machine's own programs, or as another user")
SOURCE = "surroundings.c"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to change user")


@pytest.fixture
def program(gpuleak):
    return StandIn(gpuleak).compile(SOURCE, "-DWITH_CUDA")


def text_of(gpuleak, name):
    return (gpuleak.folder / name).read_text()


@pytest.mark.parametrize("steps", ["reuse-stderr leak", "use reuse-stderr leak"])
def test_a_data_file_that_gets_descriptor_2_is_left_alone(gpuleak, program, steps):
    run = gpuleak.run(program, *steps.split(), GPULEAK_EXIT_CODE=FAILED)
    assert (run.status, text_of(gpuleak, "data")) == (FAILED, "rows")
    assert run.report["totals"]["live_bytes"] == 4096


@pytest.mark.parametrize(
    ("step", "output"), [("reuse-stdout", "/dev/stdout"), ("reuse-third", "/dev/fd/3")]
)
def test_a_data_file_that_gets_an_outputs_descriptor_is_left_alone(gpuleak, program, step, output):
    script = f'exec "$0" {step} leak 3>meant'
    assert gpuleak.run("sh", "-c", script, program, GPULEAK_OUTPUT=output).status == 0
    assert text_of(gpuleak, "data") == "rows"


@pytest.mark.parametrize(
    "steps", ["dup2 leak", "use dup2 leak", "freopen leak", "use freopen leak"]
)
def test_a_standard_error_that_was_redirected_gets_the_report(gpuleak, program, steps):
    run = gpuleak.run(program, *steps.split())
    assert (run.status, run.stderr) == (0, "")
    assert "surroundings.c" in text_of(gpuleak, "log")


def test_the_signal_before_the_first_gpu_call_ends_nothing(gpuleak, program):
    run = gpuleak.run(program, "disposition", "signal", "use")
    assert (run.status, run.stdout) == (0, "default\n")
    assert gpuleak.run(program, "signal", GPULEAK_SIGNAL="none").status == -signal.SIGUSR1


@pytest.mark.parametrize("launcher", [["sh", "-c", '"$@"; exit $?', "sh"], ["timeout", "100"]])
@on_host
def test_the_signal_does_not_end_a_launcher(gpuleak, program, launcher):
    process = paused(gpuleak, *launcher, program, "use", "pause")
    process.send_signal(signal.SIGUSR1)
    assert gpuleak.finish(process).status == 0


def test_the_signal_to_run_takes_a_snapshot_of_its_descendants(gpuleak, program):
    words = ["run", "--json", gpuleak.json_path, "sh", "-c", f"{program} leak pause; true"]
    process = paused(gpuleak, gpuleak.command, *words, preload=False)
    process.send_signal(signal.SIGUSR1)
    report = await_report(gpuleak.json_path)
    assert (report["reason"], report["totals"]["live_bytes"]) == ("snapshot", 4096)
    assert gpuleak.finish(process).status == 0


@as_root
def test_an_ordinary_user_can_lock_all_memory(gpuleak, program):
    steps = ["limit-locking", "use", "user", "mlockall"]
    if gpuleak.run(program, *steps, preload=False).stdout != "locked 1\n":
        pytest.skip("the program cannot lock its memory even by itself")
    assert gpuleak.run(program, *steps).stdout == "locked 1\n"


def test_the_options_outlast_the_environment(gpuleak, program):
    assert gate(gpuleak, program, "clearenv", "leak").status == FAILED
    run = gpuleak.run(program, "clearenv", "leak", GPULEAK_EXIT_CODE=FAILED)
    assert (run.status, run.report["totals"]["live_bytes"]) == (FAILED, 4096)


@as_root
@pytest.mark.parametrize(
    ("steps", "status"),
    [("worker user leak", FAILED), ("worker user many", 0), ("use user many", 0)],
)
@on_host
def test_a_process_that_changes_user_is_judged(gpuleak, program, steps, status):
    run = gpuleak.cli("run", "--exit-code", FAILED, program, *steps.split())
    assert run.status == status, run.stderr
    assert ("no leaks" in run.stderr) == (status == 0)


@pytest.mark.parametrize("steps", ["no-descriptors many", "use no-descriptors many"])
@pytest.mark.no_qemu("qemu has no child that shares only its memory")
def test_a_program_at_its_descriptor_limit_passes(gpuleak, program, steps):
    run = gate(gpuleak, program, *steps.split())
    assert (run.status, run.report["totals"]["dropped"]) == (0, 0), run.stderr
    assert run.report["totals"]["allocations"] >= 6000


@pytest.mark.parametrize("folder", ["$TMPDIR", "$GPULEAK_RUN_FOLDER"])
def test_a_job_that_deletes_the_results_fails(gpuleak, program, folder):
    (gpuleak.folder / "scratch").mkdir()
    script = f'{program} leak; find "{folder}" -mindepth 1 -delete'
    assert gate(gpuleak, "sh", "-c", script, TMPDIR=gpuleak.folder / "scratch").status == FAILED


@pytest.mark.parametrize("way", ["execle", "posix_spawn", "system", "popen"])
@on_host
def test_a_child_with_an_environment_of_its_own_is_watched(gpuleak, program, way):
    run = gate(gpuleak, program, "clearenv", way)
    assert (run.status, run.stdout) == (FAILED, "")
    assert run.report["totals"]["live_bytes"] == 4096


@pytest.mark.no_qemu("an empty environment loses the emulator's root")
def test_such_a_child_is_left_alone_on_request(gpuleak, program):
    run = gpuleak.run(program, "execle", GPULEAK_FOLLOW=0)
    assert (run.status, run.stderr, run.json_path.exists()) == (0, "", False)


SECRETS = ["--hf-token=hf_secret", "postgres://user:secret@host/db", "secret"]


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        (["job.py"], ["job.py"]),
        (["-u", "-X", "secret", "job.py"], ["job.py"]),
        (["-m", "job"], ["-m", "job"]),
        (["-c", "import job # secret"], ["-c"]),
    ],
)
@on_host
def test_only_the_program_and_its_script_are_stored(gpuleak, words, kept):
    (gpuleak.folder / "job.py").write_text(
        f"import ctypes\ncuda = ctypes.CDLL('{StandIn(gpuleak).driver}')\ncuda.cuInit(0)\n"
        "cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)\n"
    )
    run = gpuleak.run(sys.executable, *words, *SECRETS, GPULEAK_HTML="report.html")
    assert run.report["process"]["command"] == [sys.executable, *kept]
    for text in run.stderr, text_of(gpuleak, "report.json"), text_of(gpuleak, "report.html"):
        assert "secret" not in text


def test_arguments_are_stored_on_request(gpuleak, program):
    run = gpuleak.run(program, "use", "many", GPULEAK_ARGUMENTS=1)
    assert run.report["process"]["command"] == [str(program), "use", "many"]


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 4, "SLURM_JOB_ID": 7}, None),
        ({"SLURM_PROCID": 2, "SLURM_NTASKS": 4, "SLURM_STEP_ID": 0}, 2),
        ({"PALS_RANKID": 3}, 3),
        ({"FLUX_TASK_RANK": 5}, 5),
    ],
    ids=["sbatch", "srun", "pals", "flux"],
)
def test_the_rank_is_the_launchers(gpuleak, program, variables, rank):
    assert gpuleak.run(program, "use", **variables).report["process"]["rank"] == rank

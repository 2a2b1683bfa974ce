"""What the peak was made of, and what could go: each promise is applied, and measured."""

import random
import re
import sys

import pytest
from harness import line_of, source_path
from peak_checks import TRAINING, check_cap, check_training, parts_of
from real_pytorch import RELEASES, environment_for

MIB = 1 << 20
LIVES = "peak/lives.c"


def play(gpuleak, script, *flags, **variables):
    run = gpuleak.run(gpuleak.compile(LIVES, "-lOpenCL"), *flags, *script.split(), **variables)
    assert run.status == 0, run.stderr
    return run


def promises_of(report):
    """{site of lives.c: bytes}"""
    numbers = {
        report["sites"].index(site): number
        for number in range(6)
        for site in report.sites_at(LIVES, number)
    }
    return {numbers[it["site"]]: it["saved_bytes"] for it in report["peak"]["savings"]}


def test_a_buffer_that_outlives_its_use_is_named_with_the_line_of_that_use(gpuleak):
    run = play(gpuleak, "/ m0:24 u0 m1:40 u1 r1 r0", GPULEAK_PEAK=1)
    peak = run.report["peak"]
    assert (peak["total_bytes"], peak["past_use_bytes"], peak["never_used_bytes"]) == (
        64 * MIB,
        24 * MIB,
        0,
    )
    assert (
        f"is last used at lives.c:{line_of(LIVES, 'use')}, but lives through the peak.\n"
        "    Releasing it there would lower the peak by 24 MiB.\n"
    ) in run.stderr


def test_a_promise_stops_at_the_next_highest_moment(gpuleak):
    report = play(gpuleak, "/ m0:24 u0 m1:40 u1 r1 r0 m2:56 u2 r2").report
    assert promises_of(report) == {0: 8 * MIB}


def test_much_that_is_never_used_is_told_unasked(gpuleak):
    run = play(gpuleak, "m0:64 m1:200 m2:100 / u0")
    assert run.report["peak"]["never_used_bytes"] == 300 * MIB
    assert run.stderr.startswith("gpuleak: no leaks in lives")
    assert "300 MiB of the peak was never used." in run.stderr
    assert promises_of(run.report) == {1: 200 * MIB, 2: 100 * MIB}


def test_a_correct_program_gets_one_short_line(gpuleak):
    run = play(gpuleak, "m0:64 / m1:24 u1 u0 r1")
    assert re.fullmatch(
        r"gpuleak: no leaks in lives \(pid \d+\): 13 allocations, peak 88 MiB\.\n", run.stderr
    )
    told = gpuleak.cli("report", "--peak", run.json_path).stdout
    assert re.search(r"\nThe peak was 88 MiB, after .*\n +64 MiB  your data: clCreateBuffer", told)


def test_a_long_name_is_cut_to_fit_that_line(gpuleak):
    program = gpuleak.folder / ("\u00e9" * 100)
    program.symlink_to(gpuleak.compile(LIVES, "-lOpenCL"))
    [line] = gpuleak.run(program, "/", "m0:24", "u0", "r0").stderr.splitlines()
    assert re.fullmatch(r"gpuleak: no leaks in \u00e9+\.\.\. \(pid \d+\): peak 24 MiB\.", line)
    assert len(line) <= 120


def test_the_rest_goes_under_verbose(gpuleak):
    run = play(gpuleak, "m0:64 / m1:24 u1 u0 r1", GPULEAK_VERBOSE=1)
    assert "\nThe peak was 88 MiB" in run.stderr and "\nHost  " in run.stderr


def test_what_a_program_without_kernels_would_have_used_is_not_guessed(gpuleak):
    peak = play(gpuleak, "m0:300 /").report["peak"]
    assert (peak["never_used_bytes"], peak["savings"]) == (0, [])


def random_script(chance):
    """Each site's buffer is made, used up to twice and released, in any order among the sites."""
    waiting = [
        [
            f"m{site}:{chance.randint(1, 12)}",
            *[f"u{site}"] * chance.randint(site == 0, 2),
            f"r{site}",
        ]
        for site in range(chance.randint(2, 6))
    ]
    steps = []
    while waiting:
        steps.append(chance.choice(waiting).pop(0))
        waiting = [each for each in waiting if each]
    return "/ " + " ".join(steps)


@pytest.mark.parametrize("seed", range(12))
def test_each_promise_is_what_the_change_gains(gpuleak, seed):
    script = random_script(random.Random(seed))
    report = play(gpuleak, script).report
    peak = report["totals"]["peak_bytes"]
    assert sum(parts_of(report["peak"]).values()) == peak
    gains = {
        site: peak - play(gpuleak, script, "--trim", site).report["totals"]["peak_bytes"]
        for site in map(int, re.findall(r"m(\d)", script))
    }
    assert promises_of(report) == {site: gain for site, gain in gains.items() if gain}, script


def test_a_python_variable_that_outlives_its_use(gpuleak):
    program = source_path("peak/stages.py")
    run = gpuleak.run(sys.executable, program, GPULEAK_PEAK=1)
    before = run.report
    assert (
        f"  frame (32 MiB) is last used at stages.py:{line_of(program, 'last-use')}, but lives "
        "through the peak.\n    Deleting it there would lower the peak by 32 MiB.\n"
    ) in run.stderr
    after = gpuleak.run(sys.executable, program, "--delete").report
    figures = [it["totals"]["peak_block_bytes"] for it in (before, after)]
    assert figures[0] - figures[1] == before["peak"]["savings"][0]["saved_bytes"]


def test_many_blocks_that_were_not_used_again_are_told_only_when_asked(gpuleak):
    run = gpuleak.run(sys.executable, source_path("peak/stages.py"), "--tiles")
    assert len(run.stderr.splitlines()) == 1
    told = gpuleak.cli("report", "--peak", run.json_path).stdout
    assert "  tiles[*] (320 MiB) is in 4 blocks that were not used again.\n" in told


def train(gpuleak, release, *changes, **variables):
    program = source_path(TRAINING)
    variables.update(environment_for(gpuleak, release), PYTHONWARNINGS="ignore")
    return gpuleak.run(sys.executable, program, *changes, **variables)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release and release.name)
def test_a_training_step_in_the_models_own_terms(gpuleak, release):
    check_training(train(gpuleak, release, "accumulate"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release and release.name)
@pytest.mark.parametrize("layers", ["deep", "shallow"])
def test_running_into_a_memory_fraction(gpuleak, release, layers):
    check_cap(train(gpuleak, release, "cap", layers))


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release and release.name)
@pytest.mark.parametrize("ending", [[], ["run-out"]], ids=["exit", "run-out"])
def test_outputs_of_a_few_steps_are_no_single_forward_pass(gpuleak, release, ending):
    program = source_path("peak/few_steps.py")
    run = gpuleak.run(sys.executable, program, *ending, **environment_for(gpuleak, release))
    assert re.search(r"\nGrowing.*384 MiB in 6 tensors", run.stderr), run.stderr


LOST = {
    "lost.py": """import ctypes, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue, window = cl.CommandQueue(context), []
for step in range(300):
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20)
    cl.enqueue_copy(queue, bytearray(4), buffer)
    if step % 2:
        window = [*window, buffer][-10:]
    else:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(buffer))
    del buffer
""",
    "lost.c": """#include "opencl_setup.h"
cl_mem window[10];
int main(void) {
    struct opencl cl = opencl_open();
    for (int step = 0, word; step < 300; step++) {
        cl_mem buffer = clCreateBuffer(cl.context, 0, 1 << 20, NULL, NULL);
        clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof word, &word, 0, NULL, NULL);
        if (step % 2 && step > 20)
            clReleaseMemObject(window[step / 2 % 10]);
        if (step % 2)
            window[step / 2 % 10] = buffer;
    }
}
""",
}


@pytest.mark.parametrize("name", LOST)
def test_what_no_variable_holds_is_not_given_to_the_holder_beside_it(gpuleak, name):
    pytest.importorskip("pyopencl")
    source = gpuleak.folder / name
    source.write_text(LOST[name])
    command = [gpuleak.compile(source, "-lOpenCL")] if name == "lost.c" else [sys.executable, name]
    [part] = gpuleak.run(*command).report["peak"]["parts"]
    held = {item["holder"]: item["bytes"] / MIB for item in part["items"]}
    assert part["bytes"] == 161 * MIB
    # The peak has one block that is on its way into the window.
    assert held["window[*]"] <= 11 and held[""] >= 150, held

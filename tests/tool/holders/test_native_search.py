"""What the holders of C and C++ mean for a report, and that a search does no harm."""

import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import Report, wait_for
from puppet import in_container, reach_pause, reporter_of
from standin import StandIn

SESSIONS = "server.sessions[*].block"
FAILED = 9
NOBODY = 65534


def build(gpuleak, *flags, compiler=None):
    return gpuleak.compile(
        "holding.cpp", "-std=c++17", "-w", "-lOpenCL", "-pthread", *flags, compiler=compiler
    )


@pytest.fixture
def holding(gpuleak):
    return build(gpuleak)


def holders(report):
    """Those of memory."""
    found = [holder for site in report["sites"] for holder in site.get("kept_by", [])]
    return [holder for holder in found if holder["bytes"]]


def paths(report):
    return {holder["path"] for holder in holders(report)}


def test_the_first_line_names_the_holder_and_no_value(gpuleak, holding):
    run = gpuleak.run(holding, "pile")
    assert f"\nLeak: {SESSIONS} (a local of pile) keeps " in run.stderr
    assert "private1" not in run.stderr + run.json_path.read_text()


def test_what_a_global_of_c_holds_is_still_held_and_no_leak(gpuleak):
    program = gpuleak.compile("in_global.c", "-lOpenCL")
    assert gpuleak.run(program, GPULEAK_EXIT_CODE=9, GPULEAK_FAIL_ON="unreleased").status == FAILED
    run = gpuleak.run(program, GPULEAK_EXIT_CODE=9)
    assert (run.status, [holder["path"] for holder in holders(run.report)]) == (0, ["scratch"])
    assert "\nStill held: scratch keeps 4 KiB in 1 buffer from" in run.stderr


LENT = """#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
cl_mem scratch;
int main(int argc, char **) {
    cl::Context context(CL_DEVICE_TYPE_ALL);
    scratch = clCreateBuffer(context(), 0, 4096, nullptr, nullptr);
    if (argc == 1)
        return cl::Buffer(scratch, true).getInfo<CL_MEM_SIZE>() != 4096;
    clRetainMemObject(scratch);
    clReleaseMemObject(scratch);
}
"""


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_only_a_retain_of_the_users_makes_a_leak_of_what_a_global_holds(gpuleak, optimisation):
    (gpuleak.folder / "lent.cpp").write_text(LENT)
    program = gpuleak.compile(gpuleak.folder / "lent.cpp", optimisation, "-lOpenCL")
    wrapped = gpuleak.run(program, GPULEAK_EXIT_CODE=9)
    assert wrapped.status == 0 and "\nStill held: scratch keeps 4 KiB" in wrapped.stderr
    retained = gpuleak.run(program, "retained", GPULEAK_EXIT_CODE=9)
    assert retained.status == FAILED
    assert "clRetainMemObject at lent.cpp:9 in main retained it" in retained.stderr


@pytest.mark.parametrize(
    ("case", "path"),
    [
        ("blur", "table(int)::tables[*]"),
        ("never_deleted", "never_deleted()::server.sessions[*].block"),
        ("exit_in_a_call", SESSIONS),
        ("few_in_a_vector", "frames[*]"),
        ("exit_in_a_thread", "frames[*]"),
        ("error_in_a_thread", "frames[*]"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["-static-libstdc++"]], ids=["shared", "static"])
def test_still_held(gpuleak, case, path, flags):
    run = gpuleak.run(build(gpuleak, *flags), case, GPULEAK_EXIT_CODE=9)
    site = run.report.site_at("holding.cpp", "make")
    assert (run.status, site["held_at_exit"], site["conclusion"]) == (0, 3, "still-held")
    assert f"\nStill held: {path}" in run.stderr


@pytest.mark.parametrize(
    "case", ["global_pile", "returned", "held_beside_lost", "overwritten", "only_reachable"]
)
def test_what_rose_or_has_no_variable_at_exit_is_a_leak(gpuleak, holding, case):
    run = gpuleak.run(holding, case, GPULEAK_EXIT_CODE=9)
    assert run.status == FAILED and "Still held" not in run.stderr


def test_the_pause_of_a_search_does_not_make_a_set_up_look_slow(gpuleak, holding):
    """A busy machine can do that by itself now and then."""
    assert any("no leaks" in gpuleak.run(holding, "set_up").stderr for _ in range(5))


def test_a_variable_that_is_overwritten_a_few_times(gpuleak, holding):
    said = "Only the newest is still in filter.output: each new one overwrites it."
    assert said in gpuleak.run(holding, "overwritten").stderr


@pytest.mark.parametrize(
    ("case", "flags", "expected"),
    [
        ("lasting", [], {"filter.output"}),
        ("new_each_time", [], set()),
        ("kept", ["-g0"], {"outputs..."}),
    ],
)
def test_a_block_that_cuda_has_already_stored(gpuleak, case, flags, expected):
    program = StandIn(gpuleak).compile("out_parameters.cpp", "-std=c++17", *flags)
    assert paths(gpuleak.run(program, case).report) == expected


def test_diff_knows_a_singleton_whichever_caller_came_first(gpuleak, holding):
    for case in ("blur", "sharpen"):
        gpuleak.run(holding, case, GPULEAK_JSON=f"{case}.json")
    run = gpuleak.cli("diff", "blur.json", "sharpen.json")
    assert run.status == 0 and "stayed at 3 MiB" in run.stdout and "new site" not in run.stdout


def test_a_cycle_is_named_only_if_nothing_else_counts_a_reference(gpuleak, holding):
    (holder,) = holders(gpuleak.run(holding, "cycle").report)
    assert (holder["cause"], holder["name"]) == ("shared-ptr-cycle", "Frame")
    assert holder["cycle"].endswith(".detections[*].frame")
    assert holders(gpuleak.run(holding, "cycle_with_an_owner").report) == []


def test_without_debug_information_symbols_give_the_variable_or_the_function(gpuleak):
    program = build(gpuleak, "-g0")
    run = gpuleak.run(program, "global_pile")
    assert paths(run.report) == {"frames..."} and "-g" in run.stderr.split("\n\n")[1]
    (holder,) = holders(gpuleak.run(program, "pile").report)
    assert (holder["root"], holder["local_of"]) == ("unnamed-local", "pile")
    stripped = gpuleak.folder / "stripped"
    subprocess.run(["strip", "-o", stripped, program], check=True)
    run = gpuleak.run(stripped, "global_pile")
    assert holders(run.report) == [] and "No variable" not in run.stderr


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("clang++", ["-O2"]), ("c++", ["-gdwarf-4", "-fdebug-types-section", "-gz", "-no-pie"])],
)
def test_other_forms_of_debug_information(gpuleak, compiler, flags):
    assert paths(gpuleak.run(build(gpuleak, *flags, compiler=compiler), "pile").report) == {
        SESSIONS
    }


@pytest.mark.parametrize("before", ["much_else", "protected_page", "in_a_child"])
def test_hard_surroundings(gpuleak, holding, before):
    run = gpuleak.run(holding, before, "pile", GPULEAK_JSON="report.%p.json")
    reports = [Report.load(path) for path in gpuleak.folder.glob("report.*.json")]
    assert run.status == 0 and set().union(*map(paths, reports)) == {SESSIONS}


def test_a_thread_that_moves_the_pile_gets_no_wrong_holder(gpuleak, holding):
    run = gpuleak.run(holding, "racing")
    assert (run.status, run.report.site_at("holding.cpp", "make")["allocations"]) == (0, 130)
    assert paths(run.report) <= {"shelves.places[*][*].block"}


def test_as_pid_1(gpuleak, holding):
    run = gpuleak.run(*in_container(holding, "pile", "no_children"), preload=True)
    assert (run.status, run.report["process"]["pid"], paths(run.report)) == (0, 1, {SESSIONS})


def test_unprivileged_and_not_dumpable(gpuleak, holding):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for file in (gpuleak.library, gpuleak.command, holding):
            shutil.copy(file, folder)
        environment = gpuleak.environment(
            LD_PRELOAD=folder / "libgpuleak.so", GPULEAK_JSON="report.json", POCL_CACHE_DIR=folder
        )
        subprocess.run(
            [folder / holding.name, "not_dumpable", "pile"],
            env=environment,
            cwd=folder,
            user=NOBODY if os.getuid() == 0 else None,
            capture_output=True,
            check=True,
        )
        assert paths(Report.load(folder / "report.json")) == {SESSIONS}


def searcher_of(pid):
    tasks = Path(f"/proc/{reporter_of(pid)}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_search_that_crashes_or_hangs_costs_only_holders(gpuleak, holding, number):
    process = reach_pause(gpuleak.start(holding, "pile", "wait_for_input", "global_pile"))
    (searcher,) = wait_for(lambda: searcher_of(process.pid), "the searcher")
    os.kill(searcher, number)
    run = gpuleak.finish(process)
    assert (run.status, run.report["totals"]["live_bytes"]) == (0, 40 << 20)
    assert paths(run.report) == (
        {SESSIONS, "frames[*]"} if number == signal.SIGKILL else {SESSIONS}
    )
    assert not Path(f"/proc/{searcher}").exists()


@pytest.mark.parametrize("seed", range(4))
def test_damaged_debug_information_costs_neither_the_report_nor_the_program(gpuleak, holding, seed):
    sections = subprocess.run(["readelf", "-SW", holding], capture_output=True, text=True).stdout
    found = re.search(r"\.debug_info +\w+ +\w+ (\w+) (\w+)", sections)
    start, size = int(found[1], 16), int(found[2], 16)
    chance = random.Random(seed)
    content = bytearray(holding.read_bytes())
    for _ in range(8**seed):
        content[start + chance.randrange(size)] = chance.randrange(256)
    damaged = gpuleak.folder / "damaged"
    damaged.write_bytes(content)
    damaged.chmod(0o755)
    run = gpuleak.run(damaged, "pile", "global_pile")
    assert (run.status, run.report["totals"]["live_bytes"]) == (0, 40 << 20)

"""gpuleak.h, and the examples that use it."""

import shutil
import subprocess

import pytest
from harness import ROOT, Report, line_of

CALLS = "api/calls.c"
EXAMPLES = ROOT / "examples"
BUILDS = {
    "pie": ["-fPIE", "-pie"],
    "no-pie": ["-fno-pie", "-no-pie"],
    "optimised": ["-O2", "-fno-optimize-sibling-calls"],
}
ANSWERS = """\
active 1
at first 0 0
label 1
unknown 0 0
keep 1
clean 0
warm 1 30
start 4 1030
check 1
"""


def line_with(path, text):
    [number] = [n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


@pytest.mark.parametrize("compiler", ["cc", "c++"])
@pytest.mark.parametrize("build", BUILDS)
def test_the_calls_answer_with_the_library_and_do_nothing_without(gpuleak, compiler, build):
    program = gpuleak.compile(CALLS, *BUILDS[build], "-lOpenCL", compiler=compiler)
    run = gpuleak.run(program)
    assert (run.status, run.stdout) == (0, ANSWERS)
    bare = gpuleak.run(program, preload=False)
    assert (bare.status, bare.stderr) == (0, "")
    assert {word for word in bare.stdout.split() if word.isdigit()} == {"0"}


@pytest.fixture
def calls(gpuleak):
    """The run of calls.c, and its reports: the snapshot, the failed check and the exit."""
    run = gpuleak.run(gpuleak.compile(CALLS, "-lOpenCL"), GPULEAK_JSON="%n.json")
    return run, [Report.load(path) for path in sorted(gpuleak.folder.glob("*.json"))]


def test_snapshots_and_checks(calls):
    _, (snapshot, check, last) = calls
    assert [snapshot["reason"], last["reason"]] == ["snapshot", "exit"]
    assert snapshot.site_at(CALLS, "weights")["live_bytes"] == 1000
    assert snapshot.sites_at(CALLS, "leak") == []
    assert [site for site in check.live if site["owner"] != "kept"] == check.sites_at(CALLS, "leak")


def test_phases_labels_and_what_is_kept(calls):
    run, (*_, report) = calls
    weights, cache, leak = (report.site_at(CALLS, name) for name in ["weights", "cache", "leak"])
    assert [weights["phase"], leak["phase"]] == ["loading", "serving"]
    assert weights["survivors"][0]["label"] == "conv1 \x1b[2J<b>"
    assert "conv1" in run.stderr and "\x1b" not in run.stderr
    assert [cache["owner"], leak["owner"]] == ["kept", "user"]


def test_the_blocks_of_a_programs_own_pool(calls):
    _, (*_, report) = calls
    lost = report.site_at(CALLS, "lost_block")
    assert (lost["kind"], lost["live_bytes"], lost["verdict"]) == ("pool-block", 25600, "growing")
    assert lost["frames"][0]["line"] == line_of(CALLS, "lost_block")
    returned = report.site_at(CALLS, "returned_block")
    assert (returned["allocations"], returned["live_count"]) == (100, 0)
    assert report.site_at(CALLS, "pool")["live_bytes"] == 65536
    assert report["totals"]["live_bytes"] == 65536 + 1000 + 200 + 30
    assert sum(site["kind"] == "pool-block" for site in report["sites"]) == 2


@pytest.mark.parametrize(
    "command",
    [
        "cc -std=c89",
        "cc -std=c11 -static",
        "c++ -std=c++98",
        "c++ -std=c++20 -Wold-style-cast -Wzero-as-null-pointer-constant",
        "clang -std=c11",
        "clang++ -std=c++17 -Wno-deprecated",
    ],
)
def test_the_header_is_clean_and_starts_nothing_without_a_gpu(gpuleak, command):
    compiler, *flags = command.split()
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    flags += ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
    run = gpuleak.run(gpuleak.compile("api/strict.c", *flags, compiler=compiler))
    assert (run.status, run.stderr) == (0 if "-static" in flags else 1, "")


def test_the_googletest_example(gpuleak):
    if subprocess.run(["pkg-config", "--exists", "gtest_main"], check=False).returncode:
        pytest.skip("needs GoogleTest (libgtest-dev)")
    source = EXAMPLES / "gtest" / "filter_test.cpp"
    program = gpuleak.compile(source, "-lgtest_main", "-lgtest", "-lOpenCL", "-pthread")
    run = gpuleak.run(program, GPULEAK_JSON="%n.json")
    assert run.status == 1
    assert "[       OK ] FilterTest.Applies" in run.stdout
    assert "[  FAILED  ] FilterTest.RejectsNegativeRadius" in run.stdout
    [site] = Report.load(gpuleak.folder / "1.json").live
    assert site["frames"][0]["line"] == line_with(source, "cl_mem scratch")
    assert "[  SKIPPED ] 2 tests" in gpuleak.run(program, preload=False).stdout


def test_nested_blocks_keep_their_records_and_count_once(gpuleak):
    run = gpuleak.run(gpuleak.compile("api/nested.c", "-lOpenCL"))
    assert run.stdout == "1 65536\n"
    live = [run.report.site_at("api/nested.c", name) for name in ("segment", "outer", "inner")]
    assert [site["live_bytes"] for site in live] == [65536, 4096, 0]

"""What the user reads about an OpenCL program: the first screen names the line to fix."""

import re
import signal
import subprocess
import sys

import pytest
from harness import Report, line_of, source_path, wait_for

SOURCE = "diagnosis/opencl.c"
MIB = 1 << 20


def at(marker, source=SOURCE):
    return f"{source.split('/')[-1]}:{line_of(source, marker)}"


def headline(run):
    """The first sentence of the diagnosis, which follows the total and a blank line."""
    return run.stderr.splitlines()[2]


@pytest.fixture
def program(gpuleak):
    return gpuleak.compile(SOURCE, "-lOpenCL", "-pthread")


def test_a_correct_program_prints_one_line_though_it_churns(gpuleak, program):
    run = gpuleak.run(program, "correct")
    assert re.fullmatch(
        r"gpuleak: no leaks in opencl \(pid \d+\): 43 allocations, peak 1 MiB\.\n", run.stderr
    )
    (churn,) = run.report["findings"]
    assert (churn["type"], churn["count"], churn["bytes"]) == ("churn", 40, 40 * 4096)
    assert run.report["sites"][churn["site"]] == run.report.site_at(SOURCE, "churn")


def test_the_caller_of_a_shared_helper_is_blamed(gpuleak, program):
    run = gpuleak.run(program, "shared_helper")
    assert headline(run).startswith(
        f"Leak at {at('forgetful')} in shared_helper (through {at('helper')}): "
        "2.5 MiB in 40 buffers from clCreateBuffer piled up, 64 KiB in each of 40 calls, "
        "and none was used again."
    )
    assert "Release each buffer with clReleaseMemObject." in run.stderr
    assert re.search(rf"> shared_helper +\S*{at('forgetful')}\n", run.stderr)
    assert re.search(r"\n    ▁[▁-█]{22}█ over ", run.stderr)
    assert " 2. " not in run.stderr
    site = run.report["sites"][0]
    assert site["frames"][site["user_frame"]]["line"] == line_of(SOURCE, "forgetful")
    assert site["limit"] in ("host", "container")
    assert site["seconds_to_limit"] > 0


def test_calls_on_one_line_are_one_site(gpuleak, program):
    site = gpuleak.run(program, "unrolled").report.site_at(SOURCE, "unrolled")
    assert (site["allocations"], site["live_count"], site["live_bytes"]) == (3, 3, 3072)
    assert len(site["survivors"]) == 3


def test_what_is_merely_held_points_to_its_holder(gpuleak, program):
    run = gpuleak.run(program, "view")
    assert headline(run) == (
        f"Leak at {at('view')} in view: 1 sub-buffer from clCreateSubBuffer, never released, "
        "which keeps 4 MiB alive."
    )
    assert "Released, but held by this sub-buffer: 4 MiB in 1 buffer" in run.stderr
    assert at("parent") in run.stderr
    sites = run.report["sites"]
    (held,) = [f for f in run.report.findings("held") if f["bytes"]]
    assert sites[held["site"]] == run.report.site_at(SOURCE, "parent")
    assert sites[held["holder"]] == run.report.site_at(SOURCE, "view")


def test_a_retain_too_many_is_shown(gpuleak, program):
    text = gpuleak.run(program, "retained").stderr
    assert f"clRetainMemObject at {at('retain')} in retained retained it" in text
    assert re.search(rf"Retained by clRetainMemObject:\n +> retained +\S*{at('retain')}\n", text)


def test_objects_without_a_size_are_not_crowded_out(gpuleak, program):
    text = gpuleak.run(program, "events_among_buffers").stderr
    assert " 9. 3 events from clEnqueueMarkerWithWaitList: unreleased" in text
    assert "... and 1 more, with 1 KiB in 1 object." in text
    assert "There are 7 more leaks." in text
    assert not re.search(r"\b0 B", text)


def test_growth_that_is_freed_at_shutdown_is_not_clean(gpuleak, program):
    run = gpuleak.run(program, "hoard", GPULEAK_MIN_LEAK="2M")
    (finding,) = run.report.findings("freed-at-shutdown")
    assert run.report["sites"][finding["site"]] == run.report.site_at(SOURCE, "hoard")
    assert (finding["count"], finding["bytes"]) == (40, 40 * 65536)
    assert headline(run).startswith("Leak: results[*] (a local of hoard) keeps")
    assert f"{at('hoard')} in hoard" in run.stderr
    assert "The peak was 2.5 MiB" in run.stderr


def test_a_leak_spread_over_many_stacks_is_one_growing_entry(gpuleak, program):
    run = gpuleak.run(program, "thin")
    assert [site["verdict"] for site in run.report.sites_at(SOURCE, "thin")] == ["growing"] * 40
    assert headline(run).startswith(f"Leak at {at('thin')} in leak_at_depth: 40 KiB in 40 buffers")
    assert " 2. " not in run.stderr


def test_a_programs_own_reallocation_is_no_late_release(gpuleak, program):
    assert gpuleak.run(program, "own_reallocation").report["findings"] == []


def test_it_says_when_the_thread_has_ended(gpuleak, program):
    text = gpuleak.run(program, "ended_thread").stderr
    assert "All of it was made by threads that have ended." in text
    assert re.search(
        r"Threads +2 KiB from opencl \(\d+\)\n +1 KiB from opencl \(\d+, ended\)", text
    )


def test_steady_memory_after_a_kill_is_not_called_a_leak(gpuleak, program):
    run = gpuleak.run(program, "killed")
    assert headline(run) == "Nothing is growing."
    assert " 1. 8 MiB in 1 buffer from clCreateBuffer: steady\n" in run.stderr
    assert at("weights") in run.stderr
    assert "Leak" not in run.stderr
    assert re.search(r"\nDriver +unknown", run.stderr)


def test_a_snapshot_says_what_changed_and_what_made_the_peak(gpuleak, program):
    process = gpuleak.start(program, "stages")
    for number, stage in enumerate(["first", "second"], 1):
        assert process.stdout.readline() == f"{stage}\n"
        process.send_signal(signal.SIGUSR1)
        wait_for(
            lambda n=number: (
                gpuleak.json_path.exists() and Report.load(gpuleak.json_path)["number"] == n
            ),
            "a snapshot",
        )
        process.stdin.write("\n")
        process.stdin.flush()
    _, first, second, last = gpuleak.finish(process).stderr.split("gpuleak: ")
    assert "Since" not in first
    assert re.search(r"Since the last report, .* ago: -7 MiB\n", second)
    assert re.search(rf"-8 MiB  -1 buffer from clCreateBuffer .* < {at('first')}", second)
    assert re.search(rf"\+1 MiB  \+1 buffer from clCreateBuffer .* < {at('second')}", second)
    assert re.search(rf"The peak was 8 MiB.*\n +8 MiB  your data: .* < {at('first')}", second)
    assert last.startswith("no leaks")


def test_host_growth_that_we_do_not_track_is_the_headline(gpuleak, program):
    run = gpuleak.run(program, "host_leak")
    assert headline(run).startswith("The host's heap is growing by ")
    assert "heaptrack" in run.stderr


def test_without_debug_info_it_gives_offsets_and_says_how_to_get_lines(gpuleak):
    run = gpuleak.run(gpuleak.compile(SOURCE, "-lOpenCL", "-pthread", "-s"), "retained")
    assert re.match(r"Leak at opencl\+0x[0-9a-f]+: 1 KiB in 1 buffer", headline(run))
    assert "build with -g" in run.stderr


def test_the_frames_of_the_cpp_bindings_fold(gpuleak):
    source = "diagnosis/wrappers.cpp"
    run = gpuleak.run(gpuleak.compile(source, "-lOpenCL"))
    assert headline(run).startswith(f"Leak at {at('plane', source)} in imaging::make_plane: 4 B")
    assert re.search(r"std::make_unique +unique_ptr.h:\d+ \(\+1 library frame\)", run.stderr)


def tiles_app(gpuleak, *library_flags):
    flags = ["-shared", "-fPIC", "-lOpenCL", *library_flags]
    library = gpuleak.compile("diagnosis/tiles.c", *flags, name="libtiles.so")
    return gpuleak.compile("diagnosis/tiles_app.c", library, "-lOpenCL")


def test_the_users_own_library_is_the_users_code(gpuleak):
    run = gpuleak.run(tiles_app(gpuleak), "leak")
    assert headline(run).startswith(f"Leak at {at('tile', 'diagnosis/tiles.c')} in tile_create:")


def test_a_library_without_lines_leaves_the_line_of_its_caller(gpuleak):
    run = gpuleak.run(tiles_app(gpuleak, "-s"), "leak")
    assert headline(run).startswith(f"Leak at {at('leak', 'diagnosis/tiles_app.c')} in main:")


@pytest.mark.parametrize("flags", [[], ["-s"]])
def test_a_release_inside_the_next_allocation_is_late(gpuleak, flags):
    app = tiles_app(gpuleak, *flags)
    run = gpuleak.run(app, "drop")
    (finding,) = run.report["findings"]
    assert (finding["type"], finding["count"], finding["bytes"]) == ("late-release", 3, 6 * MIB)
    assert "2 MiB stayed live until the next tile_create, 3 times." in headline(run)
    assert gpuleak.run(app, "filter").report["findings"] == []


def run_python(gpuleak, module, script, mode):
    probe = subprocess.run([sys.executable, "-c", f"import {module}"], check=False)
    if probe.returncode:
        pytest.skip(f"needs the Python module {module}")
    return gpuleak.run(
        sys.executable,
        source_path(script),
        mode,
        OPENCV_OPENCL_DEVICE=":CPU:",
        GPULEAK_EXIT_CODE=3,
    )


@pytest.mark.parametrize(
    ("module", "script"), [("cv2", "diagnosis/umats.py"), ("pyopencl", "diagnosis/memory_pool.py")]
)
def test_what_a_library_keeps_is_no_leak(gpuleak, module, script):
    run_python(gpuleak, module, script, "healthy")  # PoCL prints warnings when it first compiles
    run = run_python(gpuleak, module, script, "healthy")
    assert run.status == 0, run.stderr
    assert len(run.stderr.splitlines()) == 1
    assert run.report.live
    assert {site["owner"] for site in run.report.live} <= {"pool", "framework"}


def test_kept_umats_are_named(gpuleak):
    script = "diagnosis/umats.py"
    run = run_python(gpuleak, "cv2", script, "keeps")
    assert headline(run) == ("Growing: kept[*] keeps at least 2.4 MiB of 2.5 MiB in 40 UMats.")
    assert f"They were made at {at('result', script)}" in run.stderr
    site = run.report["sites"][0]
    assert (site["owner"], site["library"], site["verdict"]) == ("user", "OpenCV", "growing")


def test_a_leak_inside_a_pool_needs_no_setting(gpuleak):
    script = "diagnosis/memory_pool.py"
    run = run_python(gpuleak, "pyopencl", script, "keeps")
    assert headline(run) == "Growing: kept[*] keeps at least 3.7 MiB of 3.8 MiB in 40 buffers."
    assert f"They were made at {at('block', script)}" in run.stderr

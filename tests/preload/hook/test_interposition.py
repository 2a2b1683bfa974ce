"""However a program finds OpenCL, and whatever else is loaded, it runs as it would without us."""

import ctypes.util
import os
import subprocess

import pytest
from harness import ROOT, Report, source_path
from tiny_opencl import tiny_runtime

pytestmark = [pytest.mark.asan, pytest.mark.emulated]

GNU = "-D_GNU_SOURCE"


def plugin_on(gpuleak, runtime, name="plugin.so"):
    return gpuleak.compile("interposition/plugin.c", GNU, "-shared", "-fPIC", runtime, name=name)


def run_undisturbed(gpuleak, *command, before=(), after=(), **variables):
    others = " ".join(map(str, [*before, *after])) or None
    bare = gpuleak.run(*command, preload=False, LD_PRELOAD=others, **variables)
    preload = " ".join(map(str, [*before, gpuleak.library, *after]))
    run = gpuleak.run(*command, LD_PRELOAD=preload, **variables)
    assert (run.status, run.stdout) == (bare.status, bare.stdout), run.stderr
    return run


def test_every_route_of_dlsym(gpuleak):
    runtime = tiny_runtime(gpuleak)
    program = gpuleak.compile("interposition/lookups.c", GNU, "-ldl")
    run = run_undisturbed(gpuleak, program, runtime, plugin_on(gpuleak, runtime))
    assert run.status == 0
    expected = {
        ("lookups.c", "handle"): 20,
        ("lookups.c", "default"): 10,
        ("lookups.c", "next"): 100,
        ("plugin.c", "linked"): 1000,
        ("plugin.c", "own_scope"): 10000,
    }
    for (source, marker), size in expected.items():
        assert run.report.site_at(f"interposition/{source}", marker)["live_bytes"] == size
    assert run.report["totals"]["live_bytes"] == sum(expected.values())
    assert run.report["blind_spots"] == []


@pytest.fixture
def host(gpuleak):
    return gpuleak.compile("interposition/host.c", GNU, "-ldl")


def test_each_plugin_reaches_its_own_loader(gpuleak, host):
    plugins = [
        plugin_on(gpuleak, tiny_runtime(gpuleak, f'-DVOICE="{name}"', name=f"libOpenCL-{name}.so"))
        for name in ("system", "bundled")
    ]
    run = run_undisturbed(gpuleak, host, "plain", *plugins, *plugins)
    assert run.stdout.split() == ["system", "bundled"] * 2
    assert run.report["totals"]["live_bytes"] == 4000


@pytest.mark.no_qemu("it runs one of this machine's programs")
def test_a_program_that_only_loads_a_gpu_library_prints_nothing(gpuleak):
    run = gpuleak.run("true", LD_PRELOAD=f"{gpuleak.library} {tiny_runtime(gpuleak)}")
    assert (run.status, run.stderr, run.json_path.exists()) == (0, "", False)


def check_neighbours(gpuleak, *flags, **how):
    runtime = tiny_runtime(gpuleak, "-Wl,-soname,libOpenCL.so.1")
    source = "interposition/neighbours.cpp"
    program = gpuleak.compile(source, runtime, f"-Wl,-rpath,{runtime.parent}", "-pthread", *flags)
    run = run_undisturbed(gpuleak, program, **how)
    assert (run.status, run.stdout.count("caught")) == (3, 3)
    leak, scoped = (run.report.site_at(source, marker) for marker in ("leak", "scoped"))
    assert (leak["allocations"], leak["live_bytes"]) == (1, 500)
    assert (scoped["allocations"], scoped["live_count"]) == (3, 0)
    assert run.report["findings"] == []
    return run


@pytest.mark.no_asan("ASan needs more stack")
def test_exceptions_and_the_smallest_thread_stack(gpuleak):
    check_neighbours(gpuleak)


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("flags", [[], ["-DBY_HANDLE"]], ids=["next", "handle"])
def test_another_preload_sees_each_call_and_each_counts_once(gpuleak, place, flags):
    tracer = gpuleak.compile("interposition/tracer.c", GNU, "-shared", "-fPIC", "-ldl", *flags)
    run = check_neighbours(gpuleak, **{place: [tracer]})
    assert run.stdout.count("traced") == 8


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.no_asan("ASan refuses another malloc")
@pytest.mark.no_qemu("jemalloc is this machine's")
def test_jemalloc(gpuleak, place):
    jemalloc = ctypes.util.find_library("jemalloc")
    if not jemalloc:
        pytest.skip("needs jemalloc")
    check_neighbours(gpuleak, **{place: [jemalloc]})


@pytest.mark.parametrize("flags", [[], ["-static-libasan"]], ids=["shared", "static"])
@pytest.mark.no_asan("it would have two sanitizers")
@pytest.mark.no_qemu("it is slow to start")
def test_a_program_built_with_address_sanitizer(gpuleak, flags):
    check_neighbours(gpuleak, "-fsanitize=address", *flags, ASAN_OPTIONS="detect_leaks=0")


@pytest.mark.no_qemu("qemu has no MADV_WIPEONFORK")
def test_a_child_that_is_made_without_forks_handlers(gpuleak):
    program = gpuleak.compile("interposition/bare_fork.c", tiny_runtime(gpuleak))
    assert run_undisturbed(gpuleak, program, GPULEAK_JSON="%p.json").status == 0
    reports = [Report.load(path) for path in gpuleak.folder.glob("*.json")]
    assert sorted(report["totals"]["live_bytes"] for report in reports) == [10, 20]


def test_calls_made_under_the_loaders_lock_do_not_deadlock(gpuleak):
    libraries = [tiny_runtime(gpuleak), "-ldl", "-pthread"]
    run = gpuleak.run(gpuleak.compile("interposition/inside_loader.c", *libraries))
    assert run.status == 0
    assert (run.report["totals"]["live_bytes"], run.report["totals"]["live_count"]) == (1, 301)


@pytest.fixture(scope="module")
def failing_library(tmp_path_factory):
    patterns = ["shared/*.c", "preload/*/*.c", "preload/apis/opencl/*.c"]
    sources = [path for pattern in patterns for path in (ROOT / "src").glob(pattern)]
    sources.append(source_path("failing_allocations.c"))
    library = tmp_path_factory.mktemp("failing") / "libgpuleak.so"
    flags = [
        GNU,
        "-shared",
        "-fPIC",
        "-fvisibility=hidden",
        f"-I{ROOT / 'src'}",
        f"-I{ROOT / 'include'}",
    ]
    flags += ["-Wl,--wrap=arena_alloc,--wrap=ledger_reserve", "-ldl", "-pthread"]
    subprocess.run(["cc", *sources, *flags, "-o", library], check=True)
    return library


@pytest.mark.parametrize("for_good", [None, 1], ids=["once", "for-good"])
@pytest.mark.slow
def test_each_allocation_of_the_recorders_fails_in_turn(gpuleak, failing_library, for_good):
    program = gpuleak.compile("interposition/busy.c", GNU, tiny_runtime(gpuleak), "-ldl")
    for request in range(1, 1000):
        run = gpuleak.run(
            program,
            LD_PRELOAD=failing_library,
            PATH=f"{gpuleak.command.parent}{os.pathsep}{os.environ['PATH']}",
            GPULEAK_LEDGER_DIR="ledgers",
            FAIL_REQUEST=request,
            FAIL_FOR_GOOD=for_good,
        )
        assert (run.status, run.stdout) == (7, "done\n"), f"request {request}: {run.stderr}"
        if run.json_path.exists():
            totals = run.report["totals"]
            is_admitted = totals["dropped"] or run.report["blind_spots"]
            assert is_admitted or totals["live_bytes"] == 1200, f"request {request}"
        else:
            assert "bare list" in run.stderr, f"request {request}"
            assert "1200 bytes" in run.stderr or "could not be recorded" in run.stderr
        if "[failed]" not in run.stderr:
            break
    assert 50 < request < 999

"""What ends a CUDA handle besides its own release, and the calls that fail."""

import pytest
from harness import Report
from scenarios import MIB, Program, leaks

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.tsan, pytest.mark.old_glibc]

WITHOUT_CONTEXT = {
    "ordered": ("cuMemAllocAsync", "device", 1, 2000),
    "physical": ("cuMemCreate", "virtual", 1, 2 * MIB),
    "library": ("cuLibraryLoadData", "library", 1, 0),
}


def test_a_destroyed_context_ends_only_what_it_owned(cuda):
    program = Program(cuda, "lifetimes")
    report = program.check(
        "destroyed_context", of_the_primary=("cuMemAlloc", "device", 1, 3000), **WITHOUT_CONTEXT
    )
    assert report.site_at(program.source, "owned")["reclaimed"] == {"bytes": 1000, "count": 1}


def test_a_reset_ends_only_what_the_primary_context_owned(cuda):
    Program(cuda, "lifetimes").check(
        "reset",
        other_context=("cuCtxCreate", "context", 1, 0),
        of_the_other=("cuMemAlloc", "device", 1, 3000),
        after_reset=("cuMemAlloc", "device", 1, 4000),
        **WITHOUT_CONTEXT,
    )


def test_only_the_last_release_of_a_primary_context_ends_its_memory(cuda):
    Program(cuda, "lifetimes").check(
        "primary_holders", still_held=("cuMemAlloc", "device", 1, 5000)
    )


def test_a_block_outlives_its_pool_and_its_stream(cuda):
    program = Program(cuda, "lifetimes")
    report = program.run("destroyed_pool").report
    assert report.site_at(program.source, "outlives_pool")["live_bytes"] == 6000
    assert report["totals"]["live_bytes"] == 6000
    program.check_fixed("destroyed_pool")


def test_totals_per_device(cuda):
    program = Program(cuda, "lifetimes")
    report = program.run("two_devices").report
    devices = report["devices"]
    assert {each["ordinal"]: each["live_bytes"] for each in devices} == {0: 100, 1: 2 * MIB + 200}
    for marker, ordinal in [("on_first", 0), ("on_second", 1), ("placed_on_second", 1)]:
        assert devices[report.site_at(program.source, marker)["device"]]["ordinal"] == ordinal


def test_totals_per_thread_and_threads_that_have_ended(cuda):
    program = Program(cuda, "lifetimes")
    report = program.check(
        "threads",
        by_main=("cuMemAlloc", "device", 1, 50),
        by_worker=("cuMemAlloc", "device", 4, 2800),
    )
    threads = sorted((thread["live_bytes"], thread["ended"]) for thread in report["threads"])
    assert threads == [(50, False)] + [(700, True)] * 4
    assert report.site_at(program.source, "by_worker")["of_ended_threads"]["count"] == 4
    assert report.site_at(program.source, "busy")["allocations"] == 8000
    assert report.findings("failed-release") == []


def test_a_forked_child_does_not_touch_its_parents_records(cuda):
    Program(cuda, "lifetimes").check("forked_child", before_fork=("cuMemAlloc", "device", 1, 800))


@pytest.mark.parametrize("scenario", ["released_at_exit", "contexts_ended_at_exit"])
def test_releases_after_the_driver_has_shut_down_are_no_leak_and_no_finding(cuda, scenario):
    Program(cuda, "lifetimes").check_fixed(scenario)


# Each row: the scenario, which also marks the call that fails; that call, its fault, its error and
# how often it fails; where the handle was made; and what stays live there.
FAILED_RELEASES = [
    ("second_free", ("cuMemFree", "second-release", 1, 1), "freed_twice", None),
    ("second_free_without_context", ("cuMemFree", "second-release", 1, 1), "freed_elsewhere", None),
    ("never_allocated", ("cuMemFree", "unknown-handle", 1, 3), None, None),
    (
        "wrong_function",
        ("cuMemFree", "wrong-function", 1, 1),
        "pinned",
        ("cuMemAllocHost", "pinned", 1, 200),
    ),
    (
        "host_free_of_device_memory",
        ("cuMemFreeHost", "wrong-function", 1, 1),
        "on_device",
        ("cuMemAlloc", "device", 1, 300),
    ),
    (
        "free_of_registered_memory",
        ("cuMemFreeHost", "wrong-function", 1, 1),
        "registered",
        ("cuMemHostRegister", "registered", 1, 4096),
    ),
    (
        "no_context",
        ("cuMemFreeAsync", "no-context", 201, 1),
        "handed_over",
        ("cuMemAlloc", "device", 1, 400),
    ),
    (
        "rejected",
        ("cuMemAddressFree", "rejected", 1, 1),
        "range",
        ("cuMemAddressReserve", "address-range", 1, 0),
    ),
]


@pytest.mark.parametrize(
    ("scenario", "failure", "origin", "live"), FAILED_RELEASES, ids=[r[0] for r in FAILED_RELEASES]
)
def test_a_failed_release(cuda, scenario, failure, origin, live):
    program = Program(cuda, "failures")
    report = program.check(scenario, **({origin: live} if live else {}))
    [finding] = report["findings"]
    assert finding["type"] == "failed-release"
    assert (finding["api"], finding["fault"], finding["error"], finding["count"]) == failure
    assert finding["error_name"].startswith("CUDA_ERROR_INVALID_")
    assert program.marker(finding) == scenario
    made_at = program.marker(report["sites"][finding["site"]]) if "site" in finding else None
    assert made_at == origin


def test_running_out_of_memory_is_reported_at_once_and_only_once(cuda):
    program, folder = Program(cuda, "failures"), cuda.gpuleak.folder
    program.run("out_of_memory", GPULEAK_JSON=folder / "numbered-%n.json")
    at_once, at_exit = map(Report.load, sorted(folder.glob("numbered-*.json")))
    assert (at_once["reason"], at_exit["reason"]) == ("allocation-failure", "exit")
    assert leaks(at_once, program.source) == {"holder": ("cuMemAlloc", "device", 1, 8 * MIB)}
    [finding] = at_exit.findings("allocation-failure")
    assert (finding["api"], finding["bytes"], finding["count"]) == ("cuMemAlloc", MIB * MIB, 50)
    assert program.marker(finding) == "too_much"

"""A program that is watched for weeks gets a short log, and a bounded number of files."""

import pytest
from harness import Report, line_of, wait_for
from puppet import await_report, on_opencl, reach_pause

pytestmark = [pytest.mark.quick, pytest.mark.asan]


@pytest.mark.parametrize("quiet", [None, 1])
def test_the_log_gets_a_line_when_a_leak_appears_and_when_it_doubles(gpuleak, quiet):
    program = gpuleak.compile("service.c", "-lOpenCL")
    process = gpuleak.start(program, GPULEAK_INTERVAL="50ms", GPULEAK_QUIET=quiet)
    live = 0
    for count in 0, 40, 10, 20, 20:
        print(count, file=process.stdin, flush=True)
        live += count << 20
        assert process.stdout.readline() == "served\n"
        seen = await_report(gpuleak.json_path, lambda r, n=live: r["totals"]["live_bytes"] == n)
        await_report(gpuleak.json_path, lambda r, n=seen["number"]: r["number"] > n + 1)
    log = gpuleak.finish(process).stderr.partition(f"gpuleak: service (pid {process.pid}) exited")[
        0
    ]
    lines = log.splitlines()
    assert all(line.startswith(f"gpuleak: service (pid {process.pid}) after ") for line in lines)
    leaks = [line for line in lines if ": Leak" in line]
    assert all(f"service.c:{line_of('service.c', 'leak')}" in line for line in lines)
    sizes = [int(line.split(" MiB in ")[0].split()[-1]) for line in leaks]
    # A report may fall in the middle of a batch.
    assert len(sizes) >= 2 and sizes[0] <= 40 and 2 * sizes[-1] > 90, log
    assert all(later >= 2 * earlier for earlier, later in zip(sizes, sizes[1:]))


def test_an_interval_alone_shows_whole_reports(gpuleak):
    words = on_opencl(gpuleak), "leak=1000", "pause"
    process = reach_pause(gpuleak.start(*words, GPULEAK_INTERVAL="20ms", GPULEAK_JSON=None))
    assert process.stderr.readline().startswith("gpuleak: snapshot of puppet")


def test_numbered_reports_are_rotated(gpuleak):
    def numbers():
        return sorted(int(path.stem) for path in gpuleak.folder.glob("*.json"))

    puppet = on_opencl(gpuleak)
    variables = {"GPULEAK_JSON": "%n.json", "GPULEAK_KEEP": 3}
    process = reach_pause(
        gpuleak.start(puppet, "leak=1000", "pause", GPULEAK_INTERVAL="20ms", **variables)
    )
    wait_for(lambda: max(numbers(), default=0) >= 10, "ten reports")
    gpuleak.finish(process)
    last = numbers()[-1]
    assert numbers() == [1, last - 2, last - 1, last]
    assert Report.load(gpuleak.folder / f"{last}.json")["reason"] == "exit"

    # The next run clears those, and no file of the user's. Without an interval it keeps all.
    (gpuleak.folder / "2024.json").write_text('{"mine": true}')
    gpuleak.run(puppet, "leak=1000", "snapshots=5", **variables)
    assert numbers() == [1, 2, 3, 4, 5, 6, 2024]

"""Checks of the examples and of verdicts that serve both the stand-in driver and a real GPU."""

import signal
import sys
from pathlib import Path

from harness import ROOT, Report, wait_for

EXAMPLES = ROOT / "examples"
MIB = 1 << 20
FRAME_BYTES = 1920 * 1080 * 4


def sites_through(report, example, code):
    """The program's sites that pass through the one line of an example that holds `code`."""
    lines = (EXAMPLES / example).read_text().splitlines()
    (line,) = [number for number, text in enumerate(lines, 1) if code in text]
    return [
        site
        for site in report["sites"]
        if not site["made_by_runtime"]
        and not site["released"]
        and any((Path(f["file"]).name, f["line"]) == (example, line) for f in site["frames"])
    ]


def growing(report):
    return [site for site in report["sites"] if site["verdict"] == "growing"]


def snapshot(gpuleak, process):
    gpuleak.json_path.unlink(missing_ok=True)
    process.send_signal(signal.SIGUSR1)
    wait_for(gpuleak.json_path.exists, "a snapshot")
    return Report.load(gpuleak.json_path)


def check_killed_camera(gpuleak, cuda):
    process = gpuleak.start(cuda.compile(EXAMPLES / "camera_loop.c", link="static"), "leak")
    assert process.stdout.readline() == "frame 60\n"
    process.kill()
    run = gpuleak.finish(process)

    assert run.report["reason"] == "abrupt"
    (site,) = sites_through(run.report, "camera_loop.c", "cudaHostAlloc(")
    assert growing(run.report) == [site]
    assert site["live_count"] >= 60
    assert site["live_bytes"] == site["live_count"] * FRAME_BYTES
    assert 0 < site["bytes_per_second"] <= 60 * FRAME_BYTES
    assert "camera_loop.c:" in run.stderr


def check_camera_that_frees(gpuleak, cuda):
    program = cuda.compile(EXAMPLES / "camera_loop.c", link="static")
    report = gpuleak.run(program, "free", 120).report
    (site,) = sites_through(report, "camera_loop.c", "cudaHostAlloc(")
    assert (site["verdict"], site["live_count"]) == ("steady", 0)
    assert [report["sites"][finding["site"]] for finding in report.findings("churn")] == [site]

    assert gpuleak.run(program, "reuse", 20).report["findings"] == []


def serve(process, engine):
    process.stdin.write(f"{engine}\n")
    process.stdin.flush()
    assert process.stdout.readline() == f"{engine}: done\n"


def by_engine(report, figure):
    """A figure of the sites, in MiB, summed for each engine."""
    return [
        sum(map(figure, sites_through(report, "engines.c", f"prepare(&{engine}"))) // MIB
        for engine in ("detector", "segmenter", "classifier")
    ]


def check_engines(gpuleak, cuda, on_demand):
    program = cuda.compile(EXAMPLES / "engines.c", link="static")
    process = gpuleak.start(program, *["--on-demand"] * on_demand)
    serve(process, "detector")
    serve(process, "segmenter")
    snapshot(gpuleak, process)
    serve(process, "classifier")
    switched = snapshot(gpuleak, process)
    report = gpuleak.finish(process).report

    freed_by_the_switch = 384 if on_demand else 0
    assert by_engine(switched, lambda s: s["bytes_change"]) == [0, -freed_by_the_switch, 152]
    at_peak = [48, 480, 0] if on_demand else [304, 480, 152]
    assert by_engine(report, lambda s: s["at_peak"]["bytes"]) == at_peak
    assert report["totals"]["peak_bytes"] == sum(at_peak) * MIB
    assert report["totals"]["live_bytes"] == 0
    assert growing(switched) == growing(report) == report["findings"] == []


def check_umat_loop(gpuleak, **variables):
    run = gpuleak.run(sys.executable, EXAMPLES / "umat_loop.py", **variables)
    assert run.status == 0, run.stderr
    sites = sites_through(run.report, "umat_loop.py", "cv2.UMat(SIDE")
    (finding,) = run.report.findings("late-release")
    site = run.report["sites"][finding["site"]]
    assert site in sites
    assert site["allocations"] == 8
    assert growing(run.report) == []


CUDA_ENDINGS = {"exit": "growing", "reset": "growing", "work": "steady"}


def check_tight_cuda_loop(gpuleak, cuda, ending):
    run = gpuleak.run(cuda.compile("cuda_growth.c", link="static"), ending)
    assert run.status == 0, run.stderr
    site = run.report.site_at("cuda_growth.c", "block")
    assert site["verdict"] == CUDA_ENDINGS[ending], site["evidence"]

"""The holders of CUDA C++, optimised and with the static runtime, on an NVIDIA GPU."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import TIMEOUT, Report

HOLDERS = {
    "leak_sessions": "server.sessions_[*]",
    "leak_sessions_overlap": "server.sessions_[*]",
    "leak_sessions_timeout": "server.sessions_[*]",
    "leak_queue": "this->queue_[*].data_",
    "leak_queue_drained": "this->queue_[*].data_",
    "leak_thrust_history": "solver.history_[*]",
    "leak_fft_plans": "spectrum.plans_[*]...",
    "leak_graph_cache": "runner.graphs_[*].activations.data_",
    "leak_pinned_results": "this->results_[*].data_",
    "leak_managed_tracks": "tracks[*]",
    "leak_outputs": "outputs[*]",
    "leak_overwritten": "scaler.output_",
    "leak_cycle": "Frame",
    "leak_mapped_frame": None,
    "leak_exception": None,
    "leak_base_destructor": None,
    "leak_cub_cache": None,
    "leak_thread_handle": None,
    "leak_async_workers": None,
}
STILL_HELD = ["fine_singleton", "fine_sessions_exit"]


def holder_of_largest_leak(report):
    sites = [site for site in report["sites"] if site["conclusion"] in ("leak", "growing")]
    sites = sites or [site for site in report.live if site["owner"] == "user"]
    holders = max(sites, key=lambda site: site["allocated_bytes"]).get("kept_by", [])
    if not holders:
        return None
    path = holders[0]["path"]
    return re.sub(r"\.(state|scratch)\.data_$", "", path)


def test_each_pile_gets_its_holder_and_what_is_lost_gets_none(gpuleak):
    libraries = [f"-l{name}" for name in ("cublas", "cufft", "cusparse", "curand", "cudnn")]
    program = gpuleak.compile("applications.cu", "-std=c++17", "-O2", "-arch=native", *libraries)

    def run(case):
        path = gpuleak.folder / f"{case}.json"
        environment = gpuleak.environment(
            GPULEAK_JSON=path, GPULEAK_OUTPUT=path.with_suffix(".txt")
        )
        subprocess.run([program, case], env=environment, check=True, timeout=TIMEOUT)
        return case, Report.load(path)

    with ThreadPoolExecutor(8) as threads:
        reports = dict(threads.map(run, [*HOLDERS, *STILL_HELD]))
    assert {case: holder_of_largest_leak(reports[case]) for case in HOLDERS} == HOLDERS
    for case in STILL_HELD:
        own = [site for site in reports[case].live if site["owner"] == "user"]
        assert {site["conclusion"] for site in own} == {"still-held"}, case

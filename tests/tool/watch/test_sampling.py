"""What the reporter samples: CPU time, the host's memory, and the driver's figure."""

import os
import signal

import pytest
from harness import wait_for
from puppet import (
    await_report,
    go_on,
    in_container,
    init_of,
    json_from_command,
    live_at,
    on_cuda,
    on_opencl,
    reach_pause,
    snapshot,
)
from standin import StandIn

MIB = 1 << 20


class Nvml:
    """The stand-in for NVML."""

    def __init__(self, gpuleak, *flags):
        library = gpuleak.compile(
            "standin_nvml.c", "-shared", "-fPIC", *flags, name="libnvidia-ml.so.1"
        )
        self.processes = gpuleak.folder / "processes"
        self.started = gpuleak.folder / "started"
        self.variables = {
            "LD_LIBRARY_PATH": library.parent,
            "STANDIN_NVML_PROCESSES": self.processes,
            "STANDIN_NVML_STARTED": self.started,
        }

    def list(self, *processes):
        draft = self.processes.with_suffix(".new")
        draft.write_text("".join(f"{pid} {size}\n" for pid, size in processes))
        draft.rename(self.processes)


def driver_figures(report):
    return [sample["bytes"]["driver"] for sample in report["footprint"]["samples"]]


def once_sampled(gpuleak, pid, accept):
    """A report of a running process, as soon as its samples give what `accept` wants."""

    def accepted():
        report = json_from_command(gpuleak, "snapshot", pid)
        return report if accept(report) else None

    return wait_for(accepted, "a sample")


def has_free_bytes(report):
    return report["devices"][0]["free_bytes"] is not None


def test_short_run_has_evidence_of_its_work(gpuleak):
    report = gpuleak.run(on_cuda(gpuleak), "leak=1000", "work=300").report
    samples = report["footprint"]["samples"]
    times = [sample["time"] for sample in samples]
    cpu = [sample["cpu_seconds"] for sample in samples]
    assert len(samples) >= 5
    assert (times, cpu) == (sorted(times), sorted(cpu))
    assert times[-1] == report["time"]
    assert cpu[-1] >= 0.3
    assert samples[-1]["bytes"]["tracked"] == 1000


def test_hosts_memory_without_the_ledger(gpuleak):
    words = ["leak=8", "pause", "heap=64", "many=200000", "pause"]
    process = reach_pause(gpuleak.start(on_cuda(gpuleak), *words))
    before = snapshot(gpuleak, process)["footprint"]["samples"][-1]["bytes"]
    go_on(process)
    footprint = snapshot(gpuleak, process)["footprint"]
    after = footprint["samples"][-1]["bytes"]
    assert after["resident"] - before["resident"] >= after["heap"] - before["heap"] >= 64 * MIB
    assert after["shared"] + after["libraries"] - before["libraries"] < 2 * MIB
    assert footprint["host_total_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize("flags", [[], ["-DOLD_DRIVER"]], ids=["v3", "v1"])
def test_drivers_figure_is_that_of_this_process(gpuleak, flags):
    nvml = Nvml(gpuleak, *flags)
    process = reach_pause(gpuleak.start(on_cuda(gpuleak), "leak=1000", "pause", **nvml.variables))
    nvml.list((1, 900 * MIB), (process.pid, 300 * MIB), (2, 800 * MIB))
    once_sampled(gpuleak, process.pid, lambda report: 300 * MIB in driver_figures(report))
    process.kill()
    report = gpuleak.finish(process).report
    assert set(driver_figures(report)) == {None, 300 * MIB}
    assert report["devices"][0]["free_bytes"] == 5 << 30


@pytest.mark.parametrize("size", [0, 2**64 - 1])
def test_figure_that_the_driver_does_not_know_is_unknown(gpuleak, size):
    nvml = Nvml(gpuleak)
    process = reach_pause(gpuleak.start(on_cuda(gpuleak), "leak=1000", "pause", **nvml.variables))
    nvml.list((process.pid, size))
    once_sampled(gpuleak, process.pid, has_free_bytes)
    assert set(driver_figures(gpuleak.finish(process).report)) == {None}


def test_a_context_that_made_the_last_reading_is_named_in_the_peak(gpuleak):
    program = StandIn(gpuleak).compile("brief_context.c", link="driver")
    run = gpuleak.finish(gpuleak.start(program, **Nvml(gpuleak).variables))
    largest = run.report["peak"]["parts"][0]
    assert (largest["category"], largest["bytes"]) == ("context", 500 * MIB)


def test_the_peak_is_the_drivers_highest_figure_and_not_its_last(gpuleak):
    nvml = Nvml(gpuleak)
    words = f"leak={64 * MIB}", "pause", "release", "pause"
    process = reach_pause(gpuleak.start(on_cuda(gpuleak), *words, **nvml.variables))
    nvml.list((process.pid, 300 * MIB))
    once_sampled(gpuleak, process.pid, lambda report: 300 * MIB in driver_figures(report))
    nvml.list((process.pid, 236 * MIB))
    go_on(process)
    once_sampled(gpuleak, process.pid, lambda report: 236 * MIB in driver_figures(report))
    peak = gpuleak.finish(process).report["peak"]
    assert (peak["total_bytes"], peak["drivers"], peak["estimate"]) == (300 * MIB, True, False)
    parts = [(part["category"], part["bytes"] // MIB) for part in peak["parts"]]
    assert parts == [("data", 64), ("unexplained", 236)]


def test_container_whose_driver_gives_the_hosts_pids(gpuleak):
    nvml = Nvml(gpuleak)
    nvml.list((7001, 300 * MIB), (7002, 900 * MIB))
    command = in_container(on_cuda(gpuleak), "leak=1000", "pause")
    init = init_of(reach_pause(gpuleak.start(*command, **nvml.variables)))
    once_sampled(gpuleak, init, has_free_bytes)
    os.kill(init, signal.SIGUSR1)
    assert set(driver_figures(await_report(gpuleak.json_path))) == {None}

    nvml.list((7001, 300 * MIB))
    once_sampled(gpuleak, init, lambda report: 300 * MIB in driver_figures(report))
    nvml.list((7003, 900 * MIB), (7001, 400 * MIB))
    report = once_sampled(gpuleak, init, lambda report: 400 * MIB in driver_figures(report))
    assert 900 * MIB not in driver_figures(report)


@pytest.mark.parametrize("fault", ["init-fails", "init-hangs", "query-hangs"])
def test_sick_nvml_holds_up_no_report(gpuleak, fault):
    nvml = Nvml(gpuleak)
    command = [on_cuda(gpuleak), "leak=1000", "pause"]
    process = reach_pause(gpuleak.start(*command, STANDIN_NVML_FAULT=fault, **nvml.variables))
    wait_for(nvml.started.exists, "NVML's start")
    assert snapshot(gpuleak, process)["reason"] == "snapshot"
    report = gpuleak.finish(process).report
    assert (report["reason"], live_at(report, "leak")) == ("exit", (1, 1000))
    assert set(driver_figures(report)) == {None}


def test_nvml_is_not_loaded_for_other_vendors(gpuleak):
    nvml = Nvml(gpuleak)
    report = gpuleak.run(on_opencl(gpuleak), "leak=1000", "work=100", **nvml.variables).report
    if "NVIDIA" in report["devices"][0]["name"]:
        pytest.skip("the first OpenCL device is NVIDIA's")
    assert not nvml.started.exists()


def test_rounding_up_to_the_drivers_pages(gpuleak):
    report = gpuleak.run(on_cuda(gpuleak), f"leak={3 * MIB}", f"leak={2 * MIB}").report
    assert report["footprint"]["rounding_bytes"] == MIB

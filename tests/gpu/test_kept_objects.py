"""The holder of a library's objects, where the search has no knowledge of that library."""

import sys

import pytest
from harness import source_path
from pool_checks import BARE_ADVICE, TIMERS, check_bare_advice, check_timers

PACKAGES = {
    "ctypes": "ctypes",
    "runtime_bindings": "cuda.bindings",
    "driver_bindings": "cuda.bindings",
    "core": "cuda.core",
    "pycuda": "pycuda",
    "pycuda_pinned": "pycuda",
    "rmm": "rmm",
}


@pytest.mark.parametrize("way", PACKAGES)
def test_the_holder_is_named(gpuleak, way):
    pytest.importorskip(PACKAGES[way])
    run = gpuleak.run(sys.executable, source_path("kept_objects.py"), way)
    site = max(run.report["sites"], key=lambda site: site["allocations"])
    assert [each["path"] for each in site["kept_by"]] == ["app.results[*]"]


# The runtime inside cuda.bindings has no symbols, so its calls are known by the driver's names.
@pytest.mark.parametrize("fate", BARE_ADVICE)
@pytest.mark.parametrize(
    ("way", "call"), [("driver", "cuMemFree"), ("runtime", "cuMemFree"), ("cupy", "cudaFree")]
)
def test_a_bare_address_is_for_the_user_to_free(gpuleak, way, call, fate):
    pytest.importorskip("cupy" if way == "cupy" else "cuda.bindings")
    run = gpuleak.run(sys.executable, source_path("libraries/bare_handles.py"), way, fate)
    check_bare_advice(run, fate, call)


@pytest.mark.parametrize("kept", TIMERS)
def test_the_holder_of_events_is_named(gpuleak, kept):
    pytest.importorskip("torch")
    check_timers(gpuleak, kept)

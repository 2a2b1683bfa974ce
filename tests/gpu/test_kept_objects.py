"""The holder of a library's objects, where the search has no knowledge of that library."""

import sys

import pytest
from harness import source_path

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

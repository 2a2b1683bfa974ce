"""The lines that a leak is given, and advice that fits them."""

import re
import shutil
import sys

import pytest
from harness import line_of

FILLS = """import pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
class Log:
    def __init__(self):
        self.rows = []
    def add(self, row):
        self.rows.append(row)
def make():
    buffer = cl.Buffer(queue.context, 0, 4096)
    cl.enqueue_copy(queue, bytearray(1), buffer)
    return buffer
log, by_key, groups, near, twice = Log(), {}, {}, [], []
def elsewhere(item):
    twice.append(item)
    near.append(None)
def other(item):
    twice.append(item)
for step in range(16):
    log.add(make())
    by_key[step] = make()
    groups.setdefault(0, []).append(make())
    elsewhere(make())
    item = make()
    # near.append(item)
    print("near.append(item)", by_key[step] == item)
    near.append(item)
rows = []
rows += [0]
"""


@pytest.mark.parametrize(
    "saved", [str.encode, lambda s: s.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_the_line_that_fills_the_holder_is_quoted(gpuleak, saved):
    pytest.importorskip("pyopencl")
    (gpuleak.folder / "fills.py").write_bytes(saved(FILLS))
    run = gpuleak.run(sys.executable, "fills.py", GPULEAK_MIN_LEAK="16K")
    filled = {
        site["kept_by"][0]["name"]: site.get("filled_at", {}).get("line")
        for site in run.report["sites"]
        if site["kept_by"]
    }
    assert filled == {"log": 7, "by_key": 20, "groups": 21, "near": 26, "twice": None}
    stored = gpuleak.cli("report", "-v", gpuleak.json_path).stdout
    assert "It is filled at fills.py:7: `self.rows.append(row)`." in stored


NAMESAKES = (
    FILLS.partition("log, by_key")[0]
    + """times, frames, history, table = Log(), Log(), {"loss": [], "loss_map": []}, {}
for step in range(16):
    frame = make()
    image = make()
    tile = make()
    times.rows.append(step)
    frames.rows.append(frame)
    history["loss"].append(step)
    history['loss_map'].append(image)
    table.setdefault("sizes", []).append(step)
    table.setdefault("tiles", []).append(tile)
"""
)


def test_a_line_that_fills_a_namesake_is_passed_over(gpuleak):
    pytest.importorskip("pyopencl")
    (gpuleak.folder / "fills.py").write_text(NAMESAKES)
    run = gpuleak.run(sys.executable, "fills.py", GPULEAK_MIN_LEAK="16K")
    filled = {
        site["kept_by"][0]["path"]: site["filled_at"]["line"]
        for site in run.report["sites"]
        if site["kept_by"]
    }
    assert filled == {"frames.rows[*]": 18, "history['loss_map'][*]": 20, "table['tiles'][*]": 22}


def test_a_constructor_is_passed_over_only_if_its_destructor_releases(gpuleak):
    program = gpuleak.compile("owners.cpp", "-lOpenCL")
    program.touch()  # a source that is newer than its program is not read
    report = gpuleak.run(program).report
    owned, careless = (report.site_at("owners.cpp", name) for name in ("session", "careless"))
    assert owned["frames"][owned["user_frame"]]["line"] == line_of("owners.cpp", "session")
    assert owned["advice"].startswith("~Buffer() releases the buffer, but has not run")
    assert careless["frames"][careless["user_frame"]]["line"] == line_of("owners.cpp", "careless")
    assert careless["advice"] == "Release the buffer with clReleaseMemObject."


@pytest.mark.parametrize("flag", ["-g", "-s"])
def test_a_leak_inside_a_library_names_it(gpuleak, flag):
    built = gpuleak.compile("codec.c", "-DLIBRARY", "-shared", "-fPIC", "-s", name="libcodec.so")
    folder = gpuleak.folder / "site-packages"
    folder.mkdir()
    shutil.copy(built, folder)
    program = gpuleak.compile("codec.c", flag, f"-L{built.parent}", "-lcodec", "-lOpenCL")
    first = gpuleak.run(program, LD_LIBRARY_PATH=folder).report["diagnosis"][0]
    place = f"at codec.c:{line_of('codec.c', 'decode')} in main"
    assert first.startswith(f"Leak {place if flag == '-g' else 'inside libcodec.so'}: ")
    assert "--debuginfod; if it is yours, --mine 'libcodec.so'" in first
    assert "clReleaseMemObject" not in first


TWO_CALLERS = """#include "opencl_setup.h"
static struct opencl cl;
static __attribute__((noinline)) void step(void) {
    char byte = 0;
    cl_mem buffer = clCreateBuffer(cl.context, 0, 1 << 20, NULL, NULL);
    CL_OK(clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, 1, &byte, 0, NULL, NULL));
}
int main(void) {
    cl = opencl_open();
    for (int i = 0; i < 20; i++) {
        step();
        step();
        step();
    }
}
"""


def test_leaks_that_share_a_line_are_told_apart_by_their_callers(gpuleak):
    source = gpuleak.folder / "steps.c"
    source.write_text(TWO_CALLERS)
    said = gpuleak.run(gpuleak.compile(source, "-lOpenCL")).report["diagnosis"][:3]
    assert all(each.startswith("Leak at steps.c:5 in step: 20 MiB in 20 buffers") for each in said)
    callers = [re.findall(r"These are from the call at steps\.c:(\d+)\.", each) for each in said]
    assert sorted(callers) == [["11"], ["12"], ["13"]]

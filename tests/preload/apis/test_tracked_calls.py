"""Every creating or releasing call in the vendors' headers is wrapped, or listed with a reason."""

import fnmatch
import functools
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT
from standin import toolkit

pytestmark = pytest.mark.quick

PAGE = ROOT / "docs" / "tracked.md"
CUDA_HEADERS = ["cuda.h", "cudaEGL.h", "cudaGL.h", "cudaVDPAU.h"]

# The verbs with which the two APIs make a thing, add a reference to it, or end it.
LIFE_VERB = re.compile(
    "(Create|Destroy|Alloc|Free|Retain|Release|Load|Unload|Register|Unregister|Import|Open|Close"
    "|Map|Unmap|Reserve|Clone|Instantiate|Attach|Detach|Connect|Disconnect|Acquire|Reset|Remap"
    "|EndCapture|LinkProgram|GetMapped|GraphAddNode|Generate|Export)(?![a-z])"
)
DECLARATION = re.compile(r"(?:CUDAAPI|CL_API_CALL)\s+((?:cu|cl)[A-Z]\w*)\s*\(([^;{]*)[;{]")


def life_calls(headers):
    """The symbols that have such a verb, or that can return an OpenCL event."""
    found = set()
    for header in headers:
        text = re.sub(r"/\*.*?\*/", "", header.read_text(errors="replace"), flags=re.DOTALL)
        renamed = dict(re.findall(r"#define\s+(cu\w+)\s+(?:__CUDA_API_PT..\()?(cu\w+)", text))
        for name, parameters in DECLARATION.findall(text):
            if LIFE_VERB.search(name) or re.search(r",\s*cl_event\s*\*", parameters):
                found |= {name, renamed.get(name, name)}
    return found


def wrapped():
    paths = [*ROOT.glob("src/preload/apis/*/calls.h"), ROOT / "src/preload/apis/cuda/use_calls.h"]
    tables = "".join(path.read_text() for path in paths)
    return set(re.findall(r"^[A-Z_]+\(.*?\b((?:cu|cl)[A-Z]\w*)", tables, flags=re.MULTILINE))


@functools.lru_cache
def excuses():
    """The names and patterns of the page's "Not tracked" table that come with a reason."""
    section = PAGE.read_text().split("## Not tracked")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| \w.* \|$", section, flags=re.MULTILINE)
    return [name for row in rows for name in re.findall(r"`(.*?)`", row)]


def is_excused(symbol):
    return any(fnmatch.fnmatchcase(symbol, pattern) for pattern in excuses())


def unaccounted(calls):
    left = {call.replace("_ptsz", "") for call in calls} - wrapped()
    return sorted(call for call in left if not is_excused(call))


def test_the_cuda_headers_are_covered():
    calls = life_calls(toolkit() / "include" / name for name in CUDA_HEADERS)
    assert {"cuMemAlloc_v2", "cuStreamEndCapture", "cuGraphicsEGLRegisterImage"} <= calls
    assert unaccounted(calls) == []


def test_the_opencl_headers_are_covered():
    headers = sorted(Path("/usr/include/CL").glob("*.h")) or pytest.skip("needs OpenCL's headers")
    calls = life_calls(headers)
    assert {"clCreateBuffer", "clEnqueueNDRangeKernel", "clMemFreeINTEL"} <= calls
    assert unaccounted(calls) == []


def test_nothing_is_both_wrapped_and_listed_as_not_tracked():
    assert [call for call in wrapped() if is_excused(call)] == []


def test_the_page_is_what_the_tables_give():
    script = ROOT / "scripts" / "tracked-page"
    fresh = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert PAGE.read_text() == fresh.stdout, "run scripts/tracked-page --write"

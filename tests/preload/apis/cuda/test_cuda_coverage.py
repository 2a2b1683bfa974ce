"""Each call of the newest cuda.h that takes a device pointer is wrapped, or excused here."""

import re
import subprocess

import pytest
from harness import ROOT
from interpreters import CACHE, first_of

pytestmark = pytest.mark.quick

EXCUSED = {
    "only gives or describes an address": """
        cuGraphicsResourceGetMappedPointer_v2 cuLibraryGetGlobal cuLibraryGetManaged cuMemGetAccess
        cuMemGetAddressRange_v2 cuMemGetLocationInfo cuMemHostGetDevicePointer_v2
        cuMemRangeGetAttribute cuMemRangeGetAttributes cuModuleGetGlobal_v2 cuPointerGetAttribute
        cuPointerGetAttributes cuTexRefGetAddress_v2 cuGraphBatchMemOpNodeGetParams
        cuGraphMemAllocNodeGetParams cuGraphMemFreeNodeGetParams cuGraphMemcpyNodeGetParams
        cuGraphMemsetNodeGetParams cuGraphNodeGetParams cuSurfObjectGetResourceDesc
        cuTexObjectGetResourceDesc""",
    "places memory or sets its rights, and reads none of it": """
        cuMemAdvise cuMemAdvise_v2 cuMemDiscardAndPrefetchBatchAsync cuMemDiscardBatchAsync
        cuMemPrefetchAsync cuMemPrefetchAsync_v2 cuMemPrefetchBatchAsync cuMemSetAccess
        cuPointerSetAttribute cuStreamAttachMemAsync""",
    "saves or restores the whole process": """
        cuCheckpointProcessCheckpoint cuCheckpointProcessRestore""",
    "changes a plain graph, which is read when it is instantiated": """
        cuGraphAddBatchMemOpNode cuGraphAddMemFreeNode cuGraphAddMemcpyNode cuGraphAddMemsetNode
        cuGraphBatchMemOpNodeSetParams cuGraphMemcpyNodeSetParams cuGraphMemsetNodeSetParams
        cuGraphNodeSetParams cuGraphNodeSetParams_v2""",
}


def declarations():
    missing = "needs the newest Toolkit's headers: run scripts/install-cuda-headers"
    headers = first_of([CACHE / "gpuleak" / "cuda-headers" / "newer"], missing)
    flags = ["-D__CUDA_API_VERSION_INTERNAL", "-DCUDA_ENABLE_DEPRECATED", "-I", headers]
    command = ["cc", "-E", "-P", *flags, headers / "cuda.h"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def calls_with_device_pointers(text):
    """Also those that take one inside a structure. The 32-bit forms need a 32-bit context."""
    types = {"CUdeviceptr"}
    for definition in re.split(r"\btypedef\b", text):
        if types & set(re.findall(r"\w+", definition.split("CUresult")[0])):
            types |= set(re.findall(r"(\w+)\s*;\s*$", definition.split("CUresult")[0]))
    calls = re.findall(r"CUresult\s+(cu\w+)\s*\(([^;]*)\)\s*;", text)
    return {name for name, taken in calls if types & set(re.findall(r"\w+", taken))}


def test_each_call_with_a_device_pointer_is_wrapped_or_excused():
    rows = "".join(it.read_text() for it in ROOT.glob("src/preload/apis/cuda/*calls.h"))
    wrapped = set(re.findall(r"CALL\((\w+),", rows))
    wrapped |= {f"{name}_ptsz" for name in re.findall(r"STREAM_CALL\((\w+),", rows)}
    wrapped |= {f"{name}_ptds" for name in re.findall(r"COPY_CALL\((\w+),", rows)}
    excused = {name for names in EXCUSED.values() for name in names.split()}
    calls = calls_with_device_pointers(declarations())
    assert {"cuMemcpy3DBatchAsync_v2", "cuStreamBatchMemOp_v2", "cuMemFree_v2"} <= calls
    assert {name.removesuffix("_ptsz") for name in calls - wrapped} == excused

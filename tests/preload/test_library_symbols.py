"""Whatever a preloaded library exports can hide a name in the program, and what it needs is loaded
into the program. So both are pinned."""

import re

import pytest
from harness import ROOT
from installed import needed_by, output_of
from standin import toolkit_version

pytestmark = [pytest.mark.quick, pytest.mark.old_glibc]

OWN = {
    "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
    "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE",
    "_ZN2at16setHostAllocatorEN3c1010DeviceTypeEPNS_13HostAllocatorEh",
    "_ZN2at15sequence_number17get_and_incrementEv",
    "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10"
    "ScalarTypeESt8optionalINS1_12MemoryFormatEE",
    "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14Dispatch"
    "KeySetENS1_10ScalarTypeE",
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERNS0_"
    "11InputBufferERKS2_INS0_10ReadyQueueEE",
    "__asan_default_options",
    *["exit", "_exit", "_Exit", "quick_exit"],
    *["dlclose", "dlmopen", "dlopen", "dlsym", "dlvsym"],
    *["sigaction", "signal", "__sysv_signal"],
    *["close", "dup", "dup2", "dup3", "freopen", "freopen64"],
    *["execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe", "fexecve"],
    *["popen", "posix_spawn", "posix_spawnp", "system"],
    "gpuleak_check_since",
    "gpuleak_explain_since",
    "gpuleak_name_cell",
    "gpuleak_take_peak",
    "gpuleak_is_active",
    "gpuleak_keep",
    "gpuleak_label",
    "gpuleak_live_bytes_since",
    "gpuleak_live_count_since",
    "gpuleak_mark",
    "gpuleak_phase",
    "gpuleak_pool_alloc",
    "gpuleak_pool_free",
    "gpuleak_snapshot",
    *[
        f"gpuleak_private_{name}"
        for name in ("figures", "list", "look_for_gaps", "report", "waive")
    ],
}
# An old glibc's start files give these to every library.
START_FILES = {"_init", "_fini"}
# The linker lists the ends of a section, though they are hidden.
SECTION_ENDS = {"__start_gpuleak_frameworks", "__stop_gpuleak_frameworks"}


def rows_of(api):
    """The symbols of an API's tables of wrapped calls. Extensions are reached by pointer only."""
    tables = "".join(path.read_text() for path in ROOT.glob(f"src/preload/apis/{api}/*calls.h"))
    rows = re.findall(r"^(\w*CALL)\(.*?\b(c[lu](?:da)?[A-Z]\w*)", tables, flags=re.MULTILINE)
    twins = {f"{symbol}_ptsz" for macro, symbol in rows if macro == "STREAM_CALL"}
    twins |= {f"{symbol}_ptds" for macro, symbol in rows if macro == "COPY_CALL"}
    return {symbol for _, symbol in rows} | twins


@pytest.fixture
def exported(gpuleak):
    listing = output_of("nm", "--dynamic", "--defined-only", gpuleak.library)
    return {line.split()[-1] for line in listing.splitlines()} - START_FILES - SECTION_ENDS


def test_it_exports_the_wrapped_calls_and_its_own_few_names(exported):
    assert {"clCreateBuffer", "clReleaseMemObject"} <= rows_of("opencl")
    assert exported - rows_of("cuda") == OWN | rows_of("opencl")


def test_it_exports_every_wrapped_cuda_call(exported):
    if toolkit_version() < 13000:
        pytest.skip("an older Toolkit's headers leave the newest calls out")
    assert {"cuMemAlloc_v2", "cudaMallocAsync_ptsz"} <= rows_of("cuda") <= exported


def test_it_needs_only_libc(gpuleak):
    # Before glibc 2.34, libdl and libpthread are files of their own.
    others = needed_by(gpuleak.library) - {"libdl.so.2", "libpthread.so.0"}
    assert {name for name in others if not name.startswith("ld-linux")} == {"libc.so.6"}


def test_it_leaves_the_programs_heap_alone(gpuleak):
    listing = output_of("nm", "--dynamic", "--undefined-only", gpuleak.library)
    imported = {line.split()[-1].split("@")[0] for line in listing.splitlines()}
    assert "mmap64" in imported
    assert not imported & {"malloc", "calloc", "realloc", "free", "strdup", "asprintf", "fopen64"}


def test_it_asks_for_no_executable_stack(gpuleak):
    [flags] = re.findall(r"GNU_STACK.* (R\w*) ", output_of("readelf", "-lW", gpuleak.library))
    assert flags == "RW"

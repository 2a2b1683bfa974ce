"""Which tests run where the whole suite cannot, or would take too long.

Each selection maps to the patterns of the tests that it takes, and of those that it leaves out.
"""

from fnmatch import fnmatchcase

SLOW = ["*thousand_kills", "*fails_in_turn", "*test_seeded_fuzz"]

NOT_UNDER_ASAN = [
    # ASan refuses RTLD_DEEPBIND, and another malloc.
    "*deeply_bound",
    "*jemalloc",
    "*built_with_address_sanitizer",
    # It needs more stack than this leaves.
    "*smallest_thread_stack",
]

NOT_UNDER_QEMU = [
    # These run one of this machine's programs, which cannot load the library.
    "*only_loads_a_gpu_library",
    "*jemalloc",
    # qemu has no MADV_WIPEONFORK, no subreapers, and no child that ends without SIGCHLD.
    "*without_forks_handlers",
    "*no_child_of_the_programs",
    # It renumbers the real-time signals, and writes files of its own to stand for /proc.
    "*another_snapshot_signal",
    "*no_file_may_grow",
    # qemu itself takes 250 MiB or more of this limit, for its threads and its translated code.
    "*test_low_limits?-v",
    # PoCL cannot compile for its processor.
    "*on_pocl?kernels",
    # Their wrong frame points past the end of a mapped file, and qemu itself dies of reading there.
    "*wrong_unwind_information",
    "*deep_stack_is_cut",
    # It is slow to start.
    "*built_with_address_sanitizer",
]

SELECTIONS = {
    "address": (
        [
            "cuda_tracking/",
            "test_compare",
            "test_interposition",
            "test_json",
            "test_ledger_reader",
            "test_opencl_objects",
            "test_suppressions",
            "test_symbols",
            "test_unit",
            "test_when_it_reports",
        ],
        [*SLOW, *NOT_UNDER_ASAN],
    ),
    # TSan holds a signal back while a program reads its input, so most snapshot tests would wait.
    "thread": (
        [
            "cuda_tracking/test_cuda_lifetimes",
            "cuda_tracking/test_cuda_random",
            "test_opencl_objects",
            "test_commands.py::test_snapshot",
            "test_process_life.py::test_daemon",
            "test_process_life.py::test_fork_while",
            "test_when_it_reports.py::test_any_death",
            "test_when_it_reports.py::test_each_snapshot",
            "test_when_it_reports.py::test_exit_report",
            "test_when_it_reports.py::test_interval",
            "test_when_it_reports.py::test_storm",
        ],
        [],
    ),
    # Debian's OpenCL loader and C++ library need a newer glibc, so CUDA stands for both APIs.
    "old-glibc": (
        ["cuda_tracking/", "test_library_symbols", "*any_death", "*programs_own_handler_wins"],
        [],
    ),
    "emulated": (
        [
            "test_interposition",
            "test_opencl_objects",
            "test_process_life",
            "test_unwinding",
            "test_when_it_reports",
        ],
        [*SLOW, *NOT_UNDER_QEMU],
    ),
}


def is_selected(selection, test):
    taken, left_out = SELECTIONS[selection]
    return _matches(test, taken) and not _matches(test, left_out)


def _matches(test, patterns):
    return any(fnmatchcase(test, f"tests/{pattern}*") for pattern in patterns)

"""Which tests run where the whole suite cannot, or would take too long.

Each selection maps to the patterns of the tests that it takes, and of those that it leaves out.
"""

from fnmatch import fnmatchcase

SELECTIONS = {
    "address": (["test_", "cuda_tracking/"], []),
    "thread": (["test_", "cuda_tracking/"], []),
    "old-glibc": (["test_", "cuda_tracking/"], []),
    "emulated": (["test_", "cuda_tracking/"], []),
}


def is_selected(selection, test):
    taken, left_out = SELECTIONS[selection]
    return _matches(test, taken) and not _matches(test, left_out)


def _matches(test, patterns):
    return any(fnmatchcase(test, f"tests/{pattern}*") for pattern in patterns)

"""Prints whether gpuleak.check finds a leak in each function: twice in a block, or given it."""

import sys
from pathlib import Path

import gpuleak

sys.path.append(str(Path(__file__).parent / "evidence" / "site-packages"))
import installed


def as_block(function):
    with gpuleak.check():
        function()


def verdict(check, function):
    try:
        check(function)
    except gpuleak.LeakError:
        return "leak"
    return "fine"


for name in sys.argv[2:]:
    checks = [as_block, as_block] if sys.argv[1] == "block" else [gpuleak.check]
    print(name, *(verdict(check, getattr(installed, name)) for check in checks))

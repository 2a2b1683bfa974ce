"""gpuleak.check, for a block that runs once and for a function that can be run again."""

from __future__ import annotations

import gc
import sys
from typing import Callable

from . import _library
from ._leftovers import Leftover, Outcome, Repeater, Stretch, accused, release_what_waits

# These are made on first use, and looked into again.
_MEMOS = "lru-cache", "compile-cache", "gradients", "optimizer-state"
_ADVICE = "If it is a first-use cache, give check a function: it is then run again to tell."

# By holder: what earlier checks took for the first use of a variable.
_first_uses: dict[str, set[_library.Live]] = {}


def _left_by(stretch: Stretch) -> tuple[list[Leftover], str]:
    if not _library.live_since(stretch.start):
        return [], ""
    release_what_waits()
    live = stretch.part_of(_library.live_since(stretch.start))
    report = _library.report(stretch.start) if live else None
    return list(accused(report, live).values()), report.opening if report else ""


def _is_in_one_variable(leftover: Leftover, caller: str) -> bool:
    """Whether a global of another module than the caller's keeps it, and nothing else does."""
    holder = leftover.holder
    if holder.get("cause") not in ("variable", "parameters") or holder["root"] != "module":
        return False
    variable = getattr(sys.modules.get(holder["name"]), "__dict__", {}).get(
        holder["steps"][0]["name"]
    )
    return holder["name"] != caller and len(gc.get_referrers(variable)) <= 1


def leak_of_block(stretch: Stretch, caller: str) -> str | None:
    """A variable cannot pile up, unless what it kept at an earlier check is still live."""
    leftovers, opening = _left_by(stretch)
    first_uses: dict[str, set[_library.Live]] = {}
    has_leak = False
    for each in leftovers:
        if each.site["conclusion"] == "leak":
            return opening
        if each.holder.get("cause") in _MEMOS or each.has_step("lru-cache"):
            continue
        if _is_in_one_variable(each, caller):
            first_uses.setdefault(each.holder["path"], set()).add(each.live)
        else:
            has_leak = True
    for path, blocks in first_uses.items():
        earlier = _first_uses.get(path)
        has_leak |= bool(earlier and earlier.intersection(_library.live_since(min(earlier).serial)))
        _first_uses[path] = blocks
    return f"{opening}\n{_ADVICE}" if has_leak else None


def leak_of_function(function: Callable[[], object]) -> str | None:
    def run(_: Stretch) -> bool:
        function()
        return True

    stretch = Stretch()
    run(stretch)
    leftovers, _ = _left_by(stretch.close())
    if not leftovers:
        return None
    trial = Repeater().try_again(run, stretch.part_of(_library.live_since(stretch.start)))
    return trial.opening if trial.outcome is Outcome.GOES_ON else None

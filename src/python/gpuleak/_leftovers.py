"""What a piece of code has left on a GPU, and whether that goes on when it is run again.

The reporter says which leftovers count, what keeps them, and which have piled up. One run cannot
tell the first block of a leak from a first-use cache, so this gathers the evidence of more runs.
"""

from __future__ import annotations

import contextlib
import enum
import gc
import sys
from typing import Any, Callable, Iterable, NamedTuple

from . import _library
from ._library import Live

# As many rounds as make a pile. A window of the last few results shows its bound within those.
_MOST_RUNS = 8
# Beyond the third run, it stops once all the added runs of this process have left this much.
_LEAST_RUNS, _MOST_BYTES = 3, 256 << 20


class Stretch:
    """The time of one run, in marks, without the parts that are not its own."""

    def __init__(self) -> None:
        self.start = self.end = _library.call("mark")
        self.gaps: list[range] = []

    def close(self) -> Stretch:
        self.end = _library.call("mark")
        return self

    def part_of(self, live: Iterable[Live]) -> list[Live]:
        return [
            each
            for each in live
            if self.start <= each.serial < self.end
            and not any(each.serial in gap for gap in self.gaps)
        ]


class Leftover(NamedTuple):
    live: Live
    site: dict[str, Any]

    @property
    def holder(self) -> dict[str, Any]:
        """The largest of its site's, or an empty one."""
        return dict(next(iter(self.site.get("kept_by") or ()), {}))

    def has_step(self, step_type: str) -> bool:
        return any(step["type"] == step_type for step in self.holder.get("steps", ()))


def release_what_waits() -> None:
    """Garbage waits for the collector, and Numba queues its releases until it has ten."""
    gc.collect()
    numba = sys.modules.get("numba.cuda.cudadrv.driver")
    # Its simulator has none of this, and a context may have been lost.
    with contextlib.suppress(Exception):
        if numba and numba.driver.devices:
            with numba.driver.get_active_context() as active:
                context = numba.driver.devices[active.devnum].primary_context
            context.deallocations.clear()
            context.memory_manager.deallocations.clear()


def size_of(live: Iterable[Live]) -> int:
    return sum(each.size for each in live)


def accused(report: _library.Report | None, live: Iterable[Live]) -> dict[Live, Leftover]:
    """Those that a report since a mark holds against the program. It names at most 64 of a site."""
    by_handle = {(each.handle, each.size): each for each in live}
    found = (
        (by_handle.get((survivor["handle"], survivor["bytes"])), site)
        for site in (report.data["sites"] if report else ())
        if site["leak"]
        for survivor in site["survivors"]
    )
    return {each: Leftover(each, site) for each, site in found if each}


class Outcome(enum.Enum):
    STOPPED = "the next run added nothing, or its blocks took the place of older ones"
    REMADE = "each run makes it anew, in the place of the last run's: it is stored, and no cache"
    UNREPEATABLE = "the next run failed before it had added anything"
    GOES_ON = "each run left more"


class Trial(NamedTuple):
    outcome: Outcome
    runs: list[Stretch]  # the added ones
    opening: str = ""  # what the report says of their leftovers, if it goes on


class Repeater:
    def __init__(self) -> None:
        self.added_bytes = 0

    def try_again(
        self,
        run: Callable[[Stretch], bool],
        own: list[Live],
        others: Iterable[Live] = (),
        look: Callable[[int], _library.Report | None] = _library.report,
    ) -> Trial:
        """Repeats `run`, which left `own` and returns whether it succeeded, for as long as the sum
        rises. `others` are earlier leftovers that it may push out."""
        earlier = {*own, *others}
        since = min(earlier).serial
        weigh = size_of if size_of(own) else len
        runs: list[Stretch] = []

        def left() -> list[Live]:
            live = _library.live_since(since)
            return [*earlier.intersection(live), *(it for r in runs for it in r.part_of(live))]

        level = left()
        last, pauses = own, 0
        while len(runs) + 1 < _MOST_RUNS:
            runs.append(Stretch())
            has_succeeded = run(runs[-1])
            runs[-1].close()
            if weigh(left()) > weigh(level):
                release_what_waits()
            before, level = level, left()
            made = runs[-1].part_of(level)
            if weigh(level) <= weigh(before):
                if not has_succeeded:
                    return Trial(Outcome.UNREPEATABLE, runs)
                # Unless the oldest went, as from a window, one pause proves no bound: a copy frees
                # the staging buffers of however many have finished.
                pauses += 1
                gone = {*before} - {*level}
                is_remade = made and gone.intersection(last)
                if pauses > 1 or not made or (gone.intersection(own) and not is_remade):
                    return Trial(Outcome.REMADE if is_remade else Outcome.STOPPED, runs)
            else:
                pauses = 0
                self.added_bytes += max(size_of(level) - size_of(before), 0)
                if len(runs) + 1 >= _LEAST_RUNS and self.added_bytes >= _MOST_BYTES:
                    break
            last = made

        # A library's own objects may make the sum rise too, but the report knows those.
        report = look(runs[0].start)
        held = accused(report, level)
        in_first = runs[0].part_of(held)
        is_swelling = not in_first and weigh(list(held)) > weigh(own)
        if report and runs[-1].part_of(held) and (in_first or is_swelling):
            return Trial(Outcome.GOES_ON, runs, report.opening)
        return Trial(Outcome.STOPPED, runs)

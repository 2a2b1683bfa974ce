"""Mixed workloads at one line get the true answer, whatever their circumstances."""

import random
import sys

import pytest
from cases import snapshot
from commands import paused
from harness import source_path
from workloads import KIB, Circumstances, Lookalikes, Workload

# In the later ones a burst, or an entry of a cache that evicts at random, outlives most others.
SEEDS = [*range(16), 65, 111, 162, 266, 366, 393, 431, 469, 543, 648]
CIRCUMSTANCES = [
    Circumstances(),
    Circumstances(temporaries=0, work_after=20_000),
    Circumstances(temporaries=4, work_before=20_000, pause_us=500),
    Circumstances(temporaries=11),
]


def reports_of(gpuleak, workload, is_killed):
    """A snapshot at the end of its work, and the report at its end."""
    script = gpuleak.folder / "script"
    script.write_bytes(workload.script())
    gpuleak.json_path.unlink(missing_ok=True)
    process = paused(gpuleak, gpuleak.compile("play.c", "-lOpenCL", "-pthread"), script)
    first = snapshot(gpuleak, process)
    if is_killed:
        process.kill()
    return first, gpuleak.finish(process).report


def answer(report):
    (site,) = [it for it in report.sites_at("play.c", "make") if not it["released"]]
    if site["conclusion"] in ("leak", "growing", "unseen"):
        return site["conclusion"], site["leaked"]["count"], site["leaked"]["bytes"]
    return "healthy"


@pytest.mark.parametrize("leaks", [True, False], ids=["leak", "healthy"])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_answer_is_the_truth(gpuleak, seed, leaks):
    for number, circumstances in enumerate(CIRCUMSTANCES):
        workload = Workload(seed, leaks, circumstances)
        truth = ("leak", len(workload.leaked), sum(workload.leaked)) if leaks else "healthy"
        for report in reports_of(gpuleak, workload, is_killed=(seed + number) % 2):
            assert answer(report) == truth, (circumstances, report["reason"])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("company", Lookalikes.COMPANY)
def test_among_blocks_of_its_own_size_a_count_is_exact_or_says_about(gpuleak, company, seed):
    workload = Lookalikes(seed, True, CIRCUMSTANCES[seed % 2], company)
    for report in reports_of(gpuleak, workload, is_killed=seed // 2):
        conclusion, count, _ = answer(report)
        error = 0.2 if " about " in report["diagnosis"][0] else 0
        assert (conclusion, count) == ("leak", pytest.approx(len(workload.leaked), rel=error))
    twin = Lookalikes(seed, False, CIRCUMSTANCES[seed % 2], company)
    assert set(map(answer, reports_of(gpuleak, twin, is_killed=False))) == {"healthy"}


@pytest.mark.parametrize("seed", range(8))
def test_a_count_of_events_among_healthy_ones_is_exact_or_an_estimate(gpuleak, seed):
    pytest.importorskip("pyopencl")
    run = gpuleak.run(sys.executable, source_path("timers.py"), seed)
    (site,) = run.report.sites_at("timers.py", "timer")
    error = 8 if site["pile"]["estimate"] else 0
    assert site["leaked"]["count"] == pytest.approx(int(run.stdout), abs=error)


class AfterABurst(Workload):
    """`self.leaks` says what follows it, for about as much work as it took, or less."""

    def write(self):
        self.release([self.make() for _ in range(1000)])
        kept = []
        for number in range(150):
            self.step("w", number={"fast leak": 0, "first few": 6}.get(self.leaks, 3))
            kept.append(self.make(512 * KIB))
            if self.leaks == "window" and len(kept) > 40:
                self.release([kept.pop(0)])
            if self.leaks == "first few" and number > 60:
                self.release([kept.pop()])
            if self.leaks == "epochs" and number % 40 == 39:
                self.release(kept)
                kept = []
        self.step("w", number=self.circumstances.work_after)
        self.step("p")


@pytest.mark.parametrize("circumstances", CIRCUMSTANCES[:2], ids=["at the end", "work after"])
@pytest.mark.parametrize("then", ["leak", "window", "first few", "epochs", "fast leak"])
def test_a_burst_that_lived_longer_hides_no_leak(gpuleak, then, circumstances):
    truth = ("leak", 150, 150 * 512 * KIB) if "leak" in then else "healthy"
    for report in reports_of(gpuleak, AfterABurst(0, then, circumstances), is_killed=True):
        assert answer(report) == truth


class AfterAPile(Workload):
    """`self.leaks` gives the count and size of a pile that is released, the rounds of healthy work
    that follow, and the count of one that then stays. Both come at the same pace."""

    def write(self):
        count, size, pause, kept = self.leaks
        self.release([self.make(size) for _ in range(count)])
        for _ in range(pause):
            self.release([self.make()])
        for _ in range(kept):
            self.make(512 * KIB)
        self.step("w", number=self.circumstances.work_after)
        self.step("p")


@pytest.mark.parametrize("circumstances", CIRCUMSTANCES[:2], ids=["at the end", "work after"])
@pytest.mark.parametrize("pause", [0, 1000])
@pytest.mark.parametrize(
    ("count", "size", "kept", "conclusion"),
    [
        (400, 512 * KIB, 40, "growing"),
        (400, 512 * KIB, 250, "growing"),
        (400, 512 * KIB, 400, None),
        (100, 512 * KIB, 400, "leak"),
        (400, 4 * KIB, 250, "leak"),
        (400, 4 * KIB, 400, "leak"),
    ],
)
def test_one_pile_that_was_released_vouches_only_for_its_equal(
    gpuleak, count, size, kept, conclusion, pause, circumstances
):
    workload = AfterAPile(0, (count, size, pause, kept), circumstances)
    for report in reports_of(gpuleak, workload, is_killed=True):
        assert answer(report) == ((conclusion, kept, kept * 512 * KIB) if conclusion else "healthy")
        assert ("has once released a pile" in report["diagnosis"][0]) == (conclusion == "growing")


class UnevenEpochs(Workload):
    def write(self):
        epoch = []
        for count in self.leaks:
            self.release(epoch)
            epoch = [self.make(512 * KIB) for _ in range(count)]
        self.step("p")


@pytest.mark.parametrize("counts", [(70, 130, 100, 110), (200, 60, 120), (90, 90, 30)], ids=str)
def test_a_line_that_has_released_two_piles_has_epochs(gpuleak, counts):
    for report in reports_of(gpuleak, UnevenEpochs(0, counts, Circumstances()), is_killed=True):
        assert answer(report) == "healthy"


class BesideALargeCache(Workload):
    """It evicts at random, so some of its entries are as old as the leak. One array has both."""

    def write(self):
        self.capacity, self.eviction, cache = 120, "random", {}
        for number in range(600):
            self.look_up(cache, self.choose.randrange(2 * self.capacity))
            if self.leaks and number % 20 == 0:
                self.make()
        self.step("p")

    def make(self, size=512 * KIB, is_used=True):
        return super().make(size, is_used)


@pytest.mark.parametrize("seed", range(4))
def test_a_full_cache_neither_hides_a_small_leak_nor_counts_with_it(gpuleak, seed):
    for report in reports_of(gpuleak, BesideALargeCache(seed, True, Circumstances()), True):
        conclusion, count, _ = answer(report)
        assert conclusion in ("leak", "growing")
        assert count == pytest.approx(30, rel=0.4)
    twin = BesideALargeCache(seed, False, Circumstances())
    assert set(map(answer, reports_of(gpuleak, twin, is_killed=True))) == {"healthy"}


class BesideALongWindow(Workload):
    def write(self):
        window = []
        for _ in range(400):
            window.append(self.make(512 * KIB))
            self.release([window.pop(0)] if len(window) > 220 else [])
            if self.choose.random() < 0.07 and self.leaks:
                self.make(512 * KIB)
        self.step("p")


@pytest.mark.parametrize("seed", range(8))
def test_a_window_of_half_the_run_hides_no_rare_leak(gpuleak, seed):
    for leaks, conclusions in (True, ("leak", "growing")), (False, ("cache",)):
        for report in reports_of(gpuleak, BesideALongWindow(seed, leaks, Circumstances()), True):
            (site,) = [it for it in report.sites_at("play.c", "make") if not it["released"]]
            assert site["conclusion"] in conclusions


class KeepsSome(Workload):
    """Each of 300 requests makes a block, and `self.leaks` numbers those that keep it."""

    def __init__(self, seed, leaks, circumstances, size=512 * KIB):
        self.size = size
        super().__init__(seed, leaks, circumstances)

    def write(self):
        for number in range(300):
            block = self.make(self.size)
            self.release([self.make() for _ in range(self.circumstances.temporaries)])
            self.release([] if number in self.leaks else [block])
        self.step("p")


@pytest.mark.parametrize("seed", range(6))
def test_a_leak_on_a_path_that_is_taken_ever_less_often(gpuleak, seed):
    choose = random.Random(seed)
    failed = {*choose.sample(range(150), 24), *choose.sample(range(150, 280), 8), 280}
    workload = KeepsSome(seed, failed, CIRCUMSTANCES[seed % 2])
    for report in reports_of(gpuleak, workload, is_killed=seed % 3):
        assert answer(report) == ("leak", 33, 33 * 512 * KIB)


@pytest.mark.parametrize("mebibytes", [1, 2, 4])
@pytest.mark.parametrize("temporaries", [0, 3])
def test_a_few_blocks_that_a_rare_path_keeps_are_growing(gpuleak, temporaries, mebibytes):
    workload = KeepsSome(0, [30, 50, 140, 160, 230], Circumstances(temporaries), mebibytes << 20)
    first, last = reports_of(gpuleak, workload, is_killed=True)
    assert answer(first)[0] == answer(last)[0] == "growing"
    assert f"{5 * mebibytes} MiB in 5 buffers" in last["diagnosis"][0]


@pytest.mark.parametrize(
    ("kept", "conclusion"),
    [
        ([102, 201, 261], "growing"),
        ([3, 155, 280], "growing"),
        ([30, 33, 100, 144, 180, 214, 242, 254, 284], "leak"),
    ],
)
def test_the_first_block_that_a_rare_path_keeps_is_a_round_too(gpuleak, kept, conclusion):
    workload = KeepsSome(0, kept, Circumstances(), 2 << 20)
    for report in reports_of(gpuleak, workload, is_killed=True):
        assert answer(report) == (conclusion, len(kept), len(kept) * 2 << 20)


@pytest.mark.parametrize("seed", range(6))
def test_the_search_at_exit_shows_that_the_last_block_is_no_part_of_a_rare_leak(gpuleak, seed):
    pytest.importorskip("pyopencl")
    run = gpuleak.run(sys.executable, source_path("rare_path.py"), seed)
    assert run.stdout == "14\n"
    assert run.report["diagnosis"][0].startswith("Leak: failed[*] keeps 28 MiB in 14 buffers")


def test_a_leak_that_comes_in_batches_goes_on_through_a_usual_pause(gpuleak):
    failed = [first + number for first in (10, 70, 130, 190) for number in range(4)]
    for report in reports_of(gpuleak, KeepsSome(0, failed, Circumstances()), is_killed=True):
        assert answer(report) == ("leak", 16, 16 * 512 * KIB)


def test_the_first_results_may_be_kept_as_examples(gpuleak):
    for report in reports_of(gpuleak, KeepsSome(0, range(100), Circumstances()), is_killed=False):
        assert answer(report) == "healthy"


class RareEntries(Workload):
    """A cache's first 30 blocks are all in use. `self.leaks` gives the rounds in which an entry
    comes that gets no hit, and the blocks of each."""

    def write(self):
        rounds, blocks = self.leaks
        popular = [self.make(1024 * KIB) for _ in range(30)]
        for number in range(300):
            self.step("u", popular[number % 30])
            for _ in range(blocks * (number in rounds)):
                self.make(1024 * KIB)
        self.step("p")
        self.release(sorted(self.live))


@pytest.mark.parametrize("blocks", [1, 2, 4])
@pytest.mark.parametrize(("every", "conclusion"), [(60, "growing"), (20, "leak")])
def test_a_caches_late_entries_count_once_whatever_their_blocks(gpuleak, every, conclusion, blocks):
    rounds = range(every - 1, 300, every)
    workload = RareEntries(0, (rounds, blocks), Circumstances())
    count = len(rounds) * blocks
    _, last = reports_of(gpuleak, workload, is_killed=False)
    assert answer(last) == (conclusion, count, count << 20)


class LazyCache(Workload):
    """It never evicts, and a few of its 64 keys get most hits. `self.leaks` gives how fast their
    popularity falls, and the chance that a request has a key that never comes again."""

    def write(self):
        skew, chance = self.leaks
        keys, cache = range(64), {}
        for number in range(900):
            (key,) = self.choose.choices(keys, [(rank + 1) ** -skew for rank in keys])
            key = -number - 1 if self.choose.random() < chance else key
            cache[key] = cache.get(key) or self.make(1024 * KIB, is_used=False)
            self.step("u", cache[key])
            self.step("w", number=3)
        self.step("p")
        self.release(sorted(self.live))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("skew", [0.8, 1.4, 2])
def test_popular_keys_hide_no_unique_ones_and_rare_keys_are_no_leak(gpuleak, skew, seed):
    for report in reports_of(gpuleak, LazyCache(seed, (skew, 0.03), Circumstances()), seed % 2):
        assert answer(report)[0] in ("leak", "growing")
    for report in reports_of(gpuleak, LazyCache(seed, (skew, 0), Circumstances()), seed % 2):
        # A steep tail still gains keys at the end.
        assert answer(report) == "healthy" or (skew > 1 and answer(report)[0] == "growing")


class StuckReader(Workload):
    """A queue is read for a while, and then only filled. `self.leaks` gives the rounds for which it
    is read, its length in those, and whether its blocks are "used", "released" or "left"."""

    def write(self):
        rounds, length, ending = self.leaks
        queue = []
        for number in range(rounds + 300):
            queue.append(self.make(256 * KIB, is_used=False))
            if number >= rounds:
                self.step("s", number=500)
            elif len(queue) > length:
                self.step("u", queue[0])
                self.release([queue.pop(0)])
        for slot in queue if ending == "used" else []:
            self.step("u", slot)
        self.release([] if ending == "left" else queue)


@pytest.mark.parametrize("length", [0, 6, 100])
@pytest.mark.parametrize("rounds", [600, 3000])
def test_a_queue_whose_reader_is_stuck_is_no_cache(gpuleak, rounds, length):
    script = gpuleak.folder / "script"
    play = gpuleak.compile("play.c", "-lOpenCL", "-pthread")
    size = (300 + length, (300 + length) * 256 * KIB)
    truths = {"used": "healthy", "released": ("growing", *size), "left": ("leak", *size)}
    for ending, truth in truths.items():
        script.write_bytes(StuckReader(0, (rounds, length, ending), Circumstances()).script())
        assert answer(gpuleak.run(play, script).report) == truth


class LateLeak(Workload):
    def write(self):
        for _ in range(20):
            self.make()
        for _ in range(20_000):
            self.release([self.make()])
        for _ in range(20):
            self.release([self.make()])
            self.make(512 * KIB)
        self.step("p")


def test_a_leak_after_a_thousand_times_as_much_healthy_work_is_found_as_it_rises(gpuleak):
    for report in reports_of(gpuleak, LateLeak(0, True, Circumstances()), is_killed=True):
        assert answer(report) == ("leak", 20, 20 * 512 * KIB)

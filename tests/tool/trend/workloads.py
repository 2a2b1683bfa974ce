"""Seeded workloads that know the truth about themselves, as scripts for programs/play.c."""

import random
import struct
from dataclasses import dataclass

KIB = 1024
SMALL = [4 * KIB, 8 * KIB, 12 * KIB]


@dataclass(frozen=True)
class Circumstances:
    """What must not change the answer."""

    temporaries: int = 3
    work_before: int = 0
    work_after: int = 0
    pause_us: int = 0


class Workload:
    def __init__(self, seed, leaks, circumstances):
        self.choose = choose = random.Random(seed)
        self.steps, self.live, self.made, self.thread = [], set(), 0, 0
        self.circumstances = circumstances
        self.rounds = choose.randrange(160, 320)
        self.threads = choose.choice([1, 1, 3])
        self.burst = choose.choice([0, 0, 40, 500])
        self.window = choose.choice([0, 0, 5, 40])
        self.epoch = choose.choice([0, 0, 25])
        self.capacity = choose.choice([0, 0, 6, 20])
        self.eviction = choose.choice(["oldest", "least recent", "random"])
        self.data_size = choose.choice([0, 0, 30])
        self.every = choose.choice([1, 1, 2, 4])
        self.start = choose.choice([0, 0, self.rounds // 3])
        self.leak_sizes = choose.choice([[256 * KIB], [256 * KIB, 384 * KIB]])
        self.leaks = leaks
        self.leaked = []
        self.write()

    def step(self, letter, slot=0, number=0):
        self.steps.append(struct.pack("4i", ord(letter), self.thread, slot, number))

    def make(self, size=None, is_used=True):
        self.made += 1
        self.live.add(self.made)
        self.step("m", self.made, size or SMALL[self.made % len(SMALL)])
        if is_used:
            self.step("u", self.made)
        return self.made

    def release(self, slots):
        for slot in slots:
            self.live.remove(slot)
            self.step("r", slot)

    def look_up(self, cache, key):
        if key not in cache:
            if len(cache) == self.capacity:
                victim = (
                    self.choose.choice(list(cache))
                    if self.eviction == "random"
                    else next(iter(cache))
                )
                self.release([cache.pop(victim)])
            cache[key] = self.make()
        elif self.eviction == "least recent":
            cache[key] = cache.pop(key)
        self.step("u", cache[key])

    def write(self):
        self.step("w", number=self.circumstances.work_before)
        self.release([self.make(is_used=number < 40) for number in range(self.burst)])
        data = [self.make(512 * KIB) for _ in range(self.data_size)]
        window, of_epoch, cache = [], [], {}
        for number in range(self.rounds):
            self.thread = number % self.threads
            temporaries = [self.make() for _ in range(self.circumstances.temporaries)]
            if data:
                self.step("u", data[number % len(data)])
            if self.window:
                window.append(self.make())
                self.release([window.pop(0)] if len(window) > self.window else [])
            if self.epoch:
                if number % self.epoch == 0:
                    self.release(of_epoch)
                    of_epoch = []
                of_epoch.append(self.make())
            if self.capacity:
                self.look_up(cache, self.choose.randrange(2 * self.capacity))
            if self.leaks and number >= self.start and number % self.every == 0:
                self.leaked.append(self.leak_sizes[len(self.leaked) % len(self.leak_sizes)])
                self.make(self.leaked[-1])
            self.release(temporaries)
            self.step("s", number=self.circumstances.pause_us)
        self.step("w", number=self.circumstances.work_after)
        self.step("p")
        self.release(sorted(self.live))

    def script(self):
        return b"".join(self.steps)


class Lookalikes(Workload):
    """A leak on a random path, beside healthy blocks of the same size that live for long."""

    COMPANY = ("window", "long window", "timers", "epochs", "cache")

    def __init__(self, seed, leaks, circumstances, company):
        self.company = company
        super().__init__(seed, leaks, circumstances)

    def make(self, size=512 * KIB, is_used=True):
        return super().make(size, is_used)

    def life_from(self, number):
        """In rounds."""
        if self.company == "timers":
            return self.choose.randrange(1, 40)
        if self.company == "epochs":
            return 70 - number % 70
        return 240 if self.company == "long window" else 20

    def write(self):
        self.capacity, due, cache = 20, {}, {}
        for number in range(600):
            self.release(due.pop(number, []))
            temporaries = [self.make() for _ in range(self.circumstances.temporaries)]
            if self.company == "cache":
                self.look_up(cache, self.choose.randrange(2 * self.capacity))
            else:
                due.setdefault(number + self.life_from(number), []).append(self.make())
            if self.choose.random() < 0.3 and self.leaks:
                self.leaked.append(512 * KIB)
                self.make()
            self.release(temporaries)
        self.step("w", number=self.circumstances.work_after)
        self.step("p")
        self.release(sorted(self.live))

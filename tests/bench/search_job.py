"""Usage: search_job.py OBJECTS ordered|shuffled. A pile lies among so many small objects, too far
into their list for a sample to find it. It then waits for the end of its input."""

import random
import sys

import pyopencl


class Row:
    def __init__(self, number):
        self.items = [number]
        self.fields = {"items": self.items}


context = pyopencl.create_some_context(interactive=False)
rows = [Row(number) for number in range(1 + int(sys.argv[1]) // 4)]
if sys.argv[2] == "shuffled":
    random.Random(0).shuffle(rows)
rows[len(rows) // 2].fields["pile"] = [pyopencl.Buffer(context, 1, 4096) for _ in range(16)]
print("paused", flush=True)
sys.stdin.read()

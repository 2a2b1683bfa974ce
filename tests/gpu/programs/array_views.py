"""Usage: array_views.py cupy|torch one|all. Keeps one row of each result, or all, and then joins
them."""

import importlib
import sys

library = importlib.import_module(sys.argv[1])
where = {"device": "cuda"} if sys.argv[1] == "torch" else {}
rows = []
for step in range(40):
    result = library.ones((8, 1 << 16), **where) * step
    rows.extend(result if sys.argv[2] == "all" else [result[0]])
print(float(library.stack(rows).sum()))

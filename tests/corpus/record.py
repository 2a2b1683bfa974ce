"""Usage: record.py REPORT... Stores reports of the corpus's GPU programs in `recorded`, for replay.

It keeps the facts that the judge reads, and drops the conclusions, the machine's paths, and the
native frames that the user's code did not call. A report's file is called as its program is.
"""

import json
import lzma
import sys
from itertools import zip_longest
from pathlib import Path

SITE_FACTS = """api kind memory library is_opencl made_by_runtime released allocations
    allocated_bytes smallest_bytes largest_bytes live_count live_bytes reclaimed kept at_peak
    call_seconds pile lives kept_by searched_count searched_fully held_at_exit driver_bytes
    captured_bytes pool segment_of holds history recent_history frames_truncated"""
FRAME_FACTS = "function line language is_user in_program"
REPORT_FACTS = "format reason time work min_leak pools_requested totals pools devices"
REPORT_FACTS += " search_seconds"


def only(names, holder):
    return {name: holder[name] for name in names.split() if name in holder}


def slim_site(site):
    frames = [
        {**only(FRAME_FACTS, frame), **{key: Path(frame[key]).name for key in ("file", "module")}}
        for frame, caller in zip_longest(site["frames"], site["frames"][1:])
        if frame["is_user"] or frame["language"] != "native" or (caller and caller["is_user"])
    ]
    slim = {**only(SITE_FACTS, site), "frames": frames}
    return {**slim, "pile": only("top", site["pile"])} if "pile" in site else slim


for path in map(Path, sys.argv[1:]):
    report = json.loads(path.read_text())
    slim = {
        **only(REPORT_FACTS, report),
        "process": only("pid exit_status", report["process"]),
        "sites": [slim_site(site) for site in report["sites"]],
    }
    stored = Path(__file__).with_name("recorded") / f"{path.name}.xz"
    stored.write_bytes(lzma.compress(json.dumps(slim).encode()))

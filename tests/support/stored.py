"""Stored reports for tests: made up with few fields, or from a real run."""

import json

from harness import ROOT, Report

KIB, MIB = 1 << 10, 1 << 20
FORMATS = ["text", "json", "html", "folded", "metrics"]
FIXTURE = ROOT / "tests" / "fixtures" / "format-1.json"

# Text that means something in one format or another.
AWKWARD = [
    "</script><script>document.title='run'</script>",
    "<!--<script>",
    "</pre><img src=x onerror=\"document.title='run'\">&amp;",
    'quote" back\\slash \\n',
    "\x1b[31mred\x07\x9b",
    "two\nlines\r",
    "semi;colon 12",
    "{{data}}{{script}}",
    "caf\u00e9 \U0001f680 \u202e",
]


def frame(function, line=1, file="/src/app.c", **more):
    fields = {"function": function, "file": file, "line": line, "module": "/bin/app"}
    return {**fields, "language": "native", "is_user": bool(line), **more}


def site(frames, count=1, size=MIB, **more):
    user_frames = [index for index, each in enumerate(frames) if each["is_user"]]
    return {
        "api": "clCreateBuffer",
        "kind": "buffer",
        "allocations": count,
        "live_count": count,
        "live_bytes": count * size,
        "verdict": "steady",
        "suppressed": False,
        "frames": frames,
        "user_frame": user_frames[0] if user_frames else None,
        "memory": "device" if size else "none",
        **more,
    }


def report(sites, pid=4242, rank=None, **more):
    live = sum(each["live_bytes"] for each in sites)
    process = {"pid": pid, "command": ["./app"], "host": "node", "rank": rank}
    return {
        "format": 1,
        "reason": "exit",
        "process": {**process, "started": "2026-01-01T00:00:00Z"},
        "totals": {"live_bytes": live, "peak_bytes": live},
        "sites": sites,
        "findings": [],
        **more,
    }


def awkward_report():
    """Each awkward text as a function, a file, a call, an argument and a sentence."""
    sites = [
        site([frame(text, n + 1, text, module=text)], size=n + 1, api=text, advice=text)
        for n, text in enumerate(AWKWARD)
    ]
    made = report(sites, diagnosis=AWKWARD, blind_spots=AWKWARD)
    made["process"].update(command=AWKWARD, host=AWKWARD[3])
    made["findings"] = [{"type": "churn", "site": 0, "message": text} for text in AWKWARD]
    return made


def save(gpuleak, content, name="stored.json"):
    path = gpuleak.folder / name
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def output_of(gpuleak, *arguments):
    run = gpuleak.cli(*arguments)
    assert (run.status, run.stderr) == (0, "")
    return run.stdout


def render(gpuleak, form, *paths):
    return output_of(gpuleak, "report", "--format", form, *paths)


def as_report(gpuleak, text):
    return Report.load(save(gpuleak, text.encode(), "printed.json"))


def run_server(gpuleak, *arguments, frames=200, **variables):
    program = gpuleak.compile("video_server.c", "-lOpenCL")
    run = gpuleak.run(program, frames, 200, *arguments, **variables)
    assert run.status == 0, run.stderr
    return run

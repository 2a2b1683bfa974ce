"""How the other processes under `gpuleak run` have ended. See watch/gate_file.h."""

from __future__ import annotations

import os
import struct
import time
from pathlib import Path
from typing import Collection, NamedTuple

_OUTCOME = struct.Struct("=Q??2048s2048s2048s")
_PATIENCE = 60  # seconds, for the report of a process that has ended


class Child(NamedTuple):
    pid: int
    is_running: bool = False
    leaked_bytes: int = 0
    has_passed: bool = True
    has_made_objects: bool = True
    reason: str = ""
    opening: str = ""  # of its report, if it leaks
    test: str = ""  # as in PYTEST_CURRENT_TEST


def _is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z"
    except OSError:
        return False


def _read(path: Path, pid: int, deadline: float) -> Child:
    while len(content := path.read_bytes()) < _OUTCOME.size:
        if _is_running(pid):
            return Child(pid, is_running=True)
        if time.monotonic() > deadline:
            return Child(pid, has_passed=False, reason="there was no answer from its reporter")
        time.sleep(0.01)
    size, has_passed, has_made_objects, *fields = _OUTCOME.unpack_from(content)
    texts = (field.partition(b"\0")[0].decode(errors="backslashreplace") for field in fields)
    return Child(pid, False, size, has_passed, has_made_objects, *texts)


class RunFolder:
    """What was in it at the start is from earlier programs of the same run."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.earlier = set(self.path.iterdir())

    @classmethod
    def find(cls) -> RunFolder | None:
        path = os.environ.get("GPULEAK_RUN_FOLDER", "")
        return cls(path) if os.access(path, os.R_OK) else None

    def children(self, but: Collection[int]) -> list[Child]:
        deadline = time.monotonic() + _PATIENCE
        paths = sorted({*self.path.glob("*.ledger")} - self.earlier)
        pids = (int(path.name.split("-")[-2]) for path in paths)
        return [_read(path, pid, deadline) for path, pid in zip(paths, pids) if pid not in but]

    def refusal(self) -> str | None:
        """Why the first process to be refused a GPU was."""
        path = self.path / "refusal"
        return path.read_text(errors="replace") if path.exists() else None

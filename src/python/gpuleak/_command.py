"""Finds and runs the gpuleak command."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NoReturn


def find() -> str:
    """The command that was installed with this package, or else the one on PATH."""
    folders = [parent / "bin" for parent in list(Path(__file__).resolve().parents)[1:5]]
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])
    command = shutil.which("gpuleak", path=path)
    if not command:
        raise FileNotFoundError("the gpuleak command is neither beside this package nor on PATH")
    return command


def output(*arguments: str, given: str | None = None) -> str:
    """What the command prints. Raises RuntimeError with its complaint if it fails."""
    done = subprocess.run(
        [find(), *arguments],
        input=given,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def become(*arguments: str) -> NoReturn:
    """Replaces this process with the command."""
    sys.stdout.flush()
    sys.stderr.flush()
    command = find()
    os.execv(command, [command, *arguments])


def own_command_line() -> list[str]:
    """The interpreter's arguments, with the flags that sys.argv leaves out."""
    return [
        os.fsdecode(word) for word in Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]
    ]

"""The Jupyter kernel, and the magics %gpuleak and %%gpuleak."""

from __future__ import annotations

import argparse
import html
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import NotActiveError, _command, _library, is_active
from ._leftovers import release_what_waits

_BODY = "# %%gpuleak"
_HOW = "Run `python -m gpuleak install-kernel`, and choose the kernel Python (gpuleak)."


class CellError(Exception):
    """Stops "Run All" after a cell whose own traceback has been shown."""

    def _render_traceback_(self) -> list[str]:
        return []


def install_kernel(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m gpuleak install-kernel",
        description="Adds a Jupyter kernel that runs this Python under gpuleak.",
    )
    parser.add_argument(
        "--sys-prefix",
        action="store_true",
        help="for this environment's Jupyter alone, and not for the user",
    )
    prefix = sys.prefix if parser.parse_args(words).sys_prefix else None
    try:
        from ipykernel.kernelspec import make_ipkernel_cmd
        from jupyter_client.kernelspec import KernelSpecManager
    except ImportError:
        parser.error("this needs ipykernel: pip install ipykernel")
    kernel = make_ipkernel_cmd(extra_arguments=["--ext=gpuleak"])
    # The kernel takes descriptor 2 for its cells. Its last report belongs in the server's log.
    watched = [
        "/bin/sh",
        "-c",
        'exec "$@" 9>&2',
        "sh",
        _command.find(),
        "run",
        "--output=/dev/fd/9",
        "--",
    ]
    spec = {"argv": [*watched, *kernel], "display_name": "Python (gpuleak)", "language": "python"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.json").write_text(json.dumps(spec, indent=1))
        Path(folder).chmod(0o755)
        place = KernelSpecManager().install_kernel_spec(
            folder, "gpuleak", user=not prefix, prefix=prefix
        )
    print(f"Installed the kernel Python (gpuleak) in {place}")
    return 0


def _show(flags: list[str], mark: int = 0) -> None:
    from IPython.display import display

    report = _library.report(mark)
    if report is None:
        print("gpuleak: nothing has been made on a GPU yet.")
        return
    text, page = (
        _command.output("report", *flags, "-f", name, "-", given=json.dumps(report.data))
        for name in ("text", "html")
    )
    style = "width:100%;height:42em;border:0"
    frame = f'<iframe sandbox=allow-scripts style="{style}" srcdoc="{html.escape(page)}"></iframe>'
    display({"text/plain": text, "text/html": f"<pre>{html.escape(text)}</pre>{frame}"}, raw=True)


def load(shell: Any) -> None:  # noqa: ANN401
    compile_to_file = shell.compile.cache
    running = 0

    def name_cell(code: str, number: int = 0, raw_code: str | None = None) -> str:
        nonlocal running
        file: str = compile_to_file(code, number, raw_code=raw_code)
        # The body of %%gpuleak runs as a cell of its own, and keeps the number that the user sees.
        running = running if code.startswith(_BODY) else number
        _library.call("name_cell", file, running, code)
        return file

    def gpuleak(line: str, cell: str | None = None) -> None:
        """%gpuleak shows what is held now. %%gpuleak shows what its cell leaves behind.

        With -v or --verbose, either shows every site and every frame."""
        from IPython.core.error import UsageError

        flags = line.partition("#")[0].split()
        for flag in flags:
            if flag not in ("-v", "--verbose"):
                raise UsageError(f"%gpuleak takes only -v, and not {flag}")
        if not is_active():
            raise NotActiveError(_HOW)
        if cell is None:
            _show(flags)
            return
        mark = _library.call("mark")
        result = shell.run_cell(f"{_BODY} {line}\n{cell}")
        release_what_waits()
        _show(flags, mark)
        if not result.success:
            raise CellError("the cell failed")

    shell.compile.cache = name_cell
    shell.register_magic_function(gpuleak, "line_cell")

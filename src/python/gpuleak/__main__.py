"""Usage: python -m gpuleak [flags] SCRIPT [ARGUMENT...]
       python -m gpuleak [flags] -m MODULE [ARGUMENT...]
       python -m gpuleak install-kernel [--sys-prefix]

Runs a script under gpuleak. The flags are those of `gpuleak run --help`.
install-kernel adds a Jupyter kernel that runs under gpuleak.
"""

from __future__ import annotations

import re
import sys

from . import _command


def count_flag_words(words: list[str]) -> int:
    """How many of the first words are for `gpuleak run`. Its help says which flags take a value."""
    rows = re.findall(
        r"^  (?:(-\w), |    )(--[\w-]+) [A-Z]+ ", _command.output("run", "--help"), re.M
    )
    with_value = {flag for row in rows for flag in row}
    count = 0
    while count < len(words) and re.match(r"--\w|-[oq]$", words[count]):
        count += 2 if words[count] in with_value else 1
    return count


def interpreter_flags(words: list[str]) -> list[str]:
    """What stood before `-m gpuleak`, such as -O or -X dev."""
    before = _command.own_command_line()[: -len(words) - 1]
    return before[:-1] if before[-1:] == ["-m"] else []


def main(words: list[str]) -> int:
    if words[:1] == ["install-kernel"]:
        from . import notebook

        return notebook.install_kernel(words[1:])
    if words[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return 0
    if words == ["--version"]:
        _command.become("--version")
    count = count_flag_words(words)
    flags, program = words[:count], words[count + (words[count : count + 1] == ["--"]) :]
    if not program:
        print(__doc__, end="", file=sys.stderr)
        return 2
    _command.become("run", *flags, "--", sys.executable, *interpreter_flags(words), *program)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

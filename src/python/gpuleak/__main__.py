"""Usage: python -m gpuleak [flags] SCRIPT [ARGUMENT...]
       python -m gpuleak [flags] -m MODULE [ARGUMENT...]
       python -m gpuleak COMMAND [ARGUMENT...]
       python -m gpuleak install-kernel [--sys-prefix]

Runs a script under gpuleak. The flags are those of `gpuleak run --help`.
COMMAND is any of those of `gpuleak --help`, such as top.
install-kernel adds a Jupyter kernel that runs under gpuleak.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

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


def is_command(word: str) -> bool:
    """A script or a package of the same name comes first."""
    if not word.isalpha() or Path(word).is_file() or Path(word, "__main__.py").is_file():
        return False
    return word in re.findall(r"^  ([a-z]+) ", _command.output("--help"), re.M)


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
    if words in (["--version"], ["--library"]) or (words and is_command(words[0])):
        _command.become(*words)
    count = count_flag_words(words)
    flags, program = words[:count], words[count + (words[count : count + 1] == ["--"]) :]
    if not program:
        print(__doc__, end="", file=sys.stderr)
        return 2
    _command.become("run", *flags, "--", sys.executable, *interpreter_flags(words), *program)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

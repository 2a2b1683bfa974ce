#!/bin/sh
# Usage: embed.sh FILE...
# Prints the bytes of the files as the items of a C array.
set -eu
bytes=$(od -An -v -tu1 "$@")
printf '%s\n' "$bytes" | sed 's/[0-9][0-9]*/&,/g'

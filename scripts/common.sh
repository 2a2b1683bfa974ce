# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the checkout.
# shellcheck disable=SC2034  # the variables are for the scripts that source this

set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Downloaded tools live outside the checkout, and serve every clone.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpuleak
# The distribution's Python, which sees the distribution's packages.
python=/usr/bin/python3

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "there is no sudo; run this as root, then try again: $*"
    fi
}

# packages_of GROUP...: their packages in packages.txt, one to a line.
packages_of() {
    local group
    for group; do
        awk -v group="$group" '$1 == group { for (i = 2; i <= NF; i++) print $i }' \
            scripts/packages.txt
    done | sort -u
}

# install_packages GROUP...: installs those of their packages that are missing.
install_packages() {
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        say "Without apt-get, nothing is installed. scripts/packages.txt lists what is needed."
        return
    fi
    for package in $(packages_of "$@"); do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive
        apt-get -qq -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300 -o DPkg::Use-Pty=0)
    # One broken source, such as a third party's, must not stop an install from the others.
    as_root "${apt[@]}" update >&2 || say "Some package lists could not be updated."
    quietly as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# quietly COMMAND...: shows its output, less Ninja's count of steps, only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$* failed:"$'\n'"$(grep -v '^\[[0-9]*/' <<<"$output")"
}

# python_tools NAME REQUIREMENTS: keeps a virtual environment with these in the cache, and prints
# its folder.
python_tools() {
    local folder=$cache/$1
    if ! cmp -s "$2" "$folder/installed.txt"; then
        say "Installing $2 in $folder"
        rm -rf "$folder"
        "$python" -m venv "$folder"
        "$folder/bin/pip" install --quiet --requirement "$2" >&2
        cp "$2" "$folder/installed.txt"
    fi
    echo "$folder"
}

# configure FOLDER [MESON OPTION...]: sets a build folder up, or gives it these options.
configure() {
    if [[ ! -f $1/build.ninja ]]; then
        quietly meson setup "$@"
    elif (($# > 1)); then
        quietly meson setup --reconfigure "$@"
    fi
}

# build FOLDER [MESON OPTION...]
build() {
    say "Building in $1"
    configure "$@"
    quietly ninja -C "$1" -k 0
}

# run_tests FOLDER [PYTEST ARGUMENT...]: tests a build, and leaves the outcome in FOLDER/results.xml.
# The words of the array `launcher` go before pytest's.
launcher=()
run_tests() {
    local folder=$1 status=0
    shift
    rm -f "$folder/results.xml"
    "${launcher[@]}" "$python" -m pytest --quiet --build-dir="$folder" \
        --junitxml="$folder/results.xml" --numprocesses=auto --maxprocesses=8 --dist=loadfile \
        "$@" || status=$?
    [[ ! -f $folder/results.xml ]] || "$python" scripts/tally.py "$folder/results.xml"
    return "$status"
}

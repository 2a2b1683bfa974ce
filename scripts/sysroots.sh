# shellcheck shell=bash disable=SC2154  # $cache is from common.sh, which is sourced first
# Fetches other systems' files into the cache, to build or run against. Nothing is installed.
# ARCH is x86_64 or aarch64.

# debian_root ARCH GROUP: unpacks a group of packages.txt from Debian 12, and prints the folder.
debian_root() {
    local arch=$1 packages root
    local -A debian_name=([x86_64]=amd64 [aarch64]=arm64)
    packages=$(packages_of "$2" | paste -sd,)
    root=$cache/debian-$arch-$2-$(cksum <<<"$packages" | cut -d' ' -f1)
    if [[ ! -d $root ]]; then
        say "Unpacking Debian's $arch packages into $root"
        mkdir -p "$cache"
        rm -rf "$root.partial"
        mmdebstrap --quiet --mode=chrootless --variant=extract --arch="${debian_name[$arch]}" \
            --aptopt='Acquire::Retries "3"' --include="$packages" bookworm "$root.partial" >&2 ||
            die "could not fetch Debian's packages: $packages"
        # Under qemu these would hide the real ones.
        rm -rf "${root:?}".partial/{dev,tmp,var}
        mv "$root.partial" "$root"
    fi
    echo "$root"
}

# Prints the conda client that is installed, or fails.
conda_client() {
    command -v micromamba mamba conda | head -n 1 | grep .
}

# glibc_root ARCH VERSION: fetches that glibc from conda-forge, and prints the folder.
glibc_root() {
    local arch=$1 version=$2
    local -A package=([x86_64]=sysroot_linux-64 [aarch64]=sysroot_linux-aarch64)
    local prefix=$cache/glibc-$version-$arch
    if [[ ! -f $prefix/complete ]]; then
        say "Fetching glibc $version for $arch into $prefix"
        rm -rf "$prefix"
        "$(conda_client)" create --quiet --yes --prefix "$prefix" --override-channels \
            --channel conda-forge "${package[$arch]}=$version" >&2 ||
            die "could not fetch glibc $version"
        touch "$prefix/complete"
    fi
    echo "$prefix/$arch-conda-linux-gnu/sysroot"
}

# glibc_flags ARCH FOLDER: the flags, one to a line, that make GCC build against that glibc alone.
glibc_flags() {
    printf '%s\n' "--sysroot=$2" "-B$2/usr/lib64" "-L$2/usr/lib64" "-Wl,-rpath-link,$2/lib64" \
        -nostdinc "-isystem$("$1-linux-gnu-gcc" -print-file-name=include)" "-isystem$2/usr/include"
    grep -q reallocarray "$2/usr/include/stdlib.h" ||
        printf '%s\n' -D_GNU_SOURCE "-include$PWD/cross/old_glibc.h"
}

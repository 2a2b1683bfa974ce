# shellcheck shell=bash disable=SC2154  # common.sh is sourced first
# Prepares a build that runs on any Linux with an old glibc. Sourcing it takes the architecture off
# the script's arguments, sets $arch and $folder, and writes $folder/cross.ini. The reporter's
# libraries are linked into the command, so none can reach the watched program.

source scripts/sysroots.sh

# The newest glibc on conda-forge that is no newer than a Jetson TX2's 2.27.
oldest_glibc=2.17
# The packages whose static libraries are linked in, and the archive of each.
declare -A linked=(
    [libdw-dev]=dw [libelf-dev]=elf [libjansson-dev]=jansson [libstdc++-12-dev]=stdc++
    [zlib1g-dev]=z [liblzma-dev]=lzma [libbz2-dev]=bz2
)

arch=$(uname -m)
if (($#)) && [[ $1 != -* ]]; then
    arch=$1
    shift
fi
[[ $arch == x86_64 || $arch == aarch64 ]] || die "'$arch' is neither x86_64 nor aarch64"
triplet=$arch-linux-gnu
folder=$PWD/build-${0##*/}-$arch

# pkg_config_file NAME LIBS: Debian's description of a library, pointed at our archives.
pkg_config_file() {
    grep -E '^(Name|Description|Version):' "$debian/usr/lib/$triplet/pkgconfig/$1.pc"
    echo "Libs: -L\${pcfiledir} $2"
}

# Gathers the archives in a folder that holds no shared library for the linker to prefer.
gather_archives() {
    local name
    mkdir -p "$folder/static"
    for name in "${linked[@]}"; do
        ln -sf "$(find "$debian/usr/lib" -name "lib$name.a")" "$folder/static/"
    done
    pkg_config_file libdw '-ldw -lelf -lz -llzma -lbz2 -ldl -pthread' >"$folder/static/libdw.pc"
    pkg_config_file libelf '-lelf -lz' >"$folder/static/libelf.pc"
    pkg_config_file jansson -ljansson >"$folder/static/jansson.pc"
}

# Prints the compiler, with the flags that make it see the old glibc and the archives.
compiler() {
    local glibc
    printf '%s\n' "$triplet-gcc" "-L$folder/static"
    if conda_client >/dev/null; then
        glibc=$(glibc_root "$arch" $oldest_glibc)
        glibc_flags "$arch" "$glibc"
    else
        say "Without micromamba or conda, the bundle needs a glibc as new as this machine's."
    fi
    echo "-idirafter$debian/usr/include"
}

cross_file() {
    local words
    words=$(compiler | sed "s/.*/'&'/" | paste -sd,)
    cat <<EOF
[binaries]
c = [$words]
ar = '$triplet-ar'
strip = '$triplet-strip'
pkgconfig = 'pkg-config'
python = '$python'

[properties]
needs_exe_wrapper = true
pkg_config_libdir = '$folder/static'

[host_machine]
system = 'linux'
cpu_family = '$arch'
cpu = '$arch'
endian = 'little'
EOF
}

copy_licences() {
    local package licences=$1/share/licenses/gpuleak
    install -D -m 644 COPYING "$licences/COPYING"
    for package in "${!linked[@]}" uthash-dev; do
        # A -dev package's notice may be a link to that of its library.
        install -m 644 "$debian/usr/share/doc/$package/copyright" "$licences/${package%-dev}"
    done
    install -m 644 /usr/share/common-licenses/{GPL-2,GPL-3,LGPL-2,LGPL-2.1,LGPL-3} "$licences"
}

groups=(build bundle)
[[ $arch == "$(uname -m)" ]] || groups+=("to-$arch")
install_packages "${groups[@]}"
debian=$(debian_root "$arch" bundled)
gather_archives
# Meson reads a cross file only once, so a new one needs a new build folder.
cross_file >"$folder/cross.new"
cmp -s "$folder/cross.new" "$folder/cross.ini" || rm -rf "$folder/meson"
mv "$folder/cross.new" "$folder/cross.ini"

"""Each way of installing gives a gpuleak that finds a leak, outside the checkout.

These tests build what is committed, because they start from a clone.
"""

import os
import shutil
import subprocess

import pytest
from harness import ROOT
from installed import (
    assert_both_ways_find_the_leak,
    assert_leak_found,
    leaking_program,
    output_of,
)

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")

# A machine of its own: /usr/local and the linker's caches are layered over, and then forgotten.
PRIVATE_SYSTEM = """
set -e
mkdir layers
mount -t tmpfs none layers
mkdir layers/etc layers/work
mount -t overlay -o lowerdir=/etc,upperdir=layers/etc,workdir=layers/work none /etc
for folder in /usr/local/bin /usr/local/include /usr/local/lib /usr/local/share \
        /var/cache/ldconfig; do
    [ ! -d $folder ] || mount -t tmpfs none $folder
done
"""


def build_from(source, *options):
    output_of("meson", "setup", "-Dbuildtype=plain", *options, source / "build", source)
    output_of("ninja", "-C", source / "build")
    return source / "build"


def configure(build, prefix, libdir):
    output_of("meson", "configure", build, f"--prefix={prefix}", f"--libdir={libdir}")


def install(build, prefix, libdir="lib", *options):
    configure(build, prefix, libdir)
    output_of("meson", "install", "-C", build, *options)


@pytest.fixture(scope="module")
def clone_build(tmp_path_factory):
    """The build folder of a clone, made from a git URL."""
    clone = tmp_path_factory.mktemp("clone")
    output_of("git", "clone", ROOT.as_uri(), clone)
    return build_from(clone)


def test_a_build_from_a_git_url_works_in_place(gpuleak, clone_build):
    assert_both_ways_find_the_leak(gpuleak, clone_build / "libgpuleak.so", clone_build / "gpuleak")


@pytest.mark.parametrize("libdir", ["lib", "lib64", "lib/x86_64-linux-gnu"])
def test_install_into_any_prefix(gpuleak, clone_build, libdir):
    prefix = gpuleak.folder / "prefix"
    install(clone_build, prefix, libdir)
    library = prefix / libdir / "libgpuleak.so"
    assert_both_ways_find_the_leak(gpuleak, library, prefix / "bin" / "gpuleak")


def test_a_staged_install_holds_what_a_package_needs(gpuleak, clone_build):
    stage = gpuleak.folder / "stage"
    install(clone_build, "/usr", "lib", "--destdir", stage)
    files = {str(path.relative_to(stage / "usr")) for path in stage.rglob("*") if path.is_file()}
    assert files >= {
        "bin/gpuleak",
        "include/gpuleak.h",
        "lib/libgpuleak.so",
        "share/bash-completion/completions/gpuleak",
        "share/man/man1/gpuleak.1",
    }


def test_pkg_config_finds_the_header(gpuleak, clone_build):
    prefix = gpuleak.folder / "prefix"
    install(clone_build, prefix)
    [description] = prefix.rglob("gpuleak.pc")
    env = {**os.environ, "PKG_CONFIG_PATH": str(description.parent)}
    flags = output_of("pkg-config", "--cflags", "--libs", "gpuleak", env=env).split()
    assert flags == [f"-I{prefix}/include"]


def test_a_build_from_the_dist_tarball_without_cuda(gpuleak, clone_build):
    output_of("meson", "dist", "--no-tests", "--formats=gztar", "-C", clone_build)
    [tarball] = (clone_build / "meson-dist").glob("*.tar.gz")
    output_of("tar", "-xf", tarball, "-C", gpuleak.folder)
    [source] = gpuleak.folder.glob("gpuleak-*")
    prefix = gpuleak.folder / "prefix"
    install(build_from(source, "-Dcuda=disabled"), prefix)
    shutil.rmtree(source)
    assert_both_ways_find_the_leak(gpuleak, prefix / "lib/libgpuleak.so", prefix / "bin/gpuleak")


def test_the_bare_name_works_after_a_system_install(gpuleak, clone_build):
    unshare = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user may not make a mount namespace")
    configure(clone_build, "/usr/local", "lib")
    output_of("ninja", "-C", clone_build)  # while the tools in /usr/local are still in sight
    script = f"""{PRIVATE_SYSTEM}
        "$1" install --no-rebuild -C "$2"
        GPULEAK_JSON=$3 LD_PRELOAD=libgpuleak.so "$4"
    """
    arguments = [shutil.which("meson"), clone_build, gpuleak.json_path, leaking_program(gpuleak)]
    assert_leak_found(gpuleak.run(*unshare, "sh", "-c", script, "sh", *arguments, preload=False))

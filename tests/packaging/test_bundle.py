"""The bundle runs wherever it is unpacked, and needs nothing but an old glibc."""

import re
import shutil

import pytest
from harness import ROOT
from installed import GLIBC, assert_both_ways_find_the_leak, needed_by, output_of

BINARIES = ["bin/gpuleak", "lib/libgpuleak.so"]

pytestmark = pytest.mark.skipif(
    not shutil.which("apt-get"), reason="scripts/bundle needs Debian or Ubuntu"
)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    tarball = output_of(ROOT / "scripts" / "bundle").strip()
    output_of("tar", "-xf", tarball, "-C", folder, "--strip-components=1")
    return folder


def test_it_finds_a_leak(gpuleak, bundle):
    assert_both_ways_find_the_leak(gpuleak, bundle / "lib/libgpuleak.so", bundle / "bin/gpuleak")


def test_it_finds_a_leak_through_links(gpuleak, bundle):
    for name in BINARIES:
        (gpuleak.folder / name.replace("/", "-")).symlink_to(bundle / name)
    library, command = gpuleak.folder / "lib-libgpuleak.so", gpuleak.folder / "bin-gpuleak"
    assert_both_ways_find_the_leak(gpuleak, library, command)


def test_it_brings_no_other_library(bundle):
    assert [path.name for path in bundle.rglob("*.so*")] == ["libgpuleak.so"]
    for name in BINARIES:
        assert [library for library in needed_by(bundle / name) if not GLIBC.match(library)] == []


@pytest.mark.parametrize("name", BINARIES)
def test_it_needs_no_glibc_newer_than_2_17(bundle, name):
    if not any(map(shutil.which, ["micromamba", "mamba", "conda"])):
        pytest.skip("the old glibc comes from conda-forge, and micromamba is not installed")
    versions = re.findall(r"GLIBC_2\.(\d+)", output_of("readelf", "-V", bundle / name))
    assert max(map(int, versions)) <= 17


def test_it_holds_the_header_the_manual_and_the_licences(bundle):
    assert (bundle / "include/gpuleak.h").is_file()
    assert (bundle / "share/man/man1/gpuleak.1").is_file()
    licences = {path.name for path in (bundle / "share/licenses/gpuleak").iterdir()}
    assert licences >= {"COPYING", "libdw", "libjansson", "libstdc++-12", "uthash", "LGPL-3"}

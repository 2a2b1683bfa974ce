"""What the tests of installing and of the bundle share."""

import re
import subprocess

SYSTEM_PATH = "/usr/bin:/bin"
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")


def output_of(*command, **options):
    """Runs a command that has to succeed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needed_by(path):
    return set(re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-d", path)))


def leaking_program(gpuleak):
    return gpuleak.compile("one_leak.c", "-lOpenCL")


def assert_leak_found(run):
    assert run.status == 0, run.stderr
    site = run.report.site_at("one_leak.c", "leak")
    assert (site["live_count"], site["live_bytes"]) == (1, 4096)
    assert "one_leak.c:6" in run.stderr


def assert_both_ways_find_the_leak(gpuleak, library, command):
    """The library has to find its reporter, and the command its library, without help from PATH."""
    program = leaking_program(gpuleak)
    assert_leak_found(gpuleak.run(program, LD_PRELOAD=library, PATH=SYSTEM_PATH))
    gpuleak.json_path.unlink()
    words = [command, "run", "--json", gpuleak.json_path, "--", program]
    assert_leak_found(gpuleak.run(*words, preload=False, PATH=SYSTEM_PATH))

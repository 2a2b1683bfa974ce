"""The commands of the sample CI jobs fail on a leak, and leave what the jobs upload."""

import json
import os
from xml.etree import ElementTree

import pytest
from harness import ROOT

yaml = pytest.importorskip("yaml")


def run_job(gpuleak, commands):
    script = gpuleak.folder / "run-tests"
    program = gpuleak.compile("one_leak.c", "-lOpenCL")
    script.write_text(f"#!/bin/sh\n{program}\n{program}\n")
    script.chmod(0o755)
    path = f"{gpuleak.command.parent}:{os.environ['PATH']}"
    runs = [gpuleak.run("sh", "-c", command, preload=False, PATH=path) for command in commands]
    assert [run.status for run in runs] == [1, 0, 0], runs
    return runs


def test_github(gpuleak):
    steps = yaml.safe_load((ROOT / "examples/ci/github.yml").read_text())["jobs"]["leaks"]["steps"]
    runs = run_job(gpuleak, [step["run"] for step in steps if "run" in step])
    assert runs[1].stdout.startswith("::error file=") and "one_leak.c,line=" in runs[1].stdout
    sarif = json.loads((gpuleak.folder / steps[-1]["with"]["sarif_file"]).read_text())
    assert sarif["runs"][0]["results"][0]["ruleId"] == "leak"


def test_gitlab(gpuleak):
    job = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_text())["gpu-leaks"]
    run_job(gpuleak, job["script"] + job["after_script"])
    results = ElementTree.parse(gpuleak.folder / job["artifacts"]["reports"]["junit"])
    assert "one_leak.c" in results.find(".//failure").get("message")
    assert all((gpuleak.folder / path).exists() for path in job["artifacts"]["paths"])

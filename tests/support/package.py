"""Runs the Python package, from the checkout or from an environment that it is installed in."""

import json
import os
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

from harness import ROOT, source_path


class Package:
    def __init__(self, gpuleak, python=sys.executable, installed=False):
        self.gpuleak = gpuleak
        self.python = python
        self.variables = {
            "OCL_ICD_VENDORS": os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/"),
            "OPENCV_OPENCL_DEVICE": ":CPU:",
            "PYTHONDONTWRITEBYTECODE": 1,
            "JUPYTER_DATA_DIR": gpuleak.folder / "jupyter",
            "IPYTHONDIR": gpuleak.folder / "ipython",
            "PYTEST_CURRENT_TEST": None,
            "PYTHONPATH": None if installed else ROOT / "src" / "python",
        }
        if not installed:
            self.variables["PATH"] = f"{gpuleak.command.parent}:{os.environ['PATH']}"
            self.variables["PYTEST_PLUGINS"] = "gpuleak.pytest_plugin"

    def run(self, *words, **variables):
        return self.gpuleak.run(self.python, *words, preload=False, **self.variables, **variables)

    def pytest(self, suite, *flags):
        """Runs a copy of a folder of tests. Returns the run, and from its JUnit XML each test's
        failure, or None."""
        shutil.copytree(source_path(suite), self.gpuleak.folder / "suite", dirs_exist_ok=True)
        run = self.run("-m", "pytest", "--junitxml=results.xml", *flags, "suite")
        results = self.gpuleak.folder / "results.xml"
        assert results.exists(), run.stdout + run.stderr
        failures = {
            case.get("name"): "".join(part.text or "" for part in case) or None
            for case in ElementTree.parse(results).iter("testcase")
        }
        return run, failures

    def notebook(self, *cells):
        """Installs the kernel, and runs cells in it. Returns the run, and each cell's output by
        its MIME type."""
        installing = self.run("-m", "gpuleak", "install-kernel")
        assert installing.status == 0, installing.stderr
        run = self.run(Path(__file__).with_name("run_cells.py"), *cells)
        assert run.status == 0, run.stderr
        return run, json.loads(run.stdout)

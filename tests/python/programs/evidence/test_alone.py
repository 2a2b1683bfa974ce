"""Each of these shows by itself whether it leaks. Those whose names start with test_bad do."""

import logging
import os
import subprocess
import sys
import unittest

import installed
import pytest


def test_bad_list_in_a_package():
    installed.keep_all()


def test_bad_last_and_history():
    installed.keep_last_and_all()


def test_bad_linked_list():
    installed.link()


def test_bad_dict_called_cache():
    installed.keep_in_a_dict()


def test_bad_memo_of_a_method():
    installed.Model().weights()


class TestClass:
    def test_bad_method(self, tmp_path, caplog):
        logging.warning("once")
        assert len(caplog.records) == 1 and not [*tmp_path.iterdir()]
        (tmp_path / "file").touch()
        installed.keep_all()

    def test_keeps_an_attribute(self):
        self.block = installed.block()


class Case(unittest.TestCase):
    def test_bad_with_subtests(self):
        with self.subTest(number=1):
            installed.keep_all(512)


def run_python(code):
    variables = {**os.environ, "PYTHONPATH": os.path.dirname(installed.__file__)}
    subprocess.run([sys.executable, "-c", f"import installed; {code}"], check=True, env=variables)


def test_bad_child():
    run_python("import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(installed.block()))")


def test_healthy_child():
    run_python("installed.block()")


def test_first_use():
    installed.table()


def test_keeps_the_last_three():
    installed.keep_three()


def test_logs_a_block():
    logging.warning("made %s", installed.block())


def test_makes_garbage():
    cycle = [installed.block()]
    cycle.append(cycle)


@pytest.mark.gpuleak_once
def test_must_run_once():
    installed.look_up(1 << 21)


def test_cannot_be_repeated():
    assert 1 << 22 not in installed.by_size
    installed.look_up(1 << 22)

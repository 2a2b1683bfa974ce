"""Only the other tests show whether these leak."""

import installed
import pytest

borrowed = []


class Estimator:
    def fit(self):
        self.weights = installed.block()


@pytest.mark.parametrize("name", "abc")
def test_bad_store(name):
    installed.store(name)


@pytest.mark.parametrize("number", range(4))
def test_replaces_the_last(number):
    installed.keep_last()


@pytest.mark.parametrize("size", [64, 128, 256, 512, 1024])
def test_memo(size):
    installed.look_up(size)


@pytest.mark.parametrize("estimator", [Estimator() for _ in range(10)])
def test_fits_its_parameter(estimator):
    estimator.fit()


def test_takes():
    borrowed.append(installed.block())


def test_gives_back():
    borrowed.pop()
    assert not borrowed

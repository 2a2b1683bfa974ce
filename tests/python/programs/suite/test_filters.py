"""The tests whose names start with test_bad are to fail."""

import unittest

import filters
import pyopencl.tools as tools
import pytest

results = []


@pytest.fixture(scope="session")
def shared():
    return filters.image()


@pytest.fixture(scope="module")
def pool():
    return tools.MemoryPool(tools.ImmediateAllocator(filters.queue))


@pytest.fixture(scope="module")
def late():
    return filters.image()


@pytest.fixture
def own():
    return filters.image()


@pytest.fixture
def forgetful():
    results.append(filters.image())


def test_adds_in_place(shared):
    shared += 1


def test_with_a_fixture_of_its_own(own):
    assert (own + 1).get()[0] == 1


def test_asks_for_a_wider_fixture_half_way(own, request):
    request.getfixturevalue("late")


def test_gives_its_blocks_back(pool):
    filters.image(allocator=pool) + 1


def test_fills_caches():
    assert filters.weights(64).size + filters.table().size


def test_makes_a_cycle():
    cycle = [filters.image()]
    cycle.append(cycle)


def test_umat_temporaries():
    cv2 = pytest.importorskip("cv2")
    frame = cv2.UMat(256, 256, cv2.CV_8UC1)
    cv2.add(cv2.GaussianBlur(frame, (5, 5), 0), frame).get()


class Case(unittest.TestCase):
    def setUp(self):
        self.image = filters.image()

    def test_with_set_up(self):
        self.result = self.image + 1


@pytest.mark.gpuleak_ignore
def test_ignored():
    filters.remember()


@pytest.mark.gpuleak_max_peak("4MiB")
def test_under_its_peak(shared):
    for _ in range(10):
        filters.image().finish()


@pytest.mark.gpuleak_max_peak("4MiB")
def test_bad_peak():
    assert len([filters.image() for _ in range(5)]) == 5


def test_bad_history():
    filters.remember()


def test_bad_pool_block(pool):
    results.append(filters.image(allocator=pool))


def test_bad_fixture(forgetful):
    pass


def test_bad_assertion():
    frame = filters.image()
    assert not frame.size


def test_after_a_failure():
    filters.image()


@pytest.fixture(scope="module")
def log():
    return []


def test_bad_use_of_a_fixture_that_ends_with_it(log):
    log.append(filters.image())

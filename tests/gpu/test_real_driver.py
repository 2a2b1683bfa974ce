"""The tests of tests/cuda_tracking once more. Here their `cuda` fixture is the real driver."""

from cuda_tracking.test_cuda_facts import *  # noqa: F403
from cuda_tracking.test_cuda_lifetimes import *  # noqa: F403
from cuda_tracking.test_cuda_memory import *  # noqa: F403
from cuda_tracking.test_cuda_objects import *  # noqa: F403
from cuda_tracking.test_cuda_routes import *  # noqa: F403

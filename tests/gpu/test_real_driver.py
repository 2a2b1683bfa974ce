"""The tests of tests/preload/apis/cuda once more. Here their `cuda` fixture is the real driver."""

from test_cuda_facts import *  # noqa: F403
from test_cuda_lifetimes import *  # noqa: F403
from test_cuda_memory import *  # noqa: F403
from test_cuda_objects import *  # noqa: F403
from test_cuda_routes import *  # noqa: F403
from test_cuda_use import *  # noqa: F403

# The imports bring the marks of the tiers that run on the stand-in.
pytestmark = []

import pytest
from hypothesis import HealthCheck, settings

import clmath

pytest.register_assert_rewrite("support")

# A first call compiles kernels, so no example has a deadline.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def queue():
    """The queue of the default device, which PYOPENCL_CTX chooses."""
    return clmath.default_queue()

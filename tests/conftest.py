import pytest
from hypothesis import HealthCheck, settings

import clmath
from clmath._backends import DFT_BACKENDS, GEMM_BACKENDS
from clmath._lifetime import state_of

from support import require

pytest.register_assert_rewrite("twins")

# A first call compiles kernels, so no example has a deadline.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def queue():
    """The queue of the default device, which PYOPENCL_CTX chooses."""
    return clmath.default_queue()


def _absence(backend):
    return backend.absence(state_of(clmath.default_queue()).device)


def pytest_generate_tests(metafunc):
    """`gemm_backend` and `dft_backend` run a test on each backend that the default device can have."""
    for fixture, backends in [("gemm_backend", GEMM_BACKENDS), ("dft_backend", DFT_BACKENDS)]:
        if fixture in metafunc.fixturenames:
            wanted = [b for b in backends if b.name in ("clblast", "clfft") or not _absence(b)]
            metafunc.parametrize(fixture, wanted, indirect=True, ids=[b.name for b in wanted])


def _backend_name(request):
    absence = _absence(request.param)
    require(not absence, f"{request.param.name}: {absence}")
    return request.param.name


gemm_backend = pytest.fixture(_backend_name, name="gemm_backend")
dft_backend = pytest.fixture(_backend_name, name="dft_backend")

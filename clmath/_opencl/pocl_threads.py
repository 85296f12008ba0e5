"""Has PoCL keep each of its threads on one processor, if it is clmath that starts the driver.

The caller is still running when the threads wake, so Linux often puts two of them on one processor. A call of
under a few milliseconds is over before they are moved apart, and takes up to twice as long.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_AFFINITY = "POCL_AFFINITY"
# The names of these differ between PoCL's versions.
_THREAD_COUNTS = (
    "POCL_MAX_PTHREAD_COUNT",
    "POCL_PTHREAD_MIN_THREADS",
    "POCL_CPU_MAX_CU_COUNT",
    "POCL_CPU_MIN_CU_COUNT",
    "POCL_MAX_COMPUTE_UNITS",
)


@contextmanager
def pinning_pocl_threads() -> Iterator[None]:
    """PoCL reads the variable as it starts. It is then removed, so that child processes decide anew."""
    if not _has_a_thread_for_each_processor() or _AFFINITY in os.environ:
        yield
        return
    try:
        os.environ[_AFFINITY] = "1"
        yield
    finally:
        os.environ.pop(_AFFINITY, None)


def _has_a_thread_for_each_processor() -> bool:
    """PoCL pins thread i to processor i, even one that the process was told to keep off.

    With fewer threads, all processes would also crowd onto the first processors.
    """
    if sys.platform != "linux" or any(name in os.environ for name in _THREAD_COUNTS):
        return False
    return os.sched_getaffinity(0) == set(range(os.sysconf("SC_NPROCESSORS_ONLN")))

"""Lets a test of a path assert that this path ran."""

from contextlib import contextmanager
from unittest import mock

from clmath._opencl.launch import KernelLaunch


@contextmanager
def launched(queue=None):
    """Gives a list of the KernelCalls that run on `queue`, or on any, but for exact repeats of a call."""
    calls, run = [], KernelLaunch.run

    def recording(launch, on, *arguments):
        if queue is None or on == queue:
            calls.append(launch.call)
        return run(launch, on, *arguments)

    with mock.patch.object(KernelLaunch, "run", recording):
        yield calls

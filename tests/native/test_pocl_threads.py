"""PoCL's threads are pinned where that is safe, and only there."""

import json
import os
import sys

import pytest

from support import run_script

REPORT = """
import json, os, clmath
device = clmath.default_queue().device
masks = [sorted(os.sched_getaffinity(int(thread))) for thread in os.listdir("/proc/self/task")]
print(json.dumps([device.max_compute_units, masks, os.environ.get("POCL_AFFINITY")]))
"""


@pytest.fixture(autouse=True)
def processors(queue):
    is_pocl = queue.device.platform.name == "Portable Computing Language"
    if sys.platform != "linux" or not is_pocl or os.sched_getaffinity(0) != set(range(os.cpu_count())):
        pytest.skip("needs PoCL on all processors of a Linux machine")
    if os.cpu_count() < 2:
        pytest.skip("needs two processors")
    return list(range(os.cpu_count()))


def threads(start="", **variables):
    return json.loads(run_script(start + REPORT, env={"POCL_AFFINITY": None, **variables}).stdout)


def test_each_processor_gets_one_thread_and_the_caller_stays_free(processors):
    _, masks, variable = threads()
    assert masks[0] == processors
    assert sorted(mask for mask in masks if mask != processors) == [[each] for each in processors]
    assert variable is None


def test_the_users_choice_holds(processors):
    _, masks, variable = threads(POCL_AFFINITY="0")
    assert all(mask == processors for mask in masks)
    assert variable == "0"


def test_fewer_threads_than_processors_stay_free(processors):
    units, masks, _ = threads(POCL_MAX_PTHREAD_COUNT="1")
    assert units == 1
    assert all(mask == processors for mask in masks)


def test_no_thread_leaves_the_processors_of_its_process(processors):
    _, masks, _ = threads(f"import os; os.sched_setaffinity(0, {processors[1:]})")
    assert all(mask == processors[1:] for mask in masks)

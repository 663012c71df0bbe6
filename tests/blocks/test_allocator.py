import os
import platform
import subprocess
import sys

import pytest

PROGRAM = """
import resource, numpy as np
from dfuzzy.blocks.tasks import call

def faults():
    # Many at once, so that no hole in the heap can take them. The first round grows the heap.
    [np.ones(2**17) for _ in range(30)]
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(5):
        [np.ones(2**17) for _ in range(30)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

print(call(faults))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has the setting")
@pytest.mark.parametrize(
    ("threshold", "is_reused"), [("65536", True), ("4096", False), (None, True)]
)
def test_tasks_reuse_freed_memory_unless_the_user_chose_otherwise(threshold, is_reused):
    environment = os.environ | ({"MALLOC_TRIM_THRESHOLD_": threshold} if threshold else {})
    faults = int(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment))
    assert (faults < 10 * 2**20 // os.sysconf("SC_PAGE_SIZE")) == is_reused

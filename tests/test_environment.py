"""What the core asks of the machine. Each test needs a process of its own."""

import os
import subprocess
import sys


def printed(script, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.check_output(
        [sys.executable, "-c", script], env=inherited | environment, text=True
    ).split()


def test_kernels_run_where_numba_has_nowhere_to_keep_them():
    script = """
import importlib, pkgutil, numpy as np, rtm_core
for module in pkgutil.walk_packages(rtm_core.__path__, "rtm_core."):
    importlib.import_module(module.name)
means = rtm_core.regions.pooling.region_means
print(means(np.zeros((1, 2), "i4"), 1, np.array([[[1.0], [3.0]]])).item(), means.stats.cache_path)
"""
    # The only place that numba may use is one that is not set, as when all of its places are read-only.
    assert printed(script, NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator") == ["2.0", "None"]


def test_rtm_threads_limits_opencv_and_blas():
    script = """
import cv2, threadpoolctl
from rtm_core.parallel import map_in_order
cv2.setNumThreads(8)
def threads(_):
    return max(cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
print(*map_in_order(threads, [0]))
"""
    assert printed(script, RTM_THREADS="1") == ["1"]

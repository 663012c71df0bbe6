"""When the C library gives the freed memory of tasks back. Only glibc has these controls."""

import ctypes
import os
import platform
from functools import cache
from typing import Any

import numpy as np

_DASK_TRIM_THRESHOLD = "65536"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from mallopt(3)
_REUSED_BYTES = 2**25  # where glibc's own threshold ends up, if nothing sets it


@cache
def reuse_freed_memory() -> None:
    """Undo Dask's default, under which each array is mapped anew and a pass takes twice as long.

    A threshold that the user has chosen stays.
    """
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == _DASK_TRIM_THRESHOLD and (glibc := _glibc()):
        glibc.mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES)
        glibc.mallopt(_M_TRIM_THRESHOLD, 2 * _REUSED_BYTES)
    else:
        # Unless they were set, glibc raises its thresholds to suit the largest array yet freed.
        np.empty(_REUSED_BYTES - 2**16, np.uint8)


def return_freed_memory() -> None:
    """The memory of freed blocks is in pieces too small for a table, but counts against a limit."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> Any:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

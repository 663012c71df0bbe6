"""What the driver and a worker have room for. A job that needs more is refused."""

from dfuzzy.blocks.rows import Rows
from dfuzzy.blocks.tasks import worker_sizes
from dfuzzy.errors import InputError

_LIBRARY_BYTES = 350 * 10**6
_BLOCKS_A_THREAD = 4  # the input, its floats, the output and the next input
_USABLE_FRACTION = 0.8  # above this, Dask pauses a worker
_SMALL_BYTES = 10**8
_MOST_VALUES = 2**25


def check_memory(rows: Rows, broadcast_bytes: int, answer_bytes: int) -> None:
    """Each worker has `broadcast_bytes` and blocks, and the driver those bytes and the answer."""
    block = rows.bounds[1] * rows.width * rows.float_dtype.itemsize
    for limit, threads in worker_sizes():
        used = _LIBRARY_BYTES + broadcast_bytes + threads * _BLOCKS_A_THREAD * block
        needed = used / _USABLE_FRACTION
        if 0 < limit < needed:
            remedy = "lower `max_fit_samples`" if broadcast_bytes > block else "use fewer threads"
            raise InputError(
                f"this job needs {needed / 1e9:.2f} GB on each worker, but one has "
                f"{limit / 1e9:.2f} GB; raise its memory limit, or {remedy}"
            )
    needed = _LIBRARY_BYTES + broadcast_bytes + answer_bytes
    if needed > _LIBRARY_BYTES + _SMALL_BYTES and needed > (limit := own_memory()):
        remedy = (
            "lower `max_fit_samples`"
            if broadcast_bytes > answer_bytes
            else "fit fewer rows and predict the others"
        )
        raise InputError(
            f"this job needs {needed / 1e9:.2f} GB in the process that runs it, which has "
            f"{limit / 1e9:.2f} GB; raise its memory limit, or {remedy}"
        )


def own_memory() -> int:
    """The bytes that this process may have: those of the machine, or of its container."""
    from distributed.system import memory_limit  # slow to load, so small jobs do not ask

    return int(memory_limit())


def most_rows(width: int) -> int:
    """How many rows of this width the driver takes for a picture, a score or a description."""
    return max(3, _MOST_VALUES // width)

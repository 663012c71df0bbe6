"""The engine: rows in blocks, and kernels mapped over them on the current Dask scheduler."""

from dfuzzy.blocks.holding import fetch, hold, hold_all, hold_each, hold_part
from dfuzzy.blocks.inputs import Samples, as_rows, as_weights, column_names, row_names
from dfuzzy.blocks.memory import check_memory
from dfuzzy.blocks.rows import Rows, block_bounds, even_bounds
from dfuzzy.blocks.stages import Checkpoint, kept, staged, stored
from dfuzzy.blocks.survey import sample_and_survey
from dfuzzy.blocks.tasks import Broadcast, broadcast, run_each, run_here, single_threaded_blas

__all__ = [
    "Broadcast",
    "Checkpoint",
    "Rows",
    "Samples",
    "as_rows",
    "as_weights",
    "block_bounds",
    "broadcast",
    "check_memory",
    "column_names",
    "even_bounds",
    "fetch",
    "hold",
    "hold_all",
    "hold_each",
    "hold_part",
    "kept",
    "row_names",
    "run_each",
    "run_here",
    "sample_and_survey",
    "single_threaded_blas",
    "staged",
    "stored",
]

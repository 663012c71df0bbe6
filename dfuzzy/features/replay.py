"""Run a network on a GPU as one recorded CUDA graph.

A pass is hundreds of calls into PyTorch. Each would wait for the GIL behind the decoding threads.
"""

import warnings
from typing import Any

from dfuzzy.features.preprocessing import Step


class Replay:
    """`step` on a GPU, from a batch on the CPU to a result on the CPU. For one thread at a time.

    It keeps one recording, and a smaller batch fills only part of it.
    """

    def __init__(self, step: Step, device: str) -> None:
        self._step, self._device = step, device
        self._can_record = True
        self._graph: Any = None
        self._batch: Any = ()
        self._result: Any = None

    def __call__(self, batch: Any) -> Any:
        import torch

        with torch.cuda.device(self._device):
            if self._can_record and len(batch) > len(self._batch):
                self._record(batch.to(self._device))
            if not self._can_record:
                return self._step(batch.to(self._device)).cpu()
            self._batch[: len(batch)].copy_(batch)
            self._graph.replay()
            return self._result[: len(batch)].cpu()

    def _record(self, batch: Any) -> None:
        import torch

        self._graph, self._batch, self._result = None, (), None  # frees its memory first
        self._step(batch)  # libraries set themselves up in the first pass
        self._can_record = not _waits_for_gpu(self._step, batch)
        if self._can_record:
            graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                result = self._step(batch)
            self._graph, self._batch, self._result = graph, batch, result


def _waits_for_gpu(step: Step, batch: Any) -> bool:
    """Such a step cannot be recorded, and a failed attempt may leave PyTorch in a bad state."""
    import torch

    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        step(batch)
    except RuntimeError:
        return True
    finally:
        torch.cuda.set_sync_debug_mode(before)
    return False

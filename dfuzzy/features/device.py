"""Where a network runs. A device travels as a name, and each worker looks up its own."""

import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from dfuzzy import progress
from dfuzzy.errors import InputError

_preferred = ContextVar("device", default="auto")
_turn = threading.Lock()


def check_device(device: object) -> str:
    """Return `device` as a name. What "auto" means may have been narrowed by `preferring`."""
    # A torch.device prints as its name.
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name := str(device).lower()):
        raise InputError(f"`device` must be auto, cpu, cuda or such as cuda:1; got {device!r}")
    return _preferred.get() if name == "auto" else name


def preferring(device: str) -> AbstractContextManager[None]:
    """Inside this context, run on `device` every network that names none of its own."""
    return progress.assigned(_preferred, check_device(device))


def find_device(name: str) -> str:
    """The device of this process that a checked name stands for."""
    import torch

    if name == "cpu":
        return name
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (number := int(name.partition(":")[2] or 0)) < count:
        return f"cuda:{number}"
    if name == "auto":
        return "cpu"
    found = f"finds {count or 'no'} GPU{'s' * (count > 1)}"
    reason = found if torch.backends.cuda.is_built() else "was built without CUDA"
    raise InputError(
        f"there is no device {name} where the network runs: PyTorch {torch.__version__} {reason}; "
        '`device="auto"` takes what there is'
    )


def has_fast_bytes() -> bool:
    """Whether PyTorch multiplies bytes with this CPU's vector instructions, and not one by one."""
    import torch

    has_instructions = torch.cpu.get_capabilities().get("avx2", False)
    return bool(has_instructions and torch.backends.mkldnn.is_available())


@contextmanager
def running_on(device: str) -> Iterator[None]:
    """Inside this context, a GPU is this thread's alone, and computes in full float32.

    The other threads decode meanwhile. TF32, which PyTorch uses for convolutions unasked, would
    round products to 10 bits.
    """
    import torch

    if device == "cpu":
        yield
        return
    settings = [torch.backends.cuda.matmul, torch.backends.cudnn.conv]
    with _turn, _naming_faults(device):
        before = [setting.fp32_precision for setting in settings]
        for setting in settings:
            setting.fp32_precision = "ieee"
        try:
            yield
        finally:
            for setting, precision in zip(settings, before, strict=True):
                setting.fp32_precision = precision


@contextmanager
def _naming_faults(device: str) -> Iterator[None]:
    """Say in one line that a GPU is full or does not work. Nobody may have asked for it."""
    import torch

    way_out = '`device="cpu"` does without it'
    try:
        yield
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
        reason = str(error).partition("\n")[0]
        if "out of memory" in reason:
            raise MemoryError(f"the GPU {device} is out of memory; {way_out}") from None
        raise InputError(f"the GPU {device} does not work ({reason}); {way_out}") from None

"""Where the work runs: on threads, on a cluster that we start, or on one that we join."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from dfuzzy.errors import InputError

DEFAULT_WAIT_SECONDS = 60.0

_SMALLEST_WORKER_BYTES = 500 * 10**6  # below this, the libraries alone get a worker paused
_LONGEST_WAIT_SECONDS = 7 * 24 * 3600
_LONGEST_SOCKET_FOLDER = 70  # a socket's whole path has at most 107 bytes
_WORKER_MODULES = [
    "distributed",
    "distributed.dashboard.worker",
    "dask.array",
    "dfuzzy.cluster.graph",
    "dfuzzy.io.open",
]


@dataclass(frozen=True)
class Compute:
    """The cluster options, checked."""

    workers: int | None = None
    memory_limit: str | None = None
    scheduler: str | None = None
    wait: float = DEFAULT_WAIT_SECONDS

    def __post_init__(self) -> None:
        if self.workers and self.scheduler is not None:
            raise InputError("give --workers or --scheduler, not both")
        if self.memory_limit is not None:
            if not self.workers:
                raise InputError("--memory-limit applies to --workers, which was not given")
            _check_memory_limit(self.memory_limit)
        if not 0 < self.wait <= _LONGEST_WAIT_SECONDS:
            raise InputError(f"--wait must be above 0 seconds, up to a week; got {self.wait:g}")
        self._address()

    def warm_up(self) -> None:
        """Begin to load what local workers need, while this process loads its own libraries."""
        if self.workers and _start_method() == "forkserver":
            from multiprocessing import forkserver

            forkserver.set_forkserver_preload(_WORKER_MODULES)
            forkserver.ensure_running()

    @contextmanager
    def running(self, inputs: Sequence[str], places: Mapping[str, str | None]) -> Iterator[None]:
        """Send Dask's work to the chosen place inside this context.

        Workers must see the same `inputs`, and be able to write in `places`, which go by role.
        """
        address = self._address()
        if not self.workers and address is None:
            yield
            return
        from dfuzzy.cli.connect import join_cluster, start_cluster
        from dfuzzy.cli.preflight import Preflight, watching

        with ExitStack() as stack:
            # What matters in these logs reaches us as an exception.
            for logger in map(logging.getLogger, ("distributed", "distributed.client", "tornado")):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
            if address is None:
                client = start_cluster(stack, self.workers, self.memory_limit, _start_method())
            else:
                client = join_cluster(stack, address, self.wait)
            preflight = Preflight(client, inputs, self.wait, is_ours=address is None)
            with watching(client, self.wait, preflight.check_newcomers):
                preflight.check({role: url for role, url in places.items() if url})
                yield

    def _address(self) -> str | None:
        """The scheduler to join, if any, with its protocol."""
        import dask

        address, origin = self.scheduler, "--scheduler"
        if address is None and not self.workers:
            address = dask.config.get("scheduler-address", None) or None
            origin = "DASK_SCHEDULER_ADDRESS"
        if address is None:
            return None

        from distributed.comm.addressing import get_address_host_port

        try:
            is_valid = 0 < get_address_host_port(str(address))[1] < 2**16
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError(f"{origin} must be like tcp://host:8786; got {address!r}")
        needs_tls = dask.config.get("distributed.comm.require-encryption")
        if needs_tls and address.startswith("tcp://"):
            raise InputError(f"Dask's settings require TLS, so {address} must start with tls://")
        return address if "://" in address else f"{'tls' if needs_tls else 'tcp'}://{address}"


def _start_method() -> str:
    """Forked workers share one import.

    Only on Linux is forking safe, and its server needs a socket among the temporary files.
    """
    has_room = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER
    return "forkserver" if sys.platform == "linux" and has_room else "spawn"


def _check_memory_limit(text: str) -> None:
    from dask.utils import parse_bytes

    try:
        size = parse_bytes(text)
    except ValueError:
        size = 0
    if size < _SMALLEST_WORKER_BYTES:
        raise InputError(f"--memory-limit must be 500MB or more, such as 2GB; got {text!r}")

"""Run the dfuzzy command on a local cluster, then print its tasks and traffic as JSON.

The first argument is the number of threads to cut passes for, or 0 for those that there are.
"""

import json
import logging
import sys
import time
from collections import Counter, defaultdict
from typing import Any

import dask
import numpy as np
import psutil
from dask.base import get_scheduler
from dask.utils import key_split
from distributed import SchedulerPlugin

from dfuzzy.blocks import tasks
from dfuzzy.cli import run
from dfuzzy.progress import logger


class Trace(logging.Handler, SchedulerPlugin):
    """Notes each task's time and worker, and the loopback's byte count around each stage."""

    def __init__(self) -> None:
        super().__init__()
        self.tasks: list[tuple[float, float, str, str]] = []
        self.stages: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2, np.int64))
        self.scheduler: Any = None
        self.sent = Counter[str]()

    def emit(self, record: logging.LogRecord) -> None:
        event = getattr(record, "event", None)
        if event is None or event.kind == "advance":
            return
        if self.scheduler is None:
            try:
                self.scheduler = get_scheduler().__self__.cluster.scheduler
            except AttributeError:  # on threads
                return
            self.scheduler.add_plugin(self, name="trace")
        counts = len(self.tasks), psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        self.stages[event.stage] += np.multiply(counts, -1 if event.kind == "start" else 1)
        if event.stage == "save" and event.kind != "start":
            self.sent = sum(get_scheduler().__self__.run(_bytes_sent).values(), Counter[str]())

    def transition(self, key: Any, start: str, finish: str, *_: Any, **news: Any) -> None:
        for span in news.get("startstops", ()) if finish == "memory" else ():
            if span["action"] == "compute":
                group = key[0] if isinstance(key, tuple) else key
                self.tasks.append((span["start"], span["stop"], group, news["worker"]))

    def figures(self, seconds: float) -> dict[str, Any]:
        """More workers cannot shorten the time when no task runs, nor each step's longest task."""
        busy, end, longest = 0.0, 0.0, defaultdict[str, float](float)
        work = defaultdict[str, float](float)
        for start, stop, group, worker in sorted(self.tasks):
            work[worker] += stop - start
            busy, end = busy + max(stop - max(start, end), 0), max(stop, end)
            longest[group] = max(longest[group], stop - start)
        return {
            "idle": seconds - busy,
            "longest": sum(longest.values()),
            "work": sorted(work.values()),
            "sent": dict(self.sent.most_common()),
            "tasks": sorted(Counter(worker for *_, worker in self.tasks).values()),
            "stages": {stage: counts.tolist() for stage, counts in self.stages.items()},
        }


def _bytes_sent(dask_worker: Any) -> Counter[str]:
    """What a worker has sent to the others and to the driver, by the kind of task that made it."""
    sent = Counter[str]()
    for transfer in dask_worker.transfer_outgoing_log:
        for key, size in transfer["keys"].items():
            sent[key_split(key)] += size
    return sent


if __name__ == "__main__":
    dask.config.set({"distributed.admin.low-level-log-length": None})
    if threads := int(sys.argv[1]):
        tasks.thread_count = lambda: threads
    logger.addHandler(trace := Trace())
    logger.setLevel(logging.INFO)
    status = run(sys.argv[2:])
    print(json.dumps(trace.figures(time.time() - psutil.Process().create_time())))
    sys.exit(status)

"""Run the dfuzzy command on a local cluster, then print its tasks and traffic as JSON.

The first argument is the number of threads to cut passes for, or 0 for those that there are.
Libraries are imported late, as the command starts its workers while it loads them.
"""

import json
import logging
import os
import sys
from collections import Counter, defaultdict
from typing import Any

import psutil

from dfuzzy.cli import main


class Trace(logging.Handler):
    """Notes each task's time and worker, and the loopback's byte count around each stage."""

    def __init__(self, threads: int) -> None:
        super().__init__()
        self.tasks: list[tuple[float, float, str, str]] = []
        self.stages: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        self.threads, self.client = threads, None
        self.sent = Counter[str]()

    def emit(self, record: logging.LogRecord) -> None:
        event = getattr(record, "event", None)
        if event is None or event.kind == "advance" or not (self.client or self.attach()):
            return
        counts = len(self.tasks), psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        for place, count in enumerate(counts):
            self.stages[event.stage][place] += -count if event.kind == "start" else count
        if event.stage == "save" and event.kind != "start":
            self.sent = sum(self.client.run(_bytes_sent).values(), Counter[str]())

    def attach(self) -> bool:
        """Follow the command's cluster, if it has one by now."""
        from dask.base import get_scheduler

        self.client = "distributed" in sys.modules and getattr(get_scheduler(), "__self__", None)
        if self.client:
            from distributed import SchedulerPlugin

            plugin = SchedulerPlugin()
            plugin.transition = self.transition
            self.client.cluster.scheduler.add_plugin(plugin, name="trace")
            if self.threads:
                sys.modules["dfuzzy.blocks.tasks"].thread_count = lambda: self.threads
        return bool(self.client)

    def transition(self, key: Any, start: str, finish: str, *_: Any, **news: Any) -> None:
        for span in news.get("startstops", ()) if finish == "memory" else ():
            if span["action"] == "compute":
                group = key[0] if isinstance(key, tuple) else key
                self.tasks.append((span["start"], span["stop"], group, news["worker"]))

    def figures(self) -> dict[str, Any]:
        """More workers cannot shorten the time when none is busy, nor each step's longest task."""
        from dask.utils import key_split

        busy, end, longest = 0.0, 0.0, defaultdict[str, float](float)
        work, serial = defaultdict[str, float](float), Counter[str]()
        started = psutil.Process().create_time()
        for start, stop, group, worker in sorted(self.tasks):
            work[worker] += stop - start
            serial[f"before {key_split(group)}"] += max(start - (end or started), 0)
            busy, end = busy + max(stop - max(start, end), 0), max(stop, end)
            longest[group] = max(longest[group], stop - start)
        for group, seconds in longest.items():
            serial[key_split(group)] += seconds
        return {
            "serial": {step: round(seconds, 1) for step, seconds in serial.most_common(12)},
            "busy": busy,
            "longest": sum(longest.values()),
            "work": sorted(work.values()),
            "sent": dict(self.sent.most_common()),
            "tasks": sorted(Counter(worker for *_, worker in self.tasks).values()),
            "stages": self.stages,
        }


def _bytes_sent(dask_worker: Any) -> Counter[str]:
    """What a worker has sent to the others and to the driver, by the kind of task that made it."""
    from dask.utils import key_split

    sent = Counter[str]()
    for transfer in dask_worker.transfer_outgoing_log:
        for key, size in transfer["keys"].items():
            sent[key_split(key)] += size
    return sent


if __name__ == "__main__":
    os.environ["DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH"] = "None"
    logger = logging.getLogger("dfuzzy")
    logger.addHandler(trace := Trace(int(sys.argv.pop(1))))
    logger.setLevel(logging.INFO)
    status = main()
    print(json.dumps(trace.figures()))
    sys.exit(status)

"""Stages, their times and their progress, as ``logging`` records from the driver.

Each record on the ``dfuzzy`` logger has a readable message, and an `Event` as its ``event``
attribute for handlers that draw bars. `listening` gives the same events without a change to the
logger's level, which would fill the user's own log.
"""

import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, TypeVar

_T = TypeVar("_T")
_PACE_SECONDS = 30

logger = logging.getLogger("dfuzzy")


@dataclass(frozen=True)
class Event:
    """A stage began, moved on or ended."""

    kind: Literal["start", "advance", "finish"]
    stage: str
    done: int = 0
    total: int = 0
    detail: str = ""
    seconds: float = 0.0

    def __str__(self) -> str:
        if self.kind == "advance":
            return f"{self.stage}: {self.done}/{self.total} {self.detail}"
        state = "started" if self.kind == "start" else f"done in {self.seconds:.1f} s"
        return f"{self.stage}: {state}"


@dataclass
class _Stage:
    name: str
    iterating: bool = False


@dataclass
class _Pace:
    count: int
    unit: str
    marks: deque[tuple[float, float]]
    """Recent times, each with the fraction that was done. Cached rows go by faster than others."""

    def phrase(self, fraction: float) -> str:
        now, marks = time.monotonic(), self.marks
        if fraction <= marks[-1][1]:  # another pass has begun
            self.marks = marks = deque([(marks[-1][0], 0.0)])
        while len(marks) > 1 and now - marks[1][0] > _PACE_SECONDS:
            marks.popleft()
        marks.append((now, fraction))
        speed = (fraction - marks[0][1]) / max(now - marks[0][0], 1e-3)
        left = timedelta(seconds=round((1 - fraction) / speed)) if speed else "unknown time"
        return f", {speed * self.count:,.0f} {self.unit} a second, {left} left"


_pace: ContextVar[_Pace | None] = ContextVar("pace", default=None)
_stage: ContextVar[_Stage | None] = ContextVar("stage", default=None)
_clocks: ContextVar[tuple[dict[str, float], ...]] = ContextVar("clocks", default=())
_listener: ContextVar[Callable[[Event], None] | None] = ContextVar("listener", default=None)


@contextmanager
def assigned(variable: ContextVar[_T], value: _T) -> Iterator[None]:
    """Give a context variable this value inside this context."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Name and time a part of the work. A stage inside another counts as part of the outer one."""
    outer = _stage.get()
    began = time.perf_counter()
    if outer is None:
        _report(Event("start", name))
    # There is no cluster unless distributed is loaded, and loading it is slow.
    span = getattr(sys.modules.get("distributed"), "span", nullcontext)
    with assigned(_stage, _Stage(outer.name if outer else name)), span(name):
        yield
    if outer is None:
        seconds = time.perf_counter() - began
        for times in _clocks.get():
            times[name] = times.get(name, 0.0) + seconds
        _report(Event("finish", name, seconds=seconds))


@contextmanager
def stage_times() -> Iterator[dict[str, float]]:
    """Collect the seconds spent in each stage that ends inside this context."""
    times: dict[str, float] = {}
    with assigned(_clocks, (*_clocks.get(), times)):
        yield times


def listening(listener: Callable[[Event], None]) -> AbstractContextManager[None]:
    """Give `listener` each event inside this context."""
    return assigned(_listener, listener)


def has_listener() -> bool:
    """Whether this code runs inside `listening`."""
    return _listener.get() is not None


def advance(done: int, total: int, detail: str = "") -> None:
    """Report one round of the current stage's loop. Its single passes then go unreported."""
    if current := _stage.get():
        current.iterating = True
        advance_pass(done, total, detail)


def wants_passes() -> bool:
    """Whether anybody would hear how far a single pass over the blocks has come."""
    current = _stage.get()
    heard = has_listener() or logger.isEnabledFor(logging.INFO)
    return current is not None and not current.iterating and heard


def paced(count: int, unit: str) -> AbstractContextManager[None]:
    """Inside this context a pass is over so many `unit`, and reports its rate and the time left."""
    return assigned(_pace, _Pace(count, unit, deque([(time.monotonic(), 0.0)])))


def advance_pass(done: int, total: int, detail: str) -> None:
    """Report how many tasks of one pass are done."""
    if current := _stage.get():
        if pace := _pace.get():
            detail += pace.phrase(done / total)
        _report(Event("advance", current.name, done, total, detail))


def _report(event: Event) -> None:
    logger.info("%s", event, extra={"event": event})
    if listener := _listener.get():
        listener(event)

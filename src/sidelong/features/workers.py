"""Running the per-image work on this process's threads."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, Protocol, TypeVar

import joblib
from threadpoolctl import threadpool_limits

T = TypeVar("T")
R = TypeVar("R")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # a `map` that keeps the order

_own, _importing = threading.local(), threading.Lock()


class Executor(Protocol):
    def submit(self, function: Callable[[Any], Any], item: Any, /) -> Any:
        """Gives what has a future's `result` and `cancel`."""


@dataclass(frozen=True)
class Workers:
    executor: Executor
    ahead: int  # tasks in flight at a time, which bounds memory
    least_batch: int = 1  # images for each task

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        waiting: deque[Future[R]] = deque()
        try:
            for item in items:
                waiting.append(self.executor.submit(function, item))
                if len(waiting) >= self.ahead:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()

    def each(self, function: Callable[[T], R], items: Iterable[T], least: int = 1) -> Iterator[R]:
        """As `map`, with at least `least` items in a task, or as many as make its sending worth while."""
        return self.batched(partial(_all, function), items, least)

    def batched(self, function: Callable[[list[T]], list[R]], items: Iterable[T], least: int) -> Iterator[R]:
        """As `each`, for a function that takes all of a task's items at once."""
        rest, size = iter(items), max(least, self.least_batch)
        return chain.from_iterable(self.map(function, iter(lambda: list(islice(rest, size)), [])))


Opener = Callable[[], AbstractContextManager[Workers]]


def _all(function: Callable[[T], R], items: list[T]) -> list[R]:
    return list(map(function, items))


def cores() -> int:
    """Those that this process may use, or fewer if OMP_NUM_THREADS says so."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(joblib.cpu_count(), int(asked) or 1) if asked.isdecimal() else joblib.cpu_count()


@contextmanager
def threads() -> Iterator[Workers]:
    """A thread for each core, each doing whole images. That beats splitting one small batch among the cores,
    and one thread's decoding overlaps another's inference."""
    count, before = cores(), list[int]()
    try:
        with (
            threadpool_limits(1, "blas"),
            ThreadPoolExecutor(count, initializer=setattr, initargs=(_own, "before", before)) as executor,
        ):
            yield Workers(executor, 4 * count)
    finally:
        if before:
            sys.modules["torch"].set_num_threads(before[0])


def ready_torch() -> None:
    """Import torch, which takes seconds and which a run from the cache never needs.

    Within `threads`, it is then kept to the calling thread.
    """
    if getattr(_own, "is_ready", False):
        return
    with _importing:
        import torch

        if hasattr(_own, "before"):
            _own.before.append(torch.get_num_threads())
            torch.set_num_threads(1)
    _own.is_ready = True

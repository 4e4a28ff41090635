"""Progress reporting. Library code calls `track`; only the command line shows anything."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")


def _unheard(stage: str, done: int, total: int | None) -> None: ...


# Called with (stage, done, total); total is None where it is not known, and 0 for a remark.
listener: ContextVar[Callable[[str, int, int | None], None]] = ContextVar("listener", default=_unheard)


def is_heard() -> bool:
    return listener.get() is not _unheard


def remark(text: str) -> None:
    """Show a finding, which is no stage."""
    listener.get()(text, 0, 0)


def announce(stage: str) -> None:
    """Start a stage of unknown length, or show a line such as a time estimate."""
    listener.get()(stage, 0, None)


def track(items: Iterable[T], stage: str, total: int) -> Iterator[T]:
    """Yield `items`, reporting each as one step of `stage`."""
    report = listener.get()
    report(stage, 0, total or None)
    for done, item in enumerate(items, 1):
        yield item
        report(stage, done, total)


@contextmanager
def quiet() -> Iterator[None]:
    """For work that is one step of a larger stage."""
    token = listener.set(_unheard)
    try:
        yield
    finally:
        listener.reset(token)

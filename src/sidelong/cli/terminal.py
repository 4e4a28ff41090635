"""What the terminal shows: progress on stderr, summaries on stdout."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from sidelong import progress

if TYPE_CHECKING:
    from sidelong.io.dataset import Skipped

# File names and labels are the user's text, so rich must not read them as markup.
_out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
_err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
_bar = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    MofNCompleteColumn(),
    TimeRemainingColumn(),
    console=_err,
    transient=True,
    disable=not _err.is_terminal,
)
_task = _bar.add_task("")
_clock = {"began": 0.0, "told": 0.0}
_QUIET_SECONDS = 10


def say(text: str = "", style: str | None = None) -> None:
    """Print one line of a command's summary."""
    _bar.stop()
    _out.print(_printable(text), style=style)


def close(notes: Sequence[str], skipped: Sequence["Skipped"], out: Path) -> None:
    """The end of every summary of images."""
    say()
    for note in notes:
        say(note, "yellow")
    if skipped:
        say(f"Skipped: {len(skipped):,}, such as {skipped[0].image} ({skipped[0].reason}).", "yellow")
    say(f"Report: {out / 'report.html'}", "bold")


def complain(text: str) -> None:
    _bar.stop()
    _err.print(f"Error: {_printable(text)}", style="red")


@contextmanager
def showing_progress() -> Iterator[None]:
    token = progress.listener.set(_show)
    try:
        yield
    finally:
        progress.listener.reset(token)
        _bar.stop()


def _show(stage: str, done: int, total: int | None) -> None:
    now = time.monotonic()
    if total == 0:
        _err.print(_printable(stage))
    elif done == 0:
        _err.print(_printable(stage), style="dim")
        _bar.reset(_task, total=total, description="", visible=total is not None)
        _bar.start()
        _clock.update(began=now, told=now)
    elif _err.is_terminal:
        _bar.update(_task, completed=done)
    elif total and now - _clock["told"] >= max(_QUIET_SECONDS, (now - _clock["began"]) / 10):  # in a log
        left = timedelta(seconds=round((now - _clock["began"]) * (total - done) / done))
        _err.print(f"  {done:,} of {total:,}, about {left} left", style="dim")
        _clock["told"] = now


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)

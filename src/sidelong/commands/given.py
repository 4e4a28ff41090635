"""What the commands make of their arguments. Imported by `--help`, so it needs the standard library only."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Location = str | os.PathLike[str]
Names = str | Iterable[str]
Labels = str | float | Iterable[str | float]


def options_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """A public function's keywords that were given. None always stands for "not given"."""
    return {
        name: value
        for name, value in arguments.items()
        if value is not None and name not in ("audit", "source", "other", "out")
    }


def paths_among(*inputs: Any) -> list[Path]:
    return [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]


def name_of(source: Any) -> str:
    """A dataset's name, without its folders."""
    return next((path.absolute().name for path in paths_among(source)), "a table")

"""Recording a run: a digest of its data, the versions, and the command that repeats it."""

import hashlib
import os
import platform
import shlex
from collections.abc import Container, Iterable, Sequence
from dataclasses import fields
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.given import paths_among
from sidelong.results.provenance import Provenance
from sidelong.version import VERSION
from sidelong.wording import legible

if TYPE_CHECKING:  # a command for tables must not import torch
    from sidelong.features.describer import Seen
    from sidelong.io.dataset import Dataset

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pillow", "torch", "timm")
_PLACES = ("device", "workers", "scheduler")  # say where it ran, not what


def provenance(
    name: str, digest: str, seed: int | None, words: Sequence[str], libraries: Sequence[str] = _LIBRARIES
) -> Provenance:
    """`words` follow `sidelong` in the command. It writes to a new folder, so the two can be compared."""
    versions = {"sidelong": VERSION, "python": platform.python_version()}
    versions |= {library: version(library) for library in libraries}
    return Provenance(
        name, digest, date.today().isoformat(), versions, seed, typed(["sidelong", *words, "--out", "repeat"])
    )


def typed(words: Sequence[str]) -> str:
    return legible(shlex.join(words))


def argument(given: Any, stand_in: str) -> str:
    """A path as it was given. What was passed in memory has none, so the reader must fill it in."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else stand_in


def flags(options: Any, plain: Any, only: Container[str] | None = None) -> list[str]:
    """The words for the options that differ from `plain`."""
    words = []
    for name in (each.name for each in fields(options)):
        value, usual, flag = getattr(options, name), getattr(plain, name), f"--{name.replace('_', '-')}"
        if name in _PLACES or (only is not None and name not in only) or _same(value, usual):
            continue
        if value is True:
            words.append(flag)
        elif name == "window":
            words += [flag, *map(str, value)]
        else:
            for each in value if isinstance(value, tuple) else [value]:
                text = str(each) if isinstance(each, int | float) else argument(each, name.upper())
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words


def dataset_name(source: Any) -> str:
    """With its folder, where the file's own name says nothing."""
    for path in map(Path.absolute, paths_among(source)):
        return legible(f"{path.parent.name}/{path.name}")
    return "a table"


def images_digest(dataset: "Dataset", rows: Iterable[int], seen: Iterable["Seen"]) -> str:
    """Of each image's content, mask, label and patient."""
    return digest(
        repr((own.content, own.lesion.tobytes(), dataset.labels[row], _patient(dataset, row)))
        for row, own in zip(rows, seen, strict=True)
    )


def digest(lines: Iterable[str]) -> str:
    found = hashlib.sha256()
    for line in sorted(hashlib.sha256(legible(line).encode()).digest() for line in lines):
        found.update(line)
    return found.hexdigest()


def _patient(dataset: "Dataset", row: int) -> str:
    return "" if dataset.groups[row] == dataset.samples[row].name else dataset.groups[row]


def _same(value: Any, usual: Any) -> bool:
    """A table in memory cannot be asked whether it equals None."""
    return value is usual or (
        isinstance(value, type(usual))
        and (not isinstance(value, tuple) or len(value) == len(usual))
        and value == usual
    )

"""Three ways to get a picture's score: from a function, later from elsewhere, or from a filled-in table."""

import hashlib
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from sidelong.cache import Cache
from sidelong.commands.challenge.model import Model
from sidelong.errors import InputError
from sidelong.io.formats.detect import stem
from sidelong.io.formats.writing import write_picture
from sidelong.io.tables.numbers import decimal_mark, parse_numbers
from sidelong.io.tables.table import read_table
from sidelong.outputs import write_csv
from sidelong.progress import announce
from sidelong.wording import count, quoted, some

_BATCH = 16
_PAGE = 256  # scores in one entry of the cache
_SAME = 1e-4


class Scorer(Protocol):
    scores: dict[str, float]  # by a picture's key; complete after `finish`

    def add(self, key: str, pixels: np.ndarray, name: str) -> None: ...

    def finish(self) -> None: ...


class Running:
    """Keeps the scores in the cache until the run ends, so that an interrupted one can resume.

    The same file may load other weights by then. So the first batch is always scored afresh, and the kept
    scores are used only if it comes out as it did.
    """

    def __init__(self, model: Model, cache: Cache, run: str) -> None:
        self.scores: dict[str, float] = {}
        self._model, self._cache, self._run = model, cache, f"challenge {model.name} {model.code} {run}"
        self._waiting: dict[str, tuple[np.ndarray, str]] = {}
        self._unsaved: dict[str, float] = {}
        self._pages = 0

    def add(self, key: str, pixels: np.ndarray, name: str) -> None:
        if key not in self.scores:
            self._waiting[key] = pixels, name
        if len(self._waiting) >= _BATCH:
            self._score()

    def finish(self) -> None:
        self._score()
        self._forget()

    def _score(self) -> None:
        if not self._waiting:
            return
        images, names = zip(*self._waiting.values(), strict=True)
        fresh = dict(zip(self._waiting, self._model(list(images), list(names)).tolist(), strict=True))
        if not self.scores:
            self._resume(fresh)
        self.scores |= fresh
        self._unsaved |= fresh
        self._waiting = {}
        self._cache.put(
            self._key(self._pages), {key: np.array([score]) for key, score in self._unsaved.items()}
        )
        if len(self._unsaved) >= _PAGE:
            self._pages, self._unsaved = self._pages + 1, {}

    def _resume(self, first: dict[str, float]) -> None:
        kept: dict[str, float] = {}
        while page := self._cache.get(self._key(self._pages)):
            kept |= {key: float(score[0]) for key, score in page.items()}
            self._pages += 1
        same = all(math.isclose(kept.get(key, np.nan), score, rel_tol=_SAME) for key, score in first.items())
        if same and len(set(first.values())) > 1:
            announce(f"Resuming, with {count(len(kept), 'score')} from the interrupted run")
            self.scores = kept
        else:
            self._forget()

    def _forget(self) -> None:
        for page in range(self._pages + 1):
            self._cache.remove(self._key(page))
        self._pages = 0

    def _key(self, page: int) -> str:
        return hashlib.sha256(f"{self._run} {page}".encode()).hexdigest()[:40]


@dataclass
class Exporting:
    folder: Path
    scores: dict[str, float] = field(default_factory=dict)

    def add(self, key: str, pixels: np.ndarray, name: str) -> None:
        if key not in self.scores:
            whole = pixels if pixels.dtype == np.uint8 else np.rint(pixels * 65_535).astype(np.uint16)
            write_picture(self.folder / "images" / key, whole)
            self.scores[key] = np.nan

    def finish(self) -> None:
        rows = ([f"images/{key}.png", ""] for key in sorted(self.scores))
        write_csv(self.folder / "scores.csv", ("image", "score"), rows)


class FilledIn:
    def __init__(self, source: Any) -> None:
        table = read_table(source)
        names, cells = table.text("image").fill_null("").to_pylist(), table.text("score")
        values = parse_numbers(cells, decimal_mark(table.data)).values
        self.name = table.name
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            cell = cells[int(bad[0])].as_py()
            raise InputError(
                f"{table.name} has no usable score for {count(len(bad), 'picture')}. "
                f"That of {names[bad[0]]} is {quoted(cell) if cell else 'empty'}. Fill in a number for each."
            )
        self.scores: dict[str, float] = {}
        for name, value in zip(names, values.tolist(), strict=True):
            if (
                self.scores.setdefault(stem(name.replace("\\", "/").rpartition("/")[2]).lower(), value)
                != value
            ):
                raise InputError(f"{table.name} gives {name} two different scores. Keep one.")
        self._missing: list[str] = []

    def add(self, key: str, pixels: np.ndarray, name: str) -> None:
        if key not in self.scores:
            self._missing.append(f"{key}.png")

    def finish(self) -> None:
        if missing := dict.fromkeys(self._missing):
            raise InputError(
                f"{self.name} lacks {count(len(missing), 'picture')}, such as {some(missing, 2)}. Keep every "
                "row, and give the same audit, images and flags as when it was written, on the same machine."
            )

"""A user's model, and three ways to get a picture's score: from it, later from elsewhere, or from a table."""

import hashlib
import math
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from sidelong.cache import Cache
from sidelong.errors import InputError
from sidelong.io.formats.detect import stem
from sidelong.io.formats.writing import write_picture
from sidelong.io.tables.numbers import decimal_mark, parse_numbers
from sidelong.io.tables.table import read_table
from sidelong.outputs import write_csv
from sidelong.progress import announce
from sidelong.wording import clipped, count, quoted, some

_BATCH = 16
_PAGE = 256  # scores in one entry of the cache
_SAME = 1e-4
_CONTRACT = (
    "It is given a list of arrays of (height, width, channels), which may differ in size, and must return "
    "one score for each."
)


@dataclass(frozen=True)
class Model:
    name: str
    function: Callable[..., Any]
    code: str  # a digest of its file, if it has one

    def __call__(self, images: list[np.ndarray], names: list[str]) -> np.ndarray:
        try:
            answer = self.function([image.copy() for image in images])
        except (Exception, SystemExit) as error:
            shown = f"{images[0].dtype} {images[0].shape}"
            raise InputError(
                f"Your model {self.name} {_raised(error)}. The fault is in the model's code, not in "
                f"sidelong. {_CONTRACT} This list had {len(images)}. The first was {shown}, "
                f"from {names[0]}."
            ) from error
        try:
            scores = np.array(_plain(answer), float)
        except (TypeError, ValueError) as error:
            raise self._wrong(f"{quoted(answer)}, which is not a list of numbers") from error
        if scores.shape not in [(len(images),), (len(images), 1), *[()] * (len(images) == 1)]:
            classes = " Return only the positive class's column." * (scores.shape[:1] == (len(images),))
            what = f"the shape {scores.shape}" if scores.shape else "one number"
            raise self._wrong(f"{what} for {len(images)} images", classes)
        if bad := [name for name, score in zip(names, scores.ravel(), strict=True) if not np.isfinite(score)]:
            raise self._wrong(f"NaN or infinity for {some(dict.fromkeys(bad))}")
        return scores.ravel()

    def _wrong(self, what: str, advice: str = "") -> InputError:
        return InputError(
            f"Your model {self.name} returned {what}. The fault is in the model's code, not in sidelong. "
            f"{_CONTRACT}{advice}"
        )


def load_model(given: Any) -> Model:
    if callable(given):
        return Model(getattr(given, "__name__", type(given).__name__), given, "")
    file, _, name = str(given).rpartition(":")
    if not (file.lower().endswith(".py") and name.isidentifier()):
        raise InputError(
            f"--model takes FILE.py:FUNCTION, such as model.py:predict; not {quoted(given)}. sidelong opens "
            "no file of weights or pickle itself, so load your weights in that file."
        )
    path = Path(file).expanduser()
    if not path.is_file() or not (spec := spec_from_file_location("_challenged", path)) or not spec.loader:
        raise InputError(f"--model names {file}, which is not a file.")
    if (folder := str(path.absolute().parent)) not in sys.path:
        sys.path.insert(0, folder)  # as when Python runs the file, so that it can import its neighbours
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        exec(compile(code := path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"While it was being loaded, your model's file {file} {_raised(error)}. The fault is in that "
            "file, not in sidelong."
        ) from error
    if not callable(function := getattr(module, name, None)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == spec.name]
        raise InputError(f"{file} has no function {quoted(name)}. It defines: {some(own, 10) or 'none'}.")
    return Model(f"{path.name}:{name}", function, hashlib.sha256(code).hexdigest())


def _plain(answer: Any) -> Any:
    """Any framework's tensor has `tolist` or `numpy`, wherever it lives."""
    if hasattr(answer, "tolist"):
        return answer.tolist()
    if hasattr(answer, "numpy"):
        return answer.numpy()
    if answer is None or isinstance(answer, str | bytes | dict):
        raise TypeError
    return [_plain(each) for each in answer] if hasattr(answer, "__iter__") else answer


def _raised(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    where = f" at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
    return f"raised {type(error).__name__}{where}: {clipped(str(error), 400)}"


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

"""A user's model as a function that gives one finite number for each image, or says what it did instead."""

import hashlib
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.errors import InputError
from sidelong.wording import clipped, quoted, some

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

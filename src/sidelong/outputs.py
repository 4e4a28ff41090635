"""Writing results: atomically, and never over anything of the user's."""

import csv
import errno
import hashlib
import io
import json
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sidelong.errors import InputError

# Lists the files that sidelong wrote into a folder, with their digests. Only those are ever replaced.
LEDGER = ".sidelong.json"
_STAGING = ".sidelong-partial-"
_MAX_PATH = 248  # for a folder on Windows, unless long paths are enabled
_CLUTTER = {LEDGER, ".DS_Store", "Thumbs.db", "desktop.ini"}
_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@]|[+-](?!$|\d*[.,]?\d+(?:[eE][+-]?\d+)?$))")


def check_folder(out: Path, inputs: Iterable[Path] = (), sources: Iterable[Path] = ()) -> None:
    """Refuse `out` unless it is new, empty, or holds only unchanged results of an earlier run.

    It may not hold any of the `inputs`, nor lie inside any of the `sources`.
    """
    absolute = out.absolute()
    nearest = next(place for place in (absolute, *absolute.parents) if os.path.lexists(place))
    if nearest.is_symlink() and not nearest.exists():
        raise InputError(f"{nearest} is a link that leads nowhere. Give --out a new or empty folder.")
    if nearest != absolute and not nearest.is_dir():
        raise InputError(f"{out} cannot be created, because {nearest} is a file. Choose another --out.")
    if nearest.is_dir():
        with _writing(out):
            Path(tempfile.mkdtemp(prefix=_STAGING, dir=nearest)).rmdir()
            out.exists()  # fails for a name that is too long
    for path in sources:
        if path.resolve() in out.resolve().parents:
            raise InputError(f"{out} lies inside the dataset {path}. Give --out a folder outside it.")
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a new or empty folder.")
    for path in inputs:
        if path.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{out} holds the input {path.name}. Give --out a new or empty folder.")
    ledger = _read_ledger(out)
    for name in _contents(out):
        if name not in ledger or _digest(out / name) not in ledger[name]:
            raise InputError(
                f"{out} holds {name}, which sidelong did not write or which has been edited since. "
                "Give --out a new or empty folder."
            )
        with _writing(out / name):  # Windows lets no file be replaced while Excel or a viewer has it open
            (out / name).open("r+b").close()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Free some space or choose another --out."
        if isinstance(error, PermissionError):
            advice = "Close any program that has it open, or choose another --out."
        elif error.errno == errno.ENAMETOOLONG or (os.name == "nt" and len(str(error.filename)) >= _MAX_PATH):
            advice = "Choose a shorter --out."
        raise InputError(f"Could not write to {path}: {error.strerror or error}. {advice}") from error


@contextmanager
def staged_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files replace the earlier results in `out` once all are written."""
    check_folder(out)
    with _writing(out):
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=out) as scratch:
            yield Path(scratch)
            _publish(Path(scratch), out)


def write_json(path: Path, value: Any) -> None:
    """Write strict JSON: NaN and infinities become null."""
    path.write_text(json.dumps(plain(value), indent=1, allow_nan=False) + "\n", encoding="utf-8")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write UTF-8 CSV in which no text cell runs as a spreadsheet formula."""
    path.write_bytes(as_csv(header, rows))


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would evaluate."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def revived(cell: str) -> str:
    """The text from which `inert` made this cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def plain(value: Any) -> Any:
    """Arrays as lists, and None for NaN and the infinities."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _publish(scratch: Path, out: Path) -> None:
    check_folder(out)
    old = {name: [_digest(out / name)] for name in _contents(out)}
    new = {name: [_digest(scratch / name)] for name in _contents(scratch)}
    # While files move, the ledger admits both versions, so a run killed here does not block the next.
    _write_ledger(scratch, out, {name: old.get(name, []) + new.get(name, []) for name in old | new})
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).replace(out / name)
    for name in old.keys() - new.keys():
        (out / name).unlink()
        with suppress(OSError):  # unless it holds other files
            (out / name).parent.rmdir()
    _write_ledger(scratch, out, new)


def _contents(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and path.name not in _CLUTTER and not name.startswith(_STAGING):
            yield name


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_ledger(out: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads((out / LEDGER).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def _write_ledger(scratch: Path, out: Path, ledger: dict[str, list[str]]) -> None:
    write_json(scratch / LEDGER, ledger)
    (scratch / LEDGER).replace(out / LEDGER)

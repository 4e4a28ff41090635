"""Writing results: atomically, and never over an input or anything else of the user's.

Every result is written through `staged_folder`, which replaces only what the same command wrote there
earlier, as the folder's ledger attests, and only by renaming. The readers name each file that they are given
to `protect`, so that such a result is not replaced either when it is an input.
"""

import csv
import errno
import hashlib
import io
import json
import logging
import math
import os
import re
import shutil
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sidelong.errors import InputError

# Lists the files that sidelong wrote into a folder, with their digests, and under _OWNER the command.
LEDGER = ".sidelong.json"
_OWNER = "/command"
# The first of these that a ledger without an owner lists says which command wrote it.
_TELLTALES = {
    "clean": {"manifest.csv"},
    "demo": {"data/manifest.csv", "report.html"},
    "cimnist": {"data/manifest.csv"},
    "audit": {"saved/audit.json"},
    "challenge": {"pairs.csv"},
    "compare": {"shared.csv"},
    "screen": {"images.csv"},
    "rules": {"rules.csv"},
    "inspect": {"inspection.json"},
    "weights": {"model.safetensors"},
}
_STAGING, _LOCK = ".sidelong-partial-", ".sidelong-lock"
RECEIPTS = f"{_STAGING}receipts"  # a scratch folder that holds this outlives a stopped run, for the next
_MAX_PATH = 248  # for a folder on Windows, unless long paths are enabled
_CLUTTER = {LEDGER, _LOCK, ".DS_Store", "Thumbs.db", "desktop.ini"}
_ELSEWHERE = "Give --out a new or empty folder."
# After a sign, a number, more signs, or the "ve" of a test's result can call nothing.
_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@]|[+-](?!(?:[+/-]*|(?i:ve)|\d*[.,]?\d+(?:[eE][+-]?\d+)?)$))")


@dataclass
class Guard:
    """The inputs of a running command, none of which may lie in its output folder."""

    out: Path | None
    held: set[object] = field(default_factory=set)  # the identities of that folder and of all in it
    inputs: list[str | Path] = field(default_factory=list)

    def add(self, paths: Iterable[str | Path]) -> None:
        for path in paths:
            self.inputs.append(path if os.path.isabs(path) else Path(path).absolute())  # noqa: PTH117
            if self.held and _identity(path) in self.held:
                raise InputError(f"{self.out} holds the input {path}. {_ELSEWHERE}")

    def follow(self, result: object) -> None:
        """Go on protecting the inputs whenever `result` is saved."""
        if id(result) not in _inputs_of:
            _inputs_of[id(result)] = self.inputs
            weakref.finalize(result, _inputs_of.pop, id(result))


_guard: ContextVar[Guard | None] = ContextVar("guard", default=None)
_inputs_of: dict[int, list[str | Path]] = {}  # by a result's id, since results are plain, unhashable data


@contextmanager
def guarded(
    out: Path | None, command: str, inputs: Iterable[Path] = (), datasets: Iterable[Path] = ()
) -> Iterator[Guard]:
    """Around a whole command. Refuses `out` before any work, and as soon as an input turns up in it.

    `out` may not lie inside any of the folders in `datasets`.
    """
    guard = _guard_of(out)
    guard.add(inputs)
    if out is not None:
        for path in guard.inputs:
            if guard.held & _above(path):
                raise InputError(f"{out} holds the input {path}. {_ELSEWHERE}")
        for folder in datasets:
            if folder.is_dir() and _identity(folder) in _above(out):
                raise InputError(f"{out} lies inside the dataset {folder}. Give --out a folder outside it.")
        _replaceable(out, command)
    token = _guard.set(guard)
    try:
        yield guard
    finally:
        _guard.reset(token)


def protect(paths: Iterable[str | Path]) -> None:
    """Say that the running command reads these files or folders."""
    if guard := _guard.get():
        guard.add(paths)


@contextmanager
def staged_folder(out: Path, command: str, result: object = None) -> Iterator[Path]:
    """Yield a scratch folder whose files replace the command's earlier results once all are written.

    `result` is what is being saved, if a command has already returned it.
    """
    from filelock import FileLock

    out, running = out.expanduser(), _guard.get()
    _guard_of(out).add([*(running.inputs if running else ()), *_inputs_of.get(id(result), ())])
    _replaceable(out, command)
    with _writing(out):
        for left in list(out.glob(f"{_STAGING}*/")):
            if running:  # no input is among these, and what takes their place will be read
                running.held -= set(map(_identity, _walk(left)))
            if not (left / RECEIPTS).is_dir():
                shutil.rmtree(left)
                logging.getLogger("sidelong").warning("Removed %s, which a stopped run had left.", left)
        # tempfile's folders are private to their owner, and on Windows what is moved out of one stays so.
        (scratch := out / f"{_STAGING}{uuid.uuid4().hex[:8]}").mkdir(parents=True)
        spent = [scratch]
        try:
            with FileLock(scratch / _LOCK):
                yield scratch
                _publish(scratch, out, command)
                spent += stopped_beside(scratch)
        except BaseException as error:
            if (scratch / RECEIPTS).is_dir() and not isinstance(error, InputError | OSError):
                spent.clear()
            raise
        finally:
            for folder in spent:
                shutil.rmtree(folder, ignore_errors=True)


def stopped_beside(scratch: Path) -> list[Path]:
    """The scratch folders of stopped runs that had the same `out`."""
    return [left for left in scratch.parent.glob(f"{_STAGING}*/") if left != scratch]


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
    return cell[1:] if re.match(r"'(?:[\t\r]|\s*[=@+-])", cell) else cell


def plain(value: Any) -> Any:
    """Arrays as lists, and None for NaN and the infinities."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _guard_of(out: Path | None) -> Guard:
    if out is None or not os.path.isdir(out):  # noqa: PTH112 (never raises)
        return Guard(out)
    # A folder that sidelong did not write is refused anyway, and may be too large to walk.
    is_ours = os.path.lexists(out / LEDGER) or any(out.glob(f"{_STAGING}*"))
    with _writing(out):
        return Guard(out, {_identity(each) for each in (out, *(_walk(out) if is_ours else ()))} - {None})


def _identity(path: str | Path) -> object:
    """The same for a file by whatever link, mount or spelling it is reached. None if there is no file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))


def _above(path: str | Path) -> set[object]:
    return set(map(_identity, Path(os.path.realpath(path)).parents))


def _replaceable(out: Path, command: str, scratch: Path | None = None) -> dict[str, list[str]]:
    """The digests of the command's earlier results in `out`. A folder that holds anything else is refused."""
    _check_writable(out)
    ledger, found = _read_ledger(out), {}
    owners = ledger.get(_OWNER) or [name for name, files in _TELLTALES.items() if files <= ledger.keys()]
    with _writing(out):
        if any(_is_running(each) for each in out.glob(f"{_STAGING}*/") if each != scratch):
            raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.")
        for name in _contents(out) if out.exists() else ():
            if (
                name not in ledger
                or not (out / name).is_file()
                or file_digest(out / name) not in ledger[name]
            ):
                raise InputError(
                    f"{out} holds {name}, which sidelong did not write or which has been edited since. "
                    + _ELSEWHERE
                )
            if owners and owners[0] != command:
                raise InputError(f"{out} holds the results of another command, {owners[0]}. {_ELSEWHERE}")
            with _writing(out / name):  # Windows lets no file be replaced while another program has it open
                (out / name).open("r+b").close()
            found[name] = ledger[name]
    return found


def _check_writable(out: Path) -> None:
    absolute = out.absolute()
    nearest = next(place for place in (absolute, *absolute.parents) if os.path.lexists(place))
    if _identity(nearest) is None:
        raise InputError(f"{nearest} is a link that leads nowhere. {_ELSEWHERE}")
    if not nearest.is_dir():
        raise InputError(f"{out} cannot be a folder, because {nearest} is a file. {_ELSEWHERE}")
    if ".." in absolute.parts[len(nearest.parts) :]:  # where it leads would change once it is created
        raise InputError(f"{out} leads through a folder that does not exist. {_ELSEWHERE}")
    with _writing(out):
        (probe := nearest / f".sidelong-{uuid.uuid4().hex[:8]}").mkdir()
        probe.rmdir()
        with suppress(FileNotFoundError):
            out.stat()  # fails for a name that is too long


def _is_running(scratch: Path) -> bool:
    from filelock import FileLock, Timeout

    if _is_link(scratch) or _is_link(scratch / _LOCK) or not (scratch / _LOCK).is_file():
        return False
    try:
        with FileLock(scratch / _LOCK, timeout=0):
            return False
    except Timeout:
        return True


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


def _publish(scratch: Path, out: Path, command: str) -> None:
    old = _replaceable(out, command, scratch)
    new = {name: [file_digest(scratch / name)] for name in _contents(scratch)}
    # While files move, the ledger admits both versions, so a run killed here does not block the next.
    _write_ledger(scratch, out, command, {name: old.get(name, []) + new.get(name, []) for name in old | new})
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).replace(out / name)
    for name in old.keys() - new.keys():
        (out / name).unlink()
        with suppress(OSError):  # up to the first folder that holds other files
            os.removedirs((out / name).parent)
    _write_ledger(scratch, out, command, new)


def _contents(folder: Path) -> Iterator[str]:
    """The names of the files under a folder. sidelong writes no link, so none is ever written through."""
    for path in _walk(folder):
        name = path.relative_to(folder).as_posix()
        if _is_link(path):
            raise InputError(f"{folder} holds {name}, which is a link to something else. {_ELSEWHERE}")
        is_scratch = name.startswith(_STAGING) and "/" in name
        if not (path.is_dir() or path.name in _CLUTTER or is_scratch):
            yield name


def _walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        yield path
        if not _is_link(path) and path.is_dir():
            yield from _walk(path)


def _is_link(path: Path) -> bool:
    """`readlink` knows Windows' junctions too, which `is_symlink` does not."""
    try:
        path.readlink()
    except (OSError, ValueError):
        return False
    return True


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_ledger(out: Path) -> dict[str, list[str]]:
    import msgspec

    try:
        return msgspec.json.decode((out / LEDGER).read_bytes(), type=dict[str, list[str]])
    except (OSError, msgspec.DecodeError):
        return {}


def _write_ledger(scratch: Path, out: Path, command: str, digests: dict[str, list[str]]) -> None:
    write_json(scratch / LEDGER, {_OWNER: [command], **digests})
    (scratch / LEDGER).replace(out / LEDGER)

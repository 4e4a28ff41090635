"""Taking over the pictures that a stopped run had finished."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from sidelong.edits import Harm
from sidelong.edits.canvas import Done
from sidelong.io.sample import Box
from sidelong.outputs import RECEIPTS, file_digest, plain, stopped_beside


@dataclass(frozen=True)
class Written:
    """What became of one image."""

    image: str  # paths from the copy's folder
    masks: tuple[str, ...]
    log: dict[str, Done]
    harm: Harm
    touched: float | None  # the share of its lesion that was painted over or cut off, if it has one
    moved: bool
    shape: tuple[int, ...]  # of the original
    box: Box  # what the copy shows of it


@dataclass(frozen=True)
class _Receipt:
    written: Written
    digests: list[str]  # of its files


@dataclass(frozen=True)
class Workshop:
    """The folder of a copy, and those of the runs that were stopped before it."""

    folder: Path
    stopped: list[Path]

    @classmethod
    def at(cls, folder: Path) -> Self:
        (folder / RECEIPTS).mkdir(parents=True, exist_ok=True)
        return cls(folder, stopped_beside(folder))

    def written(self, key: str, write: Callable[[], Written]) -> Written:
        """`key` stands for all that `write` depends on."""
        receipt = next(filter(None, (self._taken(key, left) for left in self.stopped)), None)
        receipt = receipt or _Receipt(made := write(), _digests(self.folder, made))
        (self.folder / RECEIPTS / key).write_bytes(msgspec.msgpack.encode(receipt, enc_hook=plain))
        return receipt.written

    def _taken(self, key: str, left: Path) -> _Receipt | None:
        """None unless the receipt and its files are whole."""
        with suppress(OSError, msgspec.DecodeError):
            receipt = msgspec.msgpack.decode((left / RECEIPTS / key).read_bytes(), type=_Receipt)
            names = (receipt.written.image, *receipt.written.masks)
            is_inside = all((left / name).resolve().is_relative_to(left.resolve()) for name in names)
            if is_inside and _digests(left, receipt.written) == receipt.digests:
                for name in names:
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (left / name).replace(self.folder / name)
                return receipt
        return None


def _digests(folder: Path, written: Written) -> list[str]:
    return [file_digest(folder / name) for name in (written.image, *written.masks)]

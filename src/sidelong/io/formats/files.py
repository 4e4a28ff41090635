"""The path of a picture within a bundle: the file, the array or column, the row, and perhaps a name."""

import os
import re
from pathlib import Path
from typing import NamedTuple

_ENDING = r"\.npz|\.parquet|idx\d-ubyte(?:\.gz)?"
BUNDLE_SUFFIX = re.compile(rf"(?:{_ENDING})$", re.IGNORECASE)
_MEMBER = re.compile(rf"(.+(?:{_ENDING}))/([^/]+)/([0-9]{{1,9}})(?:/[^/]+)?", re.IGNORECASE)


class Member(NamedTuple):
    bundle: Path
    array: str
    row: int

    @property
    def is_encoded(self) -> bool:
        """Whether it is a whole PNG or JPEG file, and not bare pixels."""
        return self.bundle.suffix.lower() == ".parquet"


def member(path: Path) -> Member | None:
    """What a path such as chest.npz/train_images/17 refers to; None for any other."""
    match = _MEMBER.fullmatch(path.as_posix())
    if not match or not os.path.isfile(match[1]):  # noqa: PTH113 (this one never raises)
        return None
    return Member(Path(match[1]), match[2], int(match[3]))

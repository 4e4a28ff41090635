"""Remembering what was worked out from large mask pictures, so that a rerun decodes none."""

import math
from collections.abc import Callable
from typing import TypeVar

from sidelong.cache import Cache
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.file_sample import known_digest
from sidelong.io.lesions.masks.picture_masks import MaskFile
from sidelong.io.lesions.masks.union import Union
from sidelong.io.sample import Lesion

T = TypeVar("T")

_WORTH_IT = 100_000  # pixels


def remembered_of(
    cache: Cache, kind: type[T], lesion: Lesion, shape: tuple[int, int], about: str, make: Callable[[], T]
) -> T:
    """`about` is all that `make` depends on besides the lesion and its image's shape."""
    parts = lesion.parts if isinstance(lesion, Union) else (lesion,)
    files = [part for part in parts if isinstance(part, MaskFile) and part.path.is_file()]
    if not files or len(files) < len(parts) or math.prod(shape) < _WORTH_IT:
        return make()
    with reading():
        contents = [known_digest(file.path) for file in files]
    return cache.recalled(kind, (ascii(files), contents, shape, about), make)

"""Exact and near copies among images, the leaks they cause, and a split without them."""

from sidelong.images.copies.search import find_copies
from sidelong.images.copies.splits import Leaks, leak_free_split, leaks, units
from sidelong.images.copies.thumbnails import thumbnail

__all__ = ["Leaks", "find_copies", "leak_free_split", "leaks", "thumbnail", "units"]

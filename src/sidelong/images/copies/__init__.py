"""Exact and near copies among images, the leaks they cause, and a split without them."""

from sidelong.images.copies.thumbnails import thumbnail

__all__ = ["thumbnail"]

"""Errors that a user can put right."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Input that sidelong cannot use. The message says which file, why, and what to do."""


class UnreadableError(InputError):
    """One image or mask cannot be read. An audit skips it and lists it with this message."""


def require(module: str, package: str, purpose: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs a library that is not installed. Install it with: pip install {package}"
        ) from error

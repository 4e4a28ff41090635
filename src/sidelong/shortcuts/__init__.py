"""The known shortcuts. A new one is a module here with a tuple called `SHORTCUTS`, and nothing else."""

import pkgutil
from functools import cache
from importlib import import_module

from sidelong.shortcuts.shortcut import Shortcut


@cache
def known() -> dict[str, Shortcut]:
    """By name. Where two flag the same images, the earlier is the likelier cause."""
    modules = (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    found = [shortcut for module in modules for shortcut in getattr(module, "SHORTCUTS", ())]
    return {each.name: each for each in sorted(found, key=lambda each: (not each.drawn, bool(each.view)))}

"""What makes a function a command. Imported by `--help`, so it needs no heavy library."""

import functools
import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from docstring_parser import DocstringStyle, parse

from sidelong.outputs import guarded

Location = str | os.PathLike[str]
Names = str | Iterable[str]
R = TypeVar("R")

_DATASETS = ("source", "other", "external")
_PLACES = (*_DATASETS, "audit")  # arguments that may name a folder in plain text
# What Python may pass for a field of each type. The options' `__post_init__` narrows it.
_ACCEPTED: dict[Any, Any] = {
    tuple[str, ...]: Names,
    tuple[Path, ...]: Any,
    Path: Location,
    Path | None: Location | None,
}


def command(
    options: Any = None, *, within_dataset: bool = False
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Guard a public function's inputs from its `out`, and give it a keyword for each field of `options`.

    `options` is a dataclass whose docstring, and those of its bases, describe the fields under "Args:". The
    function gets an instance as its keyword `options`, built by the class's `of` if it has one, and gets
    `out` as a Path. None stands for a keyword that is not given. `within_dataset` lets `out` lie inside the
    dataset's folder.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        own = inspect.signature(function)
        public = _signature(own, options)

        @functools.wraps(function)
        def run(*arguments: Any, **keywords: Any) -> R:
            given = _bound(function.__name__, public, arguments, keywords)
            passed = {name: value for name, value in given.items() if name in own.parameters}
            if options:
                chosen = {name: each for name, each in given.items() if name not in passed}
                chosen = {name: each for name, each in chosen.items() if each is not None}
                passed["options"] = options.of(chosen) if hasattr(options, "of") else options(**chosen)
                given |= vars(passed["options"])
            given.pop("out", None)
            if (out := passed.get("out", own.parameters["out"].default)) is not None:
                out = passed["out"] = Path(out).expanduser()
            datasets = [] if within_dataset else paths_among(*map(given.get, _DATASETS))
            with guarded(out, function.__name__, _inputs(given), datasets) as guard:
                guard.follow(result := function(**passed))
            return result

        vars(run).update(__signature__=public, options=options)
        if options:
            lines = (f"{name}: {text}" for name, text in described(options).items())
            wrap = textwrap.TextWrapper(106, initial_indent=" " * 4, subsequent_indent=" " * 8)
            run.__doc__ = "\n".join([inspect.getdoc(function) or "", *map(wrap.fill, lines)])
        return run

    return decorate


def described(options: Any) -> dict[str, str]:
    """The help for each field, the command's own first. A class may reword a field of its base."""
    texts: dict[str, str] = {}
    for kind in options.__mro__[:-1]:
        for each in parse(kind.__doc__ or "", DocstringStyle.GOOGLE).params:
            texts.setdefault(each.arg_name, " ".join(str(each.description).split()))
    return texts


def paths_among(*inputs: Any) -> list[Path]:
    return [Path(os.path.expanduser(each)) for each in inputs if isinstance(each, str | os.PathLike)]  # noqa: PTH111


def name_of(source: Any) -> str:
    """A dataset's name, without its folders."""
    return next((path.absolute().name for path in paths_among(source)), "a table")


def _signature(own: inspect.Signature, options: Any) -> inspect.Signature:
    named = [each for each in own.parameters.values() if each.name != "options"]
    if options:
        order = list(described(options))
        for each in sorted(fields(options), key=lambda each: order.index(each.name)):
            kind = inspect.Parameter.KEYWORD_ONLY
            named.append(inspect.Parameter(each.name, kind, default=each.default, annotation=each.type))
    widened = (each.replace(annotation=_ACCEPTED.get(each.annotation, each.annotation)) for each in named)
    return own.replace(parameters=list(widened))


def _bound(name: str, public: inspect.Signature, arguments: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    for unknown in keywords.keys() - public.parameters.keys():
        hint = "".join(
            f" Did you mean {each!r}?" for each in get_close_matches(unknown, public.parameters, 1)
        )
        raise TypeError(f"{name}() got an unexpected keyword argument {unknown!r}.{hint}")
    return dict(public.bind(*arguments, **keywords).arguments)


def _inputs(given: dict[str, Any]) -> Iterator[Path]:
    """Text that happens to name a folder, such as a label, is no input."""
    for name, value in given.items():
        for each in value if isinstance(value, tuple | list) else [value]:
            is_place = name in _PLACES or isinstance(each, os.PathLike)
            yield from (path for path in paths_among(each) if is_place or os.path.isfile(path))  # noqa: PTH113

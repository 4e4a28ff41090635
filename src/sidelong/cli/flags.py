"""A command's flags, made from the keywords of its Python twin so that each is documented once."""

import inspect
from collections.abc import Callable
from dataclasses import make_dataclass
from typing import Annotated, Any, get_type_hints

from cyclopts import Group, Parameter
from docstring_parser import parse

from sidelong.commands.audit.api import audit
from sidelong.io.options import ReadOptions

EVERYDAY = Parameter(group=Group("Everyday flags", sort_key=0))
_READING = Parameter(group=Group("How the dataset is read", sort_key=1))
_TESTING = Parameter(group=Group("How the images are tested", sort_key=2))
_TRAINING = Parameter(group=Group("Training a network", sort_key=3))
_RUNNING = Parameter(group=Group("Where it runs", sort_key=4))
_GROUPS = {
    **dict.fromkeys(get_type_hints(ReadOptions), _READING),
    **dict.fromkeys(("positive", "negative", "label", "group", "mask", "adjust", "balance"), EVERYDAY),
    **dict.fromkeys(
        ("predictions", "review", "no_images", "seed", "model", "scores", "threshold", "patient_ids", "cues"),
        EVERYDAY,
    ),
    **dict.fromkeys(("sample", "per_patient"), EVERYDAY),
    **dict.fromkeys(("mil", "published", "epochs", "patience", "learning_rate", "hours"), _TRAINING),
    **dict.fromkeys(("device", "workers", "scheduler"), _RUNNING),
}


def flags_of(function: Callable[..., Any], options: type) -> Any:
    """The annotation for a parameter that takes all the flags. Their types are those of `options`."""
    types = get_type_hints(options)
    described = {
        each.arg_name: each.description for f in (audit, function) for each in parse(f.__doc__ or "").params
    }
    fields = []
    for name, keyword in inspect.signature(function).parameters.items():
        if keyword.kind is keyword.KEYWORD_ONLY:
            kind = types[name] | None if keyword.default is None else types[name]
            text = Parameter(
                help=" ".join(str(described.get(name)).split()), show_default=bool(keyword.default)
            )
            fields.append((name, Annotated[kind, _GROUPS.get(name, _TESTING), text], keyword.default))
    flags = make_dataclass("Flags", fields, kw_only=True)
    flags.__module__ = __name__  # cyclopts looks into no class of the standard library's
    return Annotated[flags | None, Parameter(name="*")]


def given(flags: Any) -> dict[str, Any]:
    return vars(flags) if flags else {}

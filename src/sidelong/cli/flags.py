"""A command's flags, made from the options of its Python twin so that each is documented once."""

from dataclasses import fields, make_dataclass
from typing import Annotated, Any, get_type_hints

from cyclopts import Group, Parameter

from sidelong.commands.given import described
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
    **dict.fromkeys(("sample", "per_patient", "force", "external"), EVERYDAY),
    **dict.fromkeys(("mil", "published", "epochs", "patience", "learning_rate", "hours"), _TRAINING),
    **dict.fromkeys(("device", "workers", "scheduler"), _RUNNING),
}


def flags_of(command: Any) -> Any:
    """The annotation for a parameter that takes all the flags of a `@command`. One not given is None."""
    declared, flags = {each.name: each for each in fields(command.options)}, []
    for name, text in described(command.options).items():
        if declared[name].default and "Default:" not in text:
            text += f" Default: {declared[name].default}."
        kind: Any = declared[name].type
        shown = Parameter(help=text, show_default=False)
        flags.append((name, Annotated[kind | None, _GROUPS.get(name, _TESTING), shown], None))
    together = make_dataclass("Flags", flags, kw_only=True)
    together.__module__ = __name__  # cyclopts looks into no class of the standard library's
    return Annotated[together | None, Parameter(name="*")]


def given(flags: Any) -> dict[str, Any]:
    return vars(flags) if flags else {}

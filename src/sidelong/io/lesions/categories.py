"""What --categories means in mask files: values, colours, channels, or the names that stand for them."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from sidelong.errors import InputError
from sidelong.io.formats.detect import stem
from sidelong.io.labels import key, listed
from sidelong.io.lesions.masks import colours, label_maps
from sidelong.io.lesions.masks.foreground import Choice
from sidelong.io.lesions.masks.label_maps import Label
from sidelong.io.lesions.masks.union import Union
from sidelong.io.records import Item, Log
from sidelong.wording import quoted, some

_BACKGROUNDS = ("background", "_background_", "__background__", "bg", "void", "unlabeled", "unlabelled")


def choices(
    asked: Sequence[str],
    paths: Collection[Path],
    pictures: Sequence[Path],
    named: dict[str, list[int]],
    segments: Collection[str],
    log: Log,
) -> dict[Path, Choice]:
    """A choice for each mask's folder, since each may have a label map of its own.

    `pictures` are the masks that are plain pictures, `named` the values that the dataset names, and
    `segments` the names that mask files hold themselves.
    """
    maps, paints = _label_maps({path.parent for path in paths}), colours.survey(pictures)
    labels = list(dict.fromkeys(label for own in maps.values() for label in own))
    in_rgb = bool(paints.edges)

    # Three numbers are three values in a grey or palette mask, unless they are one of its colours.
    in_use = paints.seen | {label.colour for label in labels}
    painted = {
        text: colour
        for text in asked
        if (colour := colours.parse(text)) and (in_rgb or colour in in_use or "#" in text)
    }
    names = _names(
        [text for text in asked if text not in painted], [*named, *(each.name for each in labels)], segments
    )
    numbers = [name for name in names if isinstance(name, int)]
    values = [*numbers, *(value for name in names if isinstance(name, str) for value in named.get(name, []))]
    given = list(painted.values())
    if in_rgb and not labels:
        given += [colour for number in numbers for colour in paints.with_brightest(number)]

    def choice(own: list[Label]) -> Choice:
        chosen = [label for label in own if key(label.name) in names or (in_rgb and label.value in numbers)]
        background = next((each.colour for each in own if key(each.name) in _BACKGROUNDS), paints.background)
        background = None if background == colours.BLACK else background
        if background and (paints.seen or paints.surround) and not asked:
            shade = background[0] if len(set(background)) == 1 else colours.spelt(background)
            log.note(
                f"In the masks, {shade} is taken for the background. --categories names the lesion's values."
            )
        return Choice(
            names=(*map(str, names), *painted),
            values=(*values, *(label.value for label in chosen)),
            colours=(*given, *(label.colour for label in chosen)),
            background=background,
            black_marks=background is not None and background == paints.surround,
        )

    return {folder: choice(own) for folder, own in maps.items()}


def by_file_name(items: Sequence[Item], asked: Sequence[str], log: Log) -> Sequence[str]:
    """Where each structure has a file of its own, keep those asked for. Returns what is left to choose."""
    own = [{key(stem(path.name)) for path in item.entry.masks} for item in items if len(item.entry.masks) > 1]
    known = set().union(*own)
    if not known or len(known) > 2 * max(map(len, own)):
        return asked
    wanted = set(map(key, listed(asked, known)))
    if not wanted or not wanted <= known or any(text[:1].isdigit() for text in asked):
        if not asked and not any(re.search(r"\d", name) for name in known):
            log.note(f"Counted as the lesion: the masks {some(sorted(known), 12)}. See --categories.")
        return asked
    for item in [item for item in items if item.entry.masks]:
        item.entry.masks = tuple(path for path in item.entry.masks if key(stem(path.name)) in wanted)
        item.lesion = None if item.entry.masks else Union()
    return ()


def _label_maps(folders: set[Path]) -> dict[Path, list[Label]]:
    """For each folder, the nearest one: in it, or up to two folders above."""
    in_folder = cache(label_maps.in_folder)
    return {
        folder: next(filter(None, map(in_folder, (folder, *folder.parents[:2]))), [])
        for folder in sorted(folders)
    }


def _names(asked: Sequence[str], labels: Sequence[str], segments: Collection[str]) -> list[str | int]:
    """Each as the `key` of a known name, or else as a number."""
    known = set(map(key, (*labels, *segments)))
    names = listed(asked, known)
    if not (unknown := [quoted(name) for name in names if key(name) not in known and not name.isdecimal()]):
        return [key(name) if key(name) in known else int(name) for name in names]
    if segments:
        raise InputError(
            f"--categories {unknown[0]} is not a segment. The segments are: {some(sorted(segments), 20)}."
        )
    by_name = f", or the names {some(dict.fromkeys(labels), 12)}" if labels else ""
    raise InputError(
        f"--categories {unknown[0]} is not a mask value. Give whole numbers or a colour{by_name}."
    )

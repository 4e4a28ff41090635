"""Small pieces of the sentences in notes and errors."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

DECISIONS = {
    "usable": "Usable: no shortcut was found.",
    "fixable": "Fixable: there is a shortcut, but the study can be saved.",
    "unusable": "Unusable: no model trained on these images can be trusted.",
    "undecided": "Undecided: the audit cannot tell yet.",
}

_LINE = 120


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Iterable[object], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(clipped(str(name), _LINE) for name in names[:most]) + more


def clipped(text: str, longest: int = _LINE) -> str:
    """Text on one short line. It loses its middle, since a path says most at its ends."""
    text = " ".join(text.splitlines())
    return text if len(text) <= longest else f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}"


def quoted(cell: object, longest: int = 60) -> str:
    """A cell of someone's data as a message shows it."""
    return repr(clipped(str(cell), longest))


def listing(cells: Iterable[object], most: int = 12) -> str:
    return some((quoted(cell, 40) for cell in cells), most)


def name_key(name: str) -> str:
    """What two spellings of the name of a column or a sheet share."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def folded(value: str) -> str:
    """The form in which two spellings of one value are equal."""
    plain = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    return plain[:-1] if plain.endswith(".") and plain[-2:-1].isalpha() else plain


def legible(text: str) -> str:
    """Text that can be written as UTF-8, though a file's name in it was not."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def tally(labels: Iterable[str], most: int = 12) -> str:
    """Labels with their counts, commonest first."""
    return some((f"{label or 'unlabelled'} ({n:,})" for label, n in Counter(labels).most_common()), most)


def slug(text: str) -> str:
    """Text as part of a file's name."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-")


def spoken(classes: tuple[str, str]) -> tuple[str, str]:
    """The negative and the positive class as they can stand in a sentence, before "images" or alone."""

    def said(name: str) -> str:
        if found := re.fullmatch(r"not no (.+)", name, re.IGNORECASE):
            return f"any {found[1].lower()}"
        return re.sub(
            r"^(not )?([-+]?[\d.,]+|\w)(?=$| or )", lambda code: f"{code[1] or ''}class {code[2]}", name
        )

    negative, positive = map(said, classes)
    pooled = [name.count(" or ") > 2 for name in classes]
    if pooled[1]:
        return ("group B", "group A") if pooled[0] else (negative, f"non-{negative}")
    return f"non-{positive}" if pooled[0] else negative, positive


def anchor(cue: str) -> str:
    """Where a cue's card is in a page. A taught cue's name may be any text."""
    return cue if re.fullmatch(r"a\d+", cue) else f"cue-{hashlib.sha256(cue.encode()).hexdigest()[:8]}"

"""Labels: how they are spelled, which class is positive, and the comparisons that are made of them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from enum import IntEnum

import numpy as np

from sidelong.errors import InputError
from sidelong.io.dataset import Comparison
from sidelong.io.options import ReadOptions
from sidelong.io.records import Log
from sidelong.io.tables.events import event_among, is_unknown, parts
from sidelong.io.tables.missing import may_be_missing, missing_among
from sidelong.io.tables.numbers import number, respelled
from sidelong.wording import clipped, count, folded, some, tally

LESION, NO_LESION = "lesion", "no lesion"
BLANK = "blank"  # how --positive and --negative name an empty cell
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "not available"}
_UNCERTAIN = re.compile(r"(uncertain|unsure|indeterminate|equivocal|inconclusive|ungradable)\b.*|u")
_SENTINEL = re.compile(r"-\d+|9+|9+[78]|77+|88+")
_ALSO_CLASSES = {"unknown", "-"}  # beside just one other label
_LIST = re.compile(r"\[.*\]")  # as Python and JSON write one
_LIST_ITEM = re.compile(r"'([^']*)'|\"([^\"]*)\"|([^\s,\[\]][^,\[\]]*)")


_HEALTHY = r"normal|norm|healthy|controls?|ctrl|hc|cn|nc|neg(ative)?|no?|false|absent|none|background|-"

_MOST_COMPARISONS, _MOST_UNASKED = 100, 10

Findings = dict[str, list[str]]  # each label with the findings that it lists


def key(label: str) -> str:
    """What two spellings of one label share: Benign and benign, 1 and 1.0."""
    value = number(label)
    if value is not None:
        return repr(value + 0.0)
    return folded(label)


def keys(asked: Sequence[str]) -> set[str]:
    """The `key` of each of a flag's values, both whole and parted at commas."""
    return {key(name) for text in asked for name in (text, *text.split(","))}


def listed(asked: Sequence[str], known: Container[str]) -> list[str]:
    """The names in a flag's values. Commas part them, unless the `key` of the whole text is known."""
    return [name.strip() for text in asked for name in ([text] if key(text) in known else text.split(","))]


def unified(labels: Sequence[str], by: Callable[[str], str] = key) -> list[str]:
    """Give each label its commonest spelling, and "" to those that say they are missing."""
    spellings: dict[str, str] = {}
    chosen = {
        label: "" if by(label) in _MISSING else spellings.setdefault(by(label), label)
        for label, _ in Counter(labels).most_common()
    }
    return [chosen[label] for label in labels]


def findings_of(labels: Collection[str]) -> dict[str, list[str]]:
    """Each label with the findings that it lists. Most labels are their own one finding."""
    classes = sorted(set(labels) - {""})
    if all(map(_LIST.fullmatch, classes)):
        parts = {
            label: ["".join(item) for item in _LIST_ITEM.findall(label)] or ["none"] for label in classes
        }
    else:
        marks = "|" + "".join(mark for mark in ";,&" if _parts_findings(mark, classes))
        parts = {
            label: [label] if number(label) is not None else re.split(f"[{marks}]", label)
            for label in classes
        }
    spellings = {key(label): label for label in classes}
    return {
        label: [spellings.setdefault(key(part), part.strip()) for part in own if part.strip()] or [label]
        for label, own in parts.items()
    }


def _parts_findings(mark: str, classes: list[str]) -> bool:
    """Whether most of what lies between the marks is also a label alone, unlike "carcinoma, invasive"."""
    parts = {key(part) for label in classes if mark in label for part in label.split(mark)}
    return 2 * len(parts & set(map(key, classes))) > len(parts)


def uncertain(classes: Collection[str], *, missing_only: bool = False) -> set[str]:
    """The labels which say that the class is not known. CheXpert's is -1, beside 0 and 1."""
    unsure = missing_among(classes)
    codes = {
        label for label in classes if may_be_missing(label) or _SENTINEL.fullmatch(label.removesuffix(".0"))
    }
    doubted = {label for label in classes if is_unknown(label) or _UNCERTAIN.fullmatch(key(label))}
    if {number(label) for label in set(classes) - unsure - codes - doubted} == {0, 1}:
        doubted |= codes
    with_doubted = unsure if missing_only else unsure | doubted
    if len(classes) - len(with_doubted) >= 2:
        return with_doubted
    return (
        unsure
        if len(classes) - len(unsure) >= 2
        else {each for each in unsure if key(each) not in _ALSO_CLASSES}
    )


def without_rounding(labels: Sequence[str]) -> list[str]:
    """With 0 in place of what a conversion has made of it, such as 5.4e-79."""
    distinct = list(dict.fromkeys(labels))
    mended = dict(zip(distinct, respelled(distinct), strict=True))
    return [mended[label] for label in labels]


class _Meaning(IntEnum):
    """What a class's name says, from most surely the negative class to most surely the positive."""

    HEALTHY = 0
    DENIED = 1
    HARMLESS = 2
    NOTHING = 3
    DISEASE = 4
    GRAVE = 5


def _words(words: str) -> str:
    return rf"(.* )?({words})( .*)?"


# The first that fits the whole name counts. Names are in lower case, with spaces between their words.
_MEANINGS = {
    _Meaning.HEALTHY: [rf"(\d+ )?(class |label )?({_HEALTHY})( ?\d+)?"],
    _Meaning.DENIED: [
        r"(\d+ )?(no|non|not|without) .*|non.*|no(tumou?r|finding|cancer|dr|disease).*",
        r"un(infected|affected|remarkable).*|.* (neg|negative|free|absent)|intact|alive|survived|wild ?type",
        _words("normal|healthy|controls?"),
    ],
    _Meaning.HARMLESS: [
        _words("benign|low (grade|risk)|lgg|na?ev(us|i)|nv|moles?|bkl|keratosis|fibroadenoma|mild"),
        "others?|rest|stroma|benign.*|low(er)?( .*)?",
    ],
    _Meaning.GRAVE: [
        ".*(malig|cancer|carcinoma|melanoma|sarcoma|blastoma|lymphoma|leuka?emia|metasta).*",
        _words("mel|bcc|scc|idc|hgg|gbm|high (grade|risk)|invasive|severe"),
    ],
    _Meaning.DISEASE: [
        ".*(tumou?r|disease|abnormal|anomal|patholog|pneumo|covid|fractur|infect|parasit|ha?emorrhag).*",
        ".*(effusion|edema|stroke|infarct|dement|alzheimer|parkinson|cataract|malaria|ulcer|polyp).*",
        _words(r"\w+(omas?|itis|[oa]sis|pathy|megaly|plasia)"),
        _words("pos|positive|present|sick|ill|dead|died|lesions?|nodules?|mass|tb|dr|amd"),
        r"y|yes|true|cases?|patients?|\+",
    ],
}


def negative_and_positive(pair: Iterable[str], log: Log) -> tuple[str, str]:
    """Order two labels, and say why."""
    negative, positive = sorted(pair, key=lambda label: (number(label) or 0, label.casefold()))
    event = event_among([negative, positive])
    gap = _meaning(positive) - _meaning(negative) or (event == positive) - (event == negative)
    if gap < 0:
        negative, positive = positive, negative
    if gap:
        why = "the names say that it has the disease or finding"
    elif number(positive) is not None and number(negative) is not None:
        why = "it is the higher number"
    else:
        why = "it comes later in the alphabet; the names do not say which is the disease"
    log.note(
        f"{clipped(positive)} is taken as the positive class, since {why}. --positive chooses the other."
    )
    return negative, positive


def _meaning(label: str) -> _Meaning:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()
    name = " ".join(re.findall(r"[^\W_]+", parted)) or parted
    fitting = (said for said, patterns in _MEANINGS.items() if re.fullmatch("|".join(patterns), name))
    return next(fitting, _Meaning.NOTHING)


def compare(labels: Sequence[str], options: ReadOptions, source: str, log: Log) -> list[Comparison]:
    """The comparisons of one column of labels."""
    findings = findings_of(labels)
    if not findings:
        raise InputError(f"The labels of {source} are all blank. Fill them in, or name another --label.")
    positive = _chosen(options.positive, findings, labels, "--positive", source)
    negative = _chosen(options.negative, findings, labels, "--negative", source)
    if options.one_vs_rest and negative:
        raise InputError("--one-vs-rest takes all the other classes as negative. Leave out --negative.")
    if unsure := uncertain(findings, missing_only=options.one_vs_rest) - {*positive, *negative}:
        log.note(
            f"Taken for uncertain or missing: {some(sorted(unsure))}. --positive or --negative counts it."
        )
        findings = {label: own for label, own in findings.items() if label not in unsure}
    if len(findings) < 2 and not (positive and negative) and "" not in positive + negative:
        absent = [BLANK] * ("" in labels) + sorted(unsure)
        advice = (
            f" If the {absent[0]} ones are the other class, add --negative {absent[0]}." if absent else ""
        )
        raise InputError(f"{source} has only one class, {tally(labels)}. An audit compares two.{advice}")
    if not positive and not negative:
        positive, negative = _evident(findings, options.one_vs_rest, log)
    if (positive or negative) and not options.one_vs_rest:
        return [_one(positive, negative, findings, labels, log)]
    classes = positive or _classes(findings)
    if not options.one_vs_rest:
        _check_few(classes, labels, source)
        log.note(
            f"Each of the {len(classes)} classes is compared with the rest. For one comparison, name its "
            "classes with --positive and --negative."
        )
    return _each_against_rest(classes, findings, labels, source)


def compare_columns(columns: dict[str, list[str]], options: ReadOptions, log: Log) -> list[Comparison]:
    """One comparison for each column of findings, as in CheXpert."""
    _check_number(len(columns))
    seen = {key(cell or BLANK) for cells in columns.values() for cell in set(cells)}
    for flag, asked in (("--positive", options.positive), ("--negative", options.negative)):
        if unmatched := [name for name in listed(asked, seen) if key(name) not in seen]:
            log.warn(f"{flag} {some(unmatched)} matches no cell of {some(columns)}. Check its spelling.")
    wanted = keys(options.positive or ["1,yes,true"]), keys(options.negative or ["0,no,false"])
    comparisons = []
    for name, cells in columns.items():
        sides = [[cell for cell in set(cells) if key(cell or BLANK) in side] for side in wanted]
        known = sorted(set(cells) - {""} - uncertain(set(cells) - {""}))
        if not (options.positive or options.negative or all(sides)) and (event := event_among(known)):
            sides = [[event], [cell for cell in known if cell != event]]
        if not all(sides):
            raise InputError(
                f"The column {name!r} lacks one of the two classes: {tally(c or BLANK for c in cells)}. "
                f"Say which values count with --positive and --negative, as in --negative 0,{BLANK}."
            )
        _check_apart(*sides)
        y = _coded(cells, *sides)
        if unused := [cell or BLANK for cell, side in zip(cells, y, strict=True) if side < 0]:
            log.note(f"Left out of the comparison for {name}: {tally(unused)}.")
        comparisons.append(Comparison(name, f"no {name}", y))
    return comparisons


def _evident(findings: Findings, each: bool, log: Log) -> tuple[list[str], list[str]]:
    """The positive and negative labels, where they make just one question. `each` is --one-vs-rest."""
    pair = sorted(findings) if len(findings) == 2 else _classes(findings)
    if len(pair) == 2 and (not each or sorted(findings) == _classes(findings)):
        negative, positive = negative_and_positive(pair, log)
        return [positive], [negative]
    if NO_LESION in findings and not each:
        return [label for label in findings if label != NO_LESION], [NO_LESION]
    return [], []


def _classes(findings: Findings) -> list[str]:
    return sorted({finding for own in findings.values() for finding in own})


def _one(
    positive: list[str], negative: list[str], findings: Findings, labels: Sequence[str], log: Log
) -> Comparison:
    """A side that is not named holds every other label. A label with findings of both sides is in neither."""
    _check_apart(positive, negative)
    ones, zeros = _having(positive, findings) - set(negative), _having(negative, findings) - set(positive)
    mixed = ones & zeros
    rest = sorted(findings.keys() - ones - zeros)
    if not (positive and negative):
        if not rest:
            raise InputError(f"Every image has {some(positive or negative)}, so there is no other class.")
        if len(rest) > 1:
            flag = "--negative" if positive else "--positive"
            log.note(f"The other side of the comparison is all the rest: {some(rest, 8)}. {flag} narrows it.")
    elif mixed:
        log.note(f"These labels have findings of both sides, and count for neither: {some(sorted(mixed))}.")
    y = _coded(labels, ones - mixed if positive else rest, zeros - mixed if negative else rest)
    others = _side_name(rest) if len(rest) <= 3 else f"not {_side_name(positive or negative)}"
    if negative == [NO_LESION] and len(positive) > 4 and not rest:
        return Comparison(LESION, NO_LESION, y)
    return Comparison(_side_name(positive) or others, _side_name(negative) or others, y)


def _each_against_rest(
    classes: list[str], findings: Findings, labels: Sequence[str], source: str
) -> list[Comparison]:
    _check_number(len(classes))
    comparisons = []
    for name in classes:
        positive = _having([name], findings)
        if negative := findings.keys() - positive:
            comparisons.append(Comparison(name, f"not {name}", _coded(labels, positive, negative)))
    if not comparisons:
        raise InputError(f"Every image of {source} has {some(classes)}, so there is no rest to compare with.")
    return comparisons


def _having(names: Sequence[str], findings: Findings) -> set[str]:
    """The labels that are one of the names, or list one."""
    wanted = set(names)
    return wanted | {label for label, own in findings.items() if not wanted.isdisjoint(own)}


def _side_name(labels: Sequence[str]) -> str:
    more = f" or {len(labels) - 4:,} more" if len(labels) > 4 else ""
    return " or ".join(clipped(label) or BLANK for label in labels[:4]) + more


def _chosen(
    asked: Sequence[str], findings: Findings, labels: Sequence[str], flag: str, source: str
) -> list[str]:
    halves = [(key(half), label) for label in findings for half in parts(label) if half]  # of 1:RECURRED
    uses = Counter(half for half, _ in halves)
    known = {BLANK: ""} | {half: label for half, label in halves if uses[half] == 1}
    known |= {key(name): name for label, own in findings.items() for name in (label, *own)}
    names = listed(asked, known)
    if unknown := [name for name in names if key(name) not in known]:
        raise InputError(
            f"{flag} {clipped(unknown[0])} is not a label of {source}, which has {tally(labels)}."
        )
    return list(dict.fromkeys(known[key(name)] for name in names))


def _coded(labels: Sequence[str], positive: Collection[str], negative: Collection[str]) -> np.ndarray:
    codes = dict.fromkeys(negative, 0) | dict.fromkeys(positive, 1)
    return np.array([codes.get(label, -1) for label in labels], np.int8)


def _check_apart(positive: Sequence[str], negative: Sequence[str]) -> None:
    if both := set(positive) & set(negative):
        raise InputError(f"{some(sorted(both))} cannot be both --positive and --negative.")


def _check_few(classes: list[str], labels: Sequence[str], source: str) -> None:
    if len(classes) > _MOST_UNASKED:
        raise InputError(
            f"{source} has {len(classes):,} labels: {tally(labels)}. Choose which to compare with "
            "--positive and --negative, or compare each with the rest with --one-vs-rest."
        )


def _check_number(comparisons: int) -> None:
    if comparisons > _MOST_COMPARISONS:
        raise InputError(
            f"{count(comparisons, 'comparison')} is past the limit of {_MOST_COMPARISONS}. "
            "Check --label, or name the classes of interest with --positive."
        )

"""The two-class comparisons that the flags, or failing them the labels, ask for."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from sidelong.errors import InputError
from sidelong.io.dataset import Comparison
from sidelong.io.labels import spelling
from sidelong.io.labels.disease import negative_and_positive
from sidelong.io.labels.spelling import BLANK, LESION, NO_LESION, key, keys, listed
from sidelong.io.options import ReadOptions
from sidelong.io.records import Log
from sidelong.io.tables.events import event_among, parts
from sidelong.wording import clipped, count, some, tally

_MOST_COMPARISONS, _MOST_UNASKED = 100, 10

Findings = dict[str, list[str]]  # each label with the findings that it lists


def compare(labels: Sequence[str], options: ReadOptions, source: str, log: Log) -> list[Comparison]:
    """The comparisons of one column of labels."""
    findings = spelling.findings(labels)
    if not findings:
        raise InputError(f"The labels of {source} are all blank. Fill them in, or name another --label.")
    positive = _chosen(options.positive, findings, labels, "--positive", source)
    negative = _chosen(options.negative, findings, labels, "--negative", source)
    if options.one_vs_rest and negative:
        raise InputError("--one-vs-rest takes all the other classes as negative. Leave out --negative.")
    if unsure := spelling.uncertain(findings, missing_only=options.one_vs_rest) - {*positive, *negative}:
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
        known = sorted(set(cells) - {""} - spelling.uncertain(set(cells) - {""}))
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

"""Typing a column by its distinct values: ordered words, stages, ranges, or names with no order."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from sidelong.errors import InputError
from sidelong.io.tables.events import event_among, parts
from sidelong.io.tables.missing import may_be_missing
from sidelong.io.tables.numbers import number, respelled, shown
from sidelong.results.rules_records import Kind
from sidelong.tabular.choices import MAX_BINS, Choice
from sidelong.tabular.variables import Variable, even_starts, span_labels, without_small
from sidelong.wording import folded, listing, quoted

MAX_VALUES = 5_000
_MAX_NOMINAL_LEVELS = 50
_LEAST_NOMINAL_ROWS = 5
_MOST_STRAYS = 0.02  # of the rows
_AS_DATE = re.compile(r"\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d{4}-\d\d-\d\d.*|\d\d?/\d\d?/\d{4}")
# Each scale runs from low to high; words joined by | share a place.
_SCALES = [
    "no|n|false|f|absent|negative|neg|nein|non|falsch|faux|falso|-|0"
    " < yes|y|true|t|present|positive|pos|ja|oui|si|sí|wahr|vrai|verdadero|+|1",
    "negative|neg < equivocal < positive|pos",
    "alive|living|survived|survivor < dead|died|deceased|death",
    "healthy|control|normal < case|disease|diseased|sick|abnormal|patient",
    "normal < benign < borderline < malignant",
    "zero|none < very low|vlow|lowest < low|lo < medium|med|mid|middle|moderate|intermediate|normal"
    "|average|avg < high|hi|elevated < very high|vhigh|highest",
    "none|no|absent|normal < minimal|trace < slight < mild < moderate < moderately severe < severe|marked"
    " < very severe < critical|extreme",
    "none|never|no < light < moderate < heavy",
    "well differentiated < moderately differentiated < poorly differentiated"
    " < undifferentiated|undifferentiated; anaplastic",
    "tiny|very small < small < medium|med < large|big < very large|huge",
    "short < medium|average < long|tall",
    "very poor|very bad < poor|bad < fair|average|normal < good < very good|vgood < excellent",
    "unacceptable|unacc < acceptable|acc < good < very good|vgood < excellent",
    "never < rarely|seldom < occasionally < sometimes < often|frequently < usually|very often < always",
    "not at all < a little|a little bit|slightly < somewhat < moderately < quite a bit < a lot|very much"
    " < extremely",
    "never < yearly < monthly < weekly < daily",
    "strongly disagree < disagree < neutral|neither agree nor disagree < agree < strongly agree",
    "much worse < worse < same|unchanged|stable < better|improved < much better",
    "underweight < normal|normal weight|healthy weight < overweight < obese < severely obese|morbidly obese",
    "newborn|neonate < infant < child < adolescent|teen < young|young adult < adult|middle aged"
    " < senior|elderly|old",
    "none|zero < one < two < three < four < five < six < seven < eight < nine < ten < many",
    "first|1st < second|2nd < third|3rd < fourth|4th < fifth|5th",
    "negative|neg|-|0 < trace < +|1+ < ++|2+ < +++|3+ < ++++|4+",
]
_PLACES = [
    {word: place for place, words in enumerate(scale.split(" < ")) for word in words.split("|")}
    for scale in _SCALES
]
_COUNTING = {word for places in _PLACES if "two" in places for word in places}
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5, "vi": 6}
_STAGE = re.compile(
    r"((?:stage|grade|class|nyha|asa|ecog|bi ?rads|pi ?rads|[cp]?[tnm])?) ?(\d|iv|vi?|i{1,3}) ?([a-d]\d?|)"
)
_N = r"(-?\d+(?:[.,]\d+)?)"
_UNIT = r" ?(?!(?:to|or|and|more|plus)\b)(?P<unit>[a-zµ%][a-z/²]*\d?)?"
_BETWEEN = re.compile(rf"[\[(]?{_N}(?: ?(?:-|to|to under) ?<?|, |; ?){_N}[\])]?{_UNIT}")
_BELOW = re.compile(rf"(?:<=?|≤|lt|le|under|below|less than|up to) ?{_N}{_UNIT}")
_ABOVE = re.compile(rf"(?:>=?|≥|gt|ge|over|above|more than|at least) ?{_N}{_UNIT}")
_OR_MORE = re.compile(rf"{_N} ?(?:\+|plus|(?:or |and )?(?:more|over|above|older)){_UNIT}")
_OR_LESS = re.compile(rf"{_N} ?(?:or |and )(?:less|under|below|younger|fewer){_UNIT}")
_EXACT = re.compile(rf"{_N}{_UNIT}")


def value_key(value: str) -> str:
    """Equal for `Benign` and `benign`, and for 1 and 1.0, but not for 7 and 007."""
    amount = None if value[:1] == "0" and value[1:2].isdigit() else number(value)
    return folded(value) if amount is None else shown(amount, 17)


def categorical(name: str, text: pa.StringArray, remarks: tuple[str, ...], choice: Choice) -> Variable:
    coded = text.dictionary_encode()
    if len(coded.dictionary) > MAX_VALUES:
        return Variable(name, "unused", "an identifier or free text", missing=text.null_count, holds="text")
    labels, rows = _merge_spellings(coded, {value_key(value) for value in choice.missing})
    counts = np.bincount(rows[rows >= 0], minlength=len(labels))
    missing = len(rows) - int(counts.sum())
    if len(labels) < 2:
        return Variable(
            name,
            "unused",
            "; ".join(["constant" if labels else "empty", *remarks]),
            missing=missing,
            holds="nothing",
        )

    def variable(kind: Kind, decision: str, places: np.ndarray, levels: tuple[str, ...]) -> Variable:
        codes = np.append(places, -1).astype(np.int8)[rows]
        return Variable(
            name, kind, "; ".join([decision, *remarks]), levels, missing, codes=codes, starts=levels
        )

    if choice.positive is not None:
        chosen = _chosen(name, labels, choice.positive)
        others = [label for label, is_chosen in zip(labels, chosen, strict=True) if not is_chosen]
        event, alike = labels[int(np.argmax(counts * chosen))], _alike(labels, labels[int(chosen.argmin())])
        single = bool(others) and (alike == ~chosen).all()
        other = labels[int(np.argmax(counts * ~chosen))] if single else "any other"
        warning = f"counts each of {listing(others)} as no event. Give any that is not known to --missing."
        binary = variable("binary", "as given by --positive", chosen, (other, event))
        return replace(binary, warnings=() if single else (warning,))

    order = _given_order(name, labels, choice.order) if choice.order else None
    if not order and not choice.nominal and len(labels) <= 200:
        order = stated_order(labels) or _coded_order(labels, choice)
    if order:
        ranks = np.unique(order[0], return_inverse=True)[1]
        sizes = np.bincount(ranks, counts)
        names = [labels[int(np.argmax(counts * (ranks == rank)))] for rank in range(len(sizes))]
        starts = list(range(len(sizes))) if len(sizes) <= MAX_BINS else even_starts(sizes, MAX_BINS)
        starts = without_small(starts, sizes)
        lows = tuple(names[start] for start in starts)
        levels = span_labels(lows, [names[end - 1] for end in [*starts[1:], len(names)]])
        decision = order[1] + ", with rare ones joined" * (len(starts) < len(sizes))
        places = np.searchsorted(starts, ranks, side="right") - 1
        return replace(
            variable("ordinal", decision, places, levels), starts=lows, joined=len(starts) < len(sizes)
        )

    if len(labels) == 2 and not choice.nominal:
        return variable("binary", "two values with no order", np.arange(2), tuple(labels))
    if not choice.nominal and (strays := _strays(labels, counts)):
        kept = categorical(name, text, remarks, replace(choice, missing=(*choice.missing, *strays)))
        warning = f"has values that do not fit the order of the rest, read as missing: {listing(strays)}."
        return replace(kept, warnings=(*kept.warnings, warning))
    common = np.argsort(-counts, kind="stable")[:_MAX_NOMINAL_LEVELS]
    if len(common) < len(labels) or (counts < _LEAST_NOMINAL_ROWS).sum() > 1:
        common = common[counts[common] >= _LEAST_NOMINAL_ROWS]
    if not len(common) or (counts[common].sum() < counts.sum() / 3 and not choice.nominal):
        return Variable(name, "unused", "an identifier or free text", missing=missing, holds="text")
    places = np.full(len(labels), len(common))
    places[np.sort(common)] = np.arange(len(common))
    pooled = len(labels) - len(common)
    levels = (*(labels[place] for place in np.sort(common)), *[f"({pooled} rarer values)"] * bool(pooled))
    decision = "no order, by --nominal" if choice.nominal else "names with no known order"
    nominal = variable("nominal", decision, places, levels)
    return nominal if choice.nominal else replace(nominal, warnings=tuple(_doubts(name, labels, choice)))


def _doubts(name: str, labels: list[str], choice: Choice) -> Iterator[str]:
    """Why a column that was read as names may have an order after all."""
    dates = list(filter(_AS_DATE.fullmatch, labels))
    if dates and any(re.fullmatch(r"\d+-\d+", label) for label in labels):
        yield f"has dates among its ranges ({listing(dates, 3)}), as Excel makes of 5-9. Restore them."
    elif choice.labels:
        yield f'has labelled codes, taken as names. If the codes have an order, use --order "{name}".'


def _chosen(name: str, labels: list[str], positive: str) -> np.ndarray:
    """Which values --positive means. It may name 1:RECURRED by either part, and "yes" takes in "Y"."""
    key = value_key(positive)
    named = [label for label in labels if value_key(label) == key] or [
        label for label in labels if key in (value_key(part) for part in parts(label) if part)
    ]
    if not named:
        raise InputError(f"{name!r} is never {quoted(positive)}. Give --positive one of {listing(labels)}.")
    return np.logical_or.reduce([_alike(labels, label) for label in named])


def _alike(labels: list[str], label: str) -> np.ndarray:
    """Which values say the same as one of them. Only on a scale of two are words so surely alike."""
    order = stated_order(labels) if len(labels) <= 20 else None
    ranks = np.array(order[0] if order and max(order[0]) == 1 else range(len(labels)))
    return ranks == ranks[labels.index(label)]


def _coded_order(labels: list[str], choice: Choice) -> tuple[list[int], str] | None:
    """The order of the codes behind a file's value labels, where anything says that it is one."""
    if choice.labels is None:
        return None
    codes = {value_key(label): code for code, label in choice.labels.by_code.items()}
    ranks = [list(codes).index(key) for key in map(value_key, labels) if key in codes]
    if len(ranks) < len(labels):
        return None
    if choice.order == () or (choice.labels.ordinal and len(labels) > 2):
        return ranks, "in the order of their codes"
    if len(labels) == 2:
        is_flag = {codes[value_key(label)] for label in labels} == {"0", "1"}
        return (ranks, "in the order of their codes") if is_flag else None
    ends = stated_order([labels[int(np.argmin(ranks))], labels[int(np.argmax(ranks))]])
    if ends and ends[1] == "ordered words":  # from "none" to "severe", whatever lies between
        return [rank if ends[0][1] else -rank for rank in ranks], "ordered words, by their codes"
    return None


def _strays(labels: list[str], counts: np.ndarray) -> list[str]:
    """The slips of typing, and codes such as ND, that alone keep a column from having an order."""
    coded = np.array([may_be_missing(label) and (len(label) > 1 or label in "UX") for label in labels])
    rare = (counts < _LEAST_NOMINAL_ROWS) & ~coded
    common = [label for label, is_odd in zip(labels, rare | coded, strict=True) if not is_odd]
    if counts[rare].sum() > _MOST_STRAYS * counts.sum() or len(labels) > 200 or not stated_order(common):
        return []
    return [label for label in labels if label not in common and not stated_order([*common, label])]


def _merge_spellings(coded: pa.DictionaryArray, missing: set[str]) -> tuple[list[str], np.ndarray]:
    """The distinct values, sorted and in their commonest spelling, and each row's place among them or -1."""
    spellings = respelled(coded.dictionary.to_pylist())
    indices = coded.indices.fill_null(len(spellings)).to_numpy()
    uses = np.bincount(indices, minlength=len(spellings) + 1)
    keys = [value_key(spelling) for spelling in spellings]
    commonest = {keys[index]: spellings[index] for index in np.argsort(uses[:-1], kind="stable")}
    kept = sorted(set(keys) - missing, key=lambda key: (number(key) or 0, key))
    places = {key: place for place, key in enumerate(kept)}
    return [commonest[key] for key in kept], np.array([*(places.get(key, -1) for key in keys), -1])[indices]


def _given_order(name: str, labels: list[str], order: tuple[str, ...]) -> tuple[list[int], str]:
    places = {value_key(value): place for place, value in enumerate(order)}
    if len(places) < len(order):
        raise InputError(f"The order given for {name!r} lists a value twice.")
    if unlisted := [label for label in labels if value_key(label) not in places]:
        raise InputError(
            f"The order given for {name!r} leaves out {listing(unlisted)}. "
            "List every value, or give the others to --missing."
        )
    return [places[value_key(label)] for label in labels], "in the given order"


def stated_order(values: Sequence[str]) -> tuple[list[int], str] | None:
    """Each value's rank from 0, and what the values were taken for; None unless all fit one order."""
    if not values:
        return None
    spaced = [folded(re.sub("[–—−]", "-", value).replace("_", " ")) for value in values]
    words = [re.sub(r"(?<=[a-z])-(?=[a-z\d])", " ", value) for value in spaced]
    unnumbered = [re.sub(r"^\d\d? ?[-:=.)] ?(?=[a-z])", "", word) for word in words]  # as in "1 - mild"
    amounts = [re.sub(r"(?<=\d),(?=\d{3}\b)|[$€£]", "", v) if re.search("[$€£]", v) else v for v in spaced]
    for keys, description in (
        (_on_a_scale(unnumbered) or _on_a_scale(_distinctive(unnumbered), numerals=False), "ordered words"),
        (_evented(values), "an event and its absence"),
        (_negated(words), "ordered words"),
        (_staged(words), "stages"),
        (_ranged([re.sub(r"^aged? ", "", value) for value in amounts]), "ranges"),
    ):
        if keys and len(places := sorted(set(keys))) > 1:
            return [places.index(key) for key in keys], description
    return None


def _distinctive(values: list[str]) -> list[str]:
    """Without the words that all share, as in "low dose" and "high dose"."""
    shared = set.intersection(*(set(value.split()) for value in values))
    return [" ".join(word for word in value.split() if word not in shared) for value in values]


def _on_a_scale(words: list[str], numerals: bool = True) -> list | None:
    bare = [re.sub(r" (risk|grade)$|; grade \w+$", "", word) for word in words]
    if not numerals and any(len(word) < 2 or word in _COUNTING for word in bare):  # "site one" is a name
        return None
    for places in _PLACES:
        if all(word in places for word in bare):
            return [places[word] for word in bare]
    return None


def _evented(values: Sequence[str]) -> list | None:
    event = event_among(values, both_say=True)
    return None if event is None else [value == event for value in values]


def _negated(words: list[str]) -> list | None:
    """A pair such as "no recurrence" and "recurrence"."""
    stems = [re.sub(r"^(?:not|non|no|without) ?", "", word) for word in words]
    if len(words) == 2 and (stems[0] == words[1] or stems[1] == words[0]):
        return [len(word) == min(map(len, words)) for word in words]
    return None


def _staged(words: list[str]) -> list | None:
    matches = [match for word in words if (match := _STAGE.fullmatch(word))]
    if len(matches) < len(words) or len({match[1] for match in matches}) > 1:
        return None
    return [(_ROMAN.get(match[2]) or int(match[2]), match[3]) for match in matches]


def _ranged(values: list[str]) -> list | None:
    spans, units = [], set()
    for value in values:
        if value in ("more", "less", "none"):
            end = math.inf if value == "more" else -math.inf
            spans.append((end, end))
            continue
        for pattern in (_BETWEEN, _BELOW, _OR_LESS, _ABOVE, _OR_MORE, _EXACT):
            if match := pattern.fullmatch(value):
                break
        else:
            return None
        ends = [float(end.replace(",", ".")) for end in match.groups()[:-1]]
        low = -math.inf if pattern in (_BELOW, _OR_LESS) else ends[0]
        high = math.inf if pattern in (_ABOVE, _OR_MORE) else ends[-1]
        spans.append((low, high))
        units.add((match["unit"] or "").rstrip("s"))
    disjoint = all(lower[1] <= upper[0] for lower, upper in pairwise(sorted(set(spans))))
    return spans if disjoint and len(units - {""}) <= 1 and all(low <= high for low, high in spans) else None

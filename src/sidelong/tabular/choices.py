"""What the user says about columns, checked against the table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from sidelong.errors import InputError
from sidelong.io.tables.cells import ValueLabels
from sidelong.io.tables.numbers import number
from sidelong.tabular.options import RulesOptions, listed

EVERY_COLUMN = "*"
MAX_BINS = 20


@dataclass(frozen=True)
class Choice:
    """The overrides for one column."""

    order: tuple[str, ...] | None = None  # empty: numbers in their own order, whatever the column's name
    nominal: bool = False
    bins: int | None = None
    cuts: tuple[float, ...] = ()
    missing: tuple[str, ...] = ()
    ignore: bool = False
    positive: str | None = None  # the one value to set against all others
    reference: str | None = None
    labels: ValueLabels | None = None  # from the file, where it gave words in place of codes

    def spelled(self, value: str) -> str:
        """A value that the user gave, as the column's cells have it: a code becomes its label."""
        by_code = self.labels.by_code if self.labels else {}
        return value if value in by_code.values() else by_code.get(value, value)


@dataclass(frozen=True)
class Choices:
    """The overrides for a table."""

    default: Choice = Choice()
    by_column: Mapping[str, Choice] = field(default_factory=dict)

    def of(self, column: str) -> Choice:
        return self.by_column.get(column, self.default)

    def with_(self, column: str, **changes: Any) -> "Choices":
        return replace(self, by_column={**self.by_column, column: replace(self.of(column), **changes)})

    def with_labels(self, labelled: Mapping[str, ValueLabels]) -> "Choices":
        """Let flags name a labelled value by its code too."""
        choices = self
        for column, labels in labelled.items():
            own = replace(self.of(column), labels=labels)
            choices = choices.with_(
                column,
                labels=labels,
                missing=tuple(map(own.spelled, own.missing)),
                order=own.order and tuple(map(own.spelled, own.order)),
                reference=own.reference and own.spelled(own.reference),
                positive=own.positive and own.spelled(own.positive),
            )
        return choices


def named(given: Any, column: Callable[[str], str]) -> list[str]:
    """The columns that `given` names. An entry is split at commas unless it is itself a column's name."""
    found = []
    for entry in map(str, listed(given)):
        try:
            found.append(column(entry))
        except InputError:
            found += [column(part) for part in entry.split(",") if part.strip()]
    return list(dict.fromkeys(found))


def read_choices(column: Callable[[str], str], options: RulesOptions) -> Choices:
    """Resolve the options about columns, with `column` to look names up."""
    order, missing = options.order, options.missing
    bins: Any = options.bins
    if options.reference is not None and not isinstance(options.reference, Mapping):
        raise InputError("reference must map each column to a level, as in {'race': 'White'}.")
    if order is not None and not isinstance(order, Mapping):
        raise InputError("order must map each column to its values, as in {'stage': ['early', 'late']}.")
    bins = dict(bins) if isinstance(bins, Mapping) else {EVERY_COLUMN: bins}
    missing = dict(missing) if isinstance(missing, Mapping) else {EVERY_COLUMN: missing}
    everywhere = _texts(missing.pop(EVERY_COLUMN, None))
    choices = Choices(Choice(bins=_bin_count(bins.pop(EVERY_COLUMN, None)), missing=everywhere))
    for names, values in missing.items():
        for name in named(names, column):
            choices = choices.with_(name, missing=choices.of(name).missing + _texts(values))
    for names, values in (order or {}).items():
        for name in named(names, column):
            choices = choices.with_(name, order=_texts(values))
    for names, value in bins.items():
        for name in named(names, column):
            counted = isinstance(value, Integral)
            change = {"bins": _bin_count(value)} if counted else {"cuts": _cuts(name, value)}
            choices = choices.with_(name, **change)
    for name in named(options.nominal, column):
        if choices.of(name).order is not None or choices.of(name).cuts:
            raise InputError(f"{name!r} is given to --nominal, and to --order or --bins. Choose one.")
        choices = choices.with_(name, nominal=True)
    for name in named(options.ignore, column):
        choices = choices.with_(name, ignore=True)
    for name, level in (options.reference or {}).items():
        choices = choices.with_(column(name), reference=str(level).strip())
    return choices


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(str(value).strip() for value in listed(values))


def _bin_count(value: Any) -> int | None:
    if value is not None and not (isinstance(value, Integral) and 2 <= int(value) <= MAX_BINS):
        raise InputError(
            f"--bins takes a number of bins from 2 to {MAX_BINS}, or a column's cut points as in "
            f"bmi=25,30; not {value!r}."
        )
    return None if value is None else int(value)


def _cuts(name: str, given: Any) -> tuple[float, ...]:
    cuts = [cut for text in _texts(given) if (cut := number(text)) is not None]
    if len(cuts) != len(listed(given)) or not 0 < len(cuts) < MAX_BINS:
        raise InputError(f"The cut points of {name!r} must be 1 to {MAX_BINS - 1} numbers, not {given!r}.")
    return tuple(sorted(set(cuts)))

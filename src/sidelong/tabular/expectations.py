"""Comparing the rules found with the directions that an expert knows."""

from collections.abc import Callable, Mapping, Sequence, Set
from statistics import mean, stdev
from typing import Any

from sidelong.errors import InputError
from sidelong.io.tables.table import read_table
from sidelong.results.rules_records import Agreement, Expectation, ExpectedVerdict
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.options import listed
from sidelong.wording import folded, quoted

Known = dict[tuple[str, ...], str]

_WORDS = {
    "+": "+ 1 +1 up rises rise increases increase increasing positive higher",
    "-": "- − – -1 down falls fall decreases decrease decreasing negative lower",
    "0": "0 none no neither",
}
_DIRECTIONS = {word: sign for sign, words in _WORDS.items() for word in words.split()}


def read_expectations(source: Any, column: Callable[[str], str]) -> Known:
    """Read a mapping, or a table with the columns `variable` and `direction`. A pair is written `a & b`."""
    if isinstance(source, Mapping):
        name, entries = "expect", list(source.items())
    else:
        table = read_table(source)
        names = table.text(table.find("variables") or table.find("column") or "variable").to_pylist()
        name, entries = table.name, list(zip(names, table.text("direction").to_pylist(), strict=True))
    known: Known = {}
    for variables, word in entries:
        if word is None:  # the expert has no view
            continue
        if (direction := _DIRECTIONS.get(folded(str(word)))) is None:
            raise InputError(
                f"In {name}, the direction of {quoted(variables)} is {quoted(word)}. Write +, - or 0."
            )
        try:
            columns = [column(str(part)) for part in listed(variables)]
        except InputError:
            columns = [column(part) for part in str(variables).split("&")]
        if len(set(columns)) not in (1, 2):
            raise InputError(
                f"In {name}, each direction needs one column, or two joined by &; not {quoted(variables)}."
            )
        if known.setdefault(tuple(sorted(set(columns))), direction) != direction:
            raise InputError(f"{name} gives two directions for {quoted(variables)}. Keep one.")
    return known


def compare(
    known: Known, ordered: Set[str], accepted: Sequence[Candidate], folds: Sequence[Sequence[Candidate]]
) -> Agreement:
    """Set the rules beside `known`. A direction means something only for the `ordered` columns."""
    expectations = _expectations(known, ordered, accepted)
    by_fold = tuple(_precision(_expectations(known, ordered, fold)) for fold in folds)
    measured = [precision for precision in by_fold if precision is not None]
    average = mean(measured) if measured else None
    spread = stdev(measured) if len(measured) > 1 else None
    return Agreement(expectations, _precision(expectations), by_fold, average, spread)


def _expectations(known: Known, ordered: Set[str], accepted: Sequence[Candidate]) -> tuple[Expectation, ...]:
    signs = {tuple(sorted(candidate.names)): candidate.sign for candidate in accepted}
    results = []
    for variables, expected in known.items():
        found = {1: "+", -1: "-"}.get(signs.get(variables, 0), "0")
        verdict: ExpectedVerdict
        if not ordered >= set(variables):
            found, verdict = "0", "no_order"
        elif signs.get(variables) == 0:
            verdict = "not_monotonic"
        else:
            verdict = "agrees" if found == expected else "not_found" if found == "0" else "contradicts"
        results.append(Expectation(variables, expected, found, verdict))
    return tuple(results)


def _precision(expectations: Sequence[Expectation]) -> float | None:
    right = [item.verdict == "agrees" for item in expectations if item.found != "0"]
    return sum(right) / len(right) if right else None

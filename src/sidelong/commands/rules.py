"""`sidelong.rules`: which risks rise or fall with which columns?"""

import csv
import hashlib
import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import pyarrow as pa

from sidelong.commands.given import command, paths_among
from sidelong.commands.provenance import argument, dataset_name, provenance
from sidelong.errors import InputError
from sidelong.io.tables.table import Table, read_table
from sidelong.progress import announce
from sidelong.report.rules.page import rules_page
from sidelong.results.provenance import Provenance
from sidelong.results.rules import RulesResult
from sidelong.tabular.choices import EVERY_COLUMN, read_choices
from sidelong.tabular.cohort import prepare
from sidelong.tabular.expectations import read_expectations
from sidelong.tabular.findings import from_cohort, from_search
from sidelong.tabular.options import RulesOptions, listed
from sidelong.tabular.search import in_bif

_LIBRARIES = ("numpy", "scipy", "patsy")
_ABOUT_ROWS = ("group", "adjust", "exposure", "by", "sheet", "time", "split", "weights", "strata", "codebook")


@command(RulesOptions)
def rules(table: Any, target: str, out: Path | None = None, *, options: RulesOptions) -> RulesResult:
    """Find which columns the target rises or falls with, alone and in pairs.

    Args:
        table: A CSV, workbook, Parquet, SAS, SPSS or Stata file, which may be compressed; a DataFrame; or a
            Bayesian network in a .bif file.
        target: The column of outcomes.
        out: A folder for report.html, result.json and the tables. Without it nothing is written.
    """
    announce("Reading the table")
    is_network = isinstance(table, str | os.PathLike) and Path(table).suffix.lower() == ".bif"
    if is_network:
        from sidelong.tabular.network import read_bif

        if flags := options.given(*_ABOUT_ROWS) + ["model"] * (not options.is_tested):
            raise InputError(f"{table} is a network, so --{flags[0]} does not apply.")
        net, states = read_bif(Path(table))
        data = Table(pa.table(dict.fromkeys(states, pa.nulls(0))), str(table))
    else:
        data = read_table(table, options.sheet)
    target, choices = data.column(str(target)), read_choices(data.column, options)
    if options.positive is not None:
        choices = choices.with_(target, positive=str(options.positive).strip())
    known = None if options.expect is None else read_expectations(options.expect, data.column)

    if is_network:
        result = from_search(
            in_bif(Path(table), net, states, target, choices, options), Path(table).name, known
        )
    else:
        result = from_cohort(prepare(data, target, options, choices), choices, options, known)
    announce("Writing the report")
    result = replace(result, provenance=_provenance(table, data, target, options))
    page = rules_page(result)
    result = replace(result, _page=page.html, _files=page.files)
    if out is not None:
        result.save(out)
    return result


def _provenance(source: Any, table: Table, target: str, options: RulesOptions) -> Provenance:
    words = ["rules", argument(source, "TABLE"), "--target", target]
    for each in fields(options):
        value = getattr(options, each.name)
        if value is not each.default and not (isinstance(value, str | float | int) and value == each.default):
            words += _flags(each.name, value)
    return provenance(dataset_name(source), _digest(source, table), options.seed, words, _LIBRARIES)


def _flags(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if name == "synergy":
        return [] if value else ["--no-synergy"]
    if value is True:
        return [flag, "all"]
    return [
        word
        for text in _values(name, value)
        for word in ([f"{flag}={text}"] if text[:1] == "-" else [flag, text])
    ]


def _values(name: str, value: Any) -> Iterator[str]:
    if name in ("model", "expect", "codebook"):
        yield argument(value, name.upper())
    elif name in ("order", "bins", "missing", "reference"):
        for column, own in (value if isinstance(value, Mapping) else {EVERY_COLUMN: value}).items():
            csv.writer(line := io.StringIO(), lineterminator="").writerow(listed(own))
            if column == EVERY_COLUMN:
                yield line.getvalue()
            else:
                yield f"{column}={'q' * (name == 'bins' and isinstance(own, Integral))}{line.getvalue()}"
    elif name == "time":
        yield ",".join(listed(value))
    else:
        yield from map(str, listed(value))


def _digest(source: Any, table: Table) -> str:
    for path in filter(Path.is_file, paths_among(source)):
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    found = hashlib.sha256()
    for batch in table.data.to_batches(100_000):
        found.update(batch.serialize())
    found.update(pa.schema(list(table.data.schema)).serialize())
    return found.hexdigest()

"""The provenance of a run of `rules`."""

import csv
import hashlib
import io
from collections.abc import Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import pyarrow as pa

from sidelong.commands.given import paths_among
from sidelong.commands.provenance import argument, dataset_name, provenance
from sidelong.io.tables.table import Table
from sidelong.results.provenance import Provenance
from sidelong.tabular.reading.choices import EVERY_COLUMN, listed

_LIBRARIES = ("numpy", "scipy", "statsmodels")


def recorded(given: Mapping[str, Any], usual: Mapping[str, Any], table: Table) -> Provenance:
    """`given` holds the arguments of `sidelong.rules`, and `usual` the defaults of its keywords."""
    words = ["rules", argument(given["table"], "TABLE"), "--target", str(given["target"])]
    for name, default in usual.items():
        value = given[name]
        if value is not default and not (isinstance(value, str | float | int) and value == default):
            words += _flags(name, value)
    return provenance(
        dataset_name(given["table"]), _digest(given["table"], table), given["seed"], words, _LIBRARIES
    )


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
    if name in ("model", "expect"):
        yield argument(value, name.upper())
    elif name in ("order", "bins", "missing"):
        for column, own in (value if isinstance(value, Mapping) else {EVERY_COLUMN: value}).items():
            csv.writer(line := io.StringIO(), lineterminator="").writerow(listed(own))
            if column == EVERY_COLUMN:
                yield line.getvalue()
            else:
                yield f"{column}={'q' * (name == 'bins' and isinstance(own, Integral))}{line.getvalue()}"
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

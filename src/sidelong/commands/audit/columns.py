"""The columns that `--adjust` and `--balance` name."""

import difflib
from collections.abc import Sequence

from sidelong.errors import InputError
from sidelong.io.dataset import Dataset


def adjusted_columns(dataset: Dataset, asked: Sequence[str]) -> tuple[str, ...]:
    """The metadata columns meant by `asked`, and those that the dataset is adjusted for by default."""
    named = named_columns(dataset, asked, "adjust")
    return () if named is None else tuple(dict.fromkeys([*named, *dataset.default_adjust]))


def named_columns(dataset: Dataset, asked: Sequence[str], flag: str) -> list[str] | None:
    """None where the flag says none."""
    columns = dataset.metadata.column_names
    spelled = {name.casefold(): name for name in columns} | {name: name for name in columns}
    names = [part.strip() for text in asked for part in ([text] if text in spelled else text.split(","))]
    if [name.casefold() for name in names] == ["none"] and "none" not in spelled:
        return None
    found = []
    for name in filter(None, names):
        if not (column := spelled.get(name) or spelled.get(name.casefold())):
            nearest = difflib.get_close_matches(name, columns, 10, cutoff=0)
            advice = (
                f"Choose from: {', '.join(nearest)}." if nearest else "Add it to the manifest or --metadata."
            )
            raise InputError(f"--{flag} names {name!r}, which is not a column of metadata. {advice}")
        found.append(column)
    return list(dict.fromkeys(found))

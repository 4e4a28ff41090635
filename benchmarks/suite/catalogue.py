"""The records of datasets.toml: where each public dataset is, what is wrong with it, and which make pairs."""

from pathlib import Path
from typing import Literal

import msgspec

Kind = Literal["source", "mark", "processing", "framing", "population", "copies"]
Part = Literal["development", "aside", "pairs"]


class Table(msgspec.Struct, forbid_unknown_fields=True):
    """Labels that are in CSV or JSON files, and not in the paths."""

    files: str  # a pattern for their paths
    images: str  # a pattern for the images' paths, whose first group is the key
    key: str
    label: str
    patient: str | None = None


class Truth(msgspec.Struct, forbid_unknown_fields=True):
    """What was written down before the first audit."""

    decision: Literal["usable", "fixable", "unusable"]
    why: str
    kinds: list[Kind] = []  # any of these names the main cause; a clean set has none
    also: list[Kind] = []  # lesser causes that the pictures bear out


class Dataset(msgspec.Struct, forbid_unknown_fields=True):
    title: str
    modality: str
    classes: dict[str, str]  # the positive first, each with a pattern for its paths, or its labels in `table`
    repository: str | None = None  # on GitHub; without one, `folder` is in ../shared/data
    commit: str | None = None
    folder: str | None = None
    table: Table | None = None
    patient: str | None = None  # a pattern whose first group, in a file's name, is the patient
    one_per_patient: bool = False  # in each class
    truth: Truth | None = None
    aside: bool = False


class Catalogue(msgspec.Struct, forbid_unknown_fields=True):
    datasets: dict[str, Dataset]
    pairs: dict[str, list[str]]  # by task, independent datasets with the same classes
    unseen: list[str]  # the tasks that the forecast itself was not fitted to

    def part(self, part: Part) -> dict[str, Dataset]:
        if part == "pairs":
            return {name: self.datasets[name] for names in self.pairs.values() for name in names}
        aside = part == "aside"
        return {name: each for name, each in self.datasets.items() if each.truth and each.aside == aside}


CATALOGUE = msgspec.toml.decode(Path(__file__).with_name("datasets.toml").read_bytes(), type=Catalogue)

"""Draw each dataset's sample from your clones of its repository.

cd benchmarks
python -m suite.draw list                 the repositories to clone
python -m suite.draw samples CLONES DATA  writes DATA/{development,aside,pairs}/NAME/manifest.csv
"""

import io
import json
import random
import re
import subprocess
import sys
from pathlib import Path, PurePosixPath
from typing import get_args

import cyclopts
import pandas as pd
from harness import DATA as SHARED

from suite.catalogue import CATALOGUE, Dataset, Part

app = cyclopts.App()


class Files:
    """A dataset's files, as they were at its commit. A clone needs no checkout."""

    def __init__(self, dataset: Dataset, clones: Path):
        self.dataset = dataset
        self.root = clones / dataset.repository if dataset.repository else SHARED / dataset.folder
        if not self.root.is_dir():
            sys.exit(f"{dataset.title} is not at {self.root}.")
        if dataset.repository:
            self.paths = self._git("ls-tree", "-rz", "--name-only", dataset.commit).decode().split("\0")
        else:
            self.paths = sorted(path.relative_to(self.root).as_posix() for path in self.root.rglob("*.*"))

    def _git(self, *arguments):
        return subprocess.check_output(["git", "-C", self.root, *arguments])

    def read(self, path: str) -> bytes:
        if self.dataset.repository:
            return self._git("cat-file", "blob", f"{self.dataset.commit}:{path}")
        return (self.root / path).read_bytes()

    def matching(self, pattern: str) -> list[re.Match]:
        return [found for path in self.paths if (found := re.fullmatch(pattern, path))]

    def table(self, path: str) -> pd.DataFrame:
        if path.endswith(".json"):
            return pd.json_normalize(json.loads(self.read(path)))
        return pd.read_csv(io.BytesIO(self.read(path)), dtype=str)

    def of_class(self, pattern: str) -> dict[str, str | None]:
        """The class's paths, each with its patient where that is known."""
        if table := self.dataset.table:
            rows = pd.concat(self.table(found[0]) for found in self.matching(table.files))
            rows = rows[rows[table.label].str.fullmatch(pattern, na=False)]
            patients = {row[table.key]: row.get(table.patient) for row in rows.to_dict("records")}
            paths = {
                found[0]: patients[found[1]] for found in self.matching(table.images) if found[1] in patients
            }
        else:
            paths = dict.fromkeys(found[0] for found in self.matching(pattern))
        if self.dataset.patient:
            return {path: re.match(self.dataset.patient, PurePosixPath(path).name)[1] for path in paths}
        return paths


def draw(dataset: Dataset, clones: Path, out: Path, per_class: int):
    files, rows = Files(dataset, clones), []
    for label, pattern in dataset.classes.items():
        patients = files.of_class(pattern)
        paths = list(patients)
        random.Random(0).shuffle(paths)
        if dataset.one_per_patient:
            paths = list({patients[path]: path for path in paths}.values())
        (out / label).mkdir(parents=True, exist_ok=True)
        for path in paths[:per_class]:
            image = f"{label}/{PurePosixPath(path).name}"
            (out / image).write_bytes(files.read(path))
            rows.append({"image": image, "label": label, "group": patients[path]})
    table = pd.DataFrame(rows).dropna(axis="columns", how="all").sort_values("image")
    table.to_csv(out / "manifest.csv", index=False)
    print(out, table["label"].value_counts().to_dict())


@app.command(name="list")
def repositories():
    """Print the commands that clone every repository into the current folder."""
    for repository in sorted({each.repository for each in CATALOGUE.datasets.values() if each.repository}):
        print(f"git clone --no-checkout https://github.com/{repository} {repository}")


@app.command
def samples(clones: Path, data: Path, *, per_class: int = 150):
    """`clones` holds each repository as OWNER/NAME. A smaller class is taken whole."""
    for part in get_args(Part):
        for name, dataset in CATALOGUE.part(part).items():
            draw(dataset, clones, data / part / name, per_class)


if __name__ == "__main__":
    app()

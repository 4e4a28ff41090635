"""Leaks planted in the real tables, and alarms on those tables untouched (docs/validation/rules.md)."""

from collections import Counter

import cyclopts
import numpy as np
import pandas as pd
from harness import DATA, header, row

from sidelong.io.tables.table import read_table
from sidelong.tabular.choices import Choices
from sidelong.tabular.cohort import prepare
from sidelong.tabular.leaks import find_leaks
from sidelong.tabular.options import RulesOptions

TARGETS = {
    "pima": "diabetes",
    "heart_cleveland": "num",
    "auto_mpg": "mpg",
    "car_evaluation": "class",
    "breast_cancer_wisconsin": "class",
    "breast_cancer_ljubljana": "class",
    "haberman": "status",
}


def leaks(table, target):
    group, split = (name if name in table else None for name in ("person", "fold"))
    cohort = prepare(read_table(table), target, RulesOptions(group=group, split=split), Choices())
    return find_leaks(cohort, Choices(), None, 0)


def planted(table, ill, rng):
    """Each leak's name, the kind that should be reported, and the table with it."""
    n = len(table)
    nearly = ill ^ (rng.random(n) < 0.03)
    yield (
        "A flag that is wrong in 3% of rows",
        "gives_away",
        table.assign(extra=np.where(nearly, "yes", "no")),
    )
    codes = [f"Z{code}" for code in rng.integers(0, 6, n) * 2 + nearly]
    yield "Twelve billing codes, likewise", "gives_away", table.assign(extra=codes)
    yield (
        "A measurement 4 SD apart",
        "gives_away",
        table.assign(extra=(4 * ill + rng.normal(size=n)).round(2)),
    )
    yield (
        "A treatment given to half of the ill",
        "gives_away",
        table.assign(extra=ill & (rng.random(n) < 0.5)),
    )
    tested = rng.random(n) < np.where(ill, 0.7, 0.3)
    lab = np.where(tested, rng.normal(size=n).round(2), np.nan)
    yield "A test ordered for 70% of the ill and 30% of the well", "missingness", table.assign(extra=lab)
    order = np.argsort(np.argsort(ill + rng.normal(size=n)))
    yield "Identifiers", "identifier", table.assign(record_id=[f"P{number}" for number in order])
    days = pd.Timestamp("2015-01-01") + pd.to_timedelta(3 * order, "D")
    yield "Dates", "date", table.assign(extra=days.strftime("%d/%m/%Y"))
    yield "The order of the rows", "row_order", table.iloc[np.argsort(order)]
    copied = pd.concat([table, table.sample(frac=0.1, random_state=rng)]).sample(frac=1, random_state=rng)
    yield "A tenth of the rows copied", "repeated_rows", copied
    sides = np.where(rng.random(n) < 0.7, "train", "test")
    people = np.append(np.arange(n - 10), np.arange(10))
    yield "Ten patients with two rows, split by row", "split", table.assign(person=people, fold=sides)


def main(*, runs: int = 10):
    """The rows are shuffled before a leak is planted. The ill are the rarer half of the target."""
    found, tried, missed = Counter(), Counter(), {}
    header("Table, untouched", "Reported")
    for name, target in TARGETS.items():
        whole = pd.read_csv(DATA / "tables" / f"{name}.csv", dtype=str)
        row(name, ", ".join(f"{leak.kind} ({leak.column})" for leak in leaks(whole, target)) or "nothing")
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            table = whole.sample(frac=1, random_state=rng)
            codes = prepare(read_table(table), target, RulesOptions(), Choices()).target.codes
            ill = min(
                (codes >= cut for cut in range(1, codes.max() + 1)), key=lambda up: abs(up.mean() - 0.5)
            )
            for what, kind, changed in planted(table, ill if ill.mean() < 0.55 else ~ill, rng):
                named = (leak for leak in leaks(changed, target) if leak.kind == kind)
                hit = any(leak.column not in whole for leak in named)
                found[what] += hit
                tried[what] += 1
                missed.setdefault(what, Counter())[name] += not hit
    header("Planted", "Named", "Missed in")
    for what, count in tried.items():
        row(what, f"{found[what]} of {count}", ", ".join(f"{n} ({k})" for n, k in (+missed[what]).items()))


if __name__ == "__main__":
    cyclopts.run(main)

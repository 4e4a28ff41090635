"""How often the rules are right, by default and in the paper's setting (docs/validation/rules.md)."""

from collections import Counter

import cyclopts
import numpy as np
import statsmodels.api as sm
from harness import DATA, header, row
from scipy import special, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import sidelong
from sidelong.io.tables.table import read_table
from sidelong.synthetic import tables
from sidelong.tabular.choices import Choices
from sidelong.tabular.cohort import prepare
from sidelong.tabular.models import Models
from sidelong.tabular.options import RulesOptions
from sidelong.tabular.search import in_table

app = cyclopts.App(help=__doc__)
MODELS = ["counts", "pc", "raw"]

# Table: its target, the columns it rises with and those it falls with (Altendorf et al., 2005, and others).
KNOWN = {
    "pima": ("diabetes", "age bmi pedigree blood_pressure glucose pregnancies", ""),
    "heart_cleveland": ("num", "age sex trestbps chol fbs restecg exang oldpeak ca", "thalach"),
    "auto_mpg": ("mpg", "acceleration year", "cylinders displacement horsepower weight"),
    "car_evaluation": ("class", "persons safety", "buying maint"),
    "breast_cancer_wisconsin": (
        "class",
        "clump_thickness cell_size cell_shape adhesion epithelial_size bare_nuclei "
        "chromatin nucleoli mitoses",
        "",
    ),
    "haberman": ("status", "nodes", ""),
}


def search(data, target, adjust=(), **flags):
    """The search of `sidelong.rules`, without the cost of leaks, evidence and a report."""
    options = RulesOptions(**flags)
    cohort = prepare(read_table(data), target, options, Choices())
    held = cohort.variables if adjust is True else [cohort.variable(name, "") for name in adjust]
    return in_table(Models(cohort, held), options)


def extract(data, target, model, group=None, time=None):
    return search(data, target, model=model, group=group, time=time).standing


def directions(found, kind):
    return {rule.names: "+" if rule.sign > 0 else "-" for rule in found if rule.kind == kind}


def score(found, truth):
    right = sum(truth.get(names) == direction for names, direction in found.items())
    return Counter(right=right, found=len(found), true=len(truth))


def ratios(total):
    return f"{total['right'] / max(total['found'], 1):.3f} / {total['right'] / total['true']:.3f}"


def compare(title, cell):
    row(title, *map(cell, MODELS))


def known(shuffles=10):
    def cell(model):
        total = Counter()
        for name, (target, rises, falls) in KNOWN.items():
            truth = {(c,): "+" for c in rises.split()} | {(c,): "-" for c in falls.split()}
            for seed in range(shuffles):
                rng, data = np.random.default_rng(seed), read_table(DATA / "tables" / f"{name}.csv").data
                for column in data.column_names:
                    data = data.append_column(
                        f"decoy {column}", data[column].take(rng.permutation(len(data)))
                    )
                found = directions(extract(data, target, model), "monotonic")
                total += score({k: d for k, d in found.items() if k in truth or "decoy" in k[0]}, truth)
        return ratios(total)

    compare(f"Six real tables with decoys, {shuffles} shuffles: precision / recall", cell)


def simulated():
    for title, make, kind, rows, runs in (
        ("Monotonic rules", tables.monotonic, "monotonic", 3_000, 100),
        ("Synergies", tables.synergies, "synergy", 30_000, 50),
    ):

        def cell(model, make=make, kind=kind, rows=rows, runs=runs):
            total = Counter()
            for seed in range(runs):
                table = make(rows, seed)
                total += score(directions(extract(table.data, "y", model), kind), table.truth)
            return ratios(total)

        compare(f"{title}, {runs} tables of {rows:,} rows: precision / recall", cell)


def noise(count):
    for title, visits, runs in (
        ("Noise", 1, count),
        ("Noise, 1 to 6 rows a patient, with --group", 6, count // 5),
    ):

        def cell(model, visits=visits, runs=runs):
            runs = runs if model == "counts" else 40
            sizes = np.geomspace(100, 3_000 if visits == 1 else 1_000, runs).astype(int)
            made = (tables.noise(rows, seed, visits=visits).data for seed, rows in enumerate(sizes))
            alarms = sum(bool(extract(data, "y", model, "patient" if visits > 1 else None)) for data in made)
            return f"{alarms / runs:.1%} of {runs:,}"

        compare(f"{title}: tables with any rule", cell)


def reach(x, risk, rng):
    """Whether x gets a monotonic rule, and whether that is said to hold throughout."""
    found = search({"x": x, "y": rng.random(len(x)) < risk}, "y")
    rules = list(map(found.describe, found.standing))
    return any(rule.kind == "monotonic" for rule in rules), any(rule.throughout for rule in rules)


def lopsided(ranks, rng, family):
    """A risk that falls 10 to 15 points over the first fifth of the rows, or the last, and then rises."""
    fall, lowest, rise = rng.uniform(0.1, 0.15), rng.uniform(0.05, 0.3), rng.uniform(0.3, 0.5)
    ranks = ranks if rng.random() < 0.5 else 1 - ranks
    short, long = np.clip(1 - ranks / 0.2, 0, 1), np.clip((ranks - 0.2) / 0.8, 0, 1)
    short, long = ARMS[family](short, long)
    return lowest + fall * short + rise * long


ARMS = {  # the test was tuned on the first six
    "Straight arms": lambda short, long: (short, long),
    "Parabolic arms": lambda short, long: (short**2, long**2),
    "A flat bottom, then a late rise": lambda short, long: (short, np.clip(2 * long - 1, 0, 1)),
    "A sine wave": lambda short, long: ((1 - np.cos(np.pi * short)) / 2, (1 - np.cos(np.pi * long)) / 2),
    "A rise that levels off": lambda short, long: (short, 1 - (1 - long) ** 2),
    "A short arm of one step": lambda short, long: (short > 0, long),
    "Exponential arms": lambda short, long: (np.expm1(2 * short) / np.expm1(2), np.expm1(long) / np.expm1(1)),
    "A staircase": lambda short, long: (np.ceil(2 * short) / 2, np.floor(4 * long) / 3),
    "An S-shaped rise": lambda short, long: (short, special.expit(10 * long - 4)),
    "Arms that are steepest at the bottom": lambda short, long: (short**0.75, long**0.75),
}
TRENDS = {
    "Log odds that rise 2 to 4 with each SD": lambda ranks, rng: special.expit(
        rng.uniform(-2, 2) + rng.uniform(2, 4) * special.ndtri(ranks)
    ),
    "A straight rise of 30 to 50 points": lambda ranks, rng: (
        rng.uniform(0.05, 0.3) + rng.uniform(0.3, 0.5) * ranks
    ),
    "Log odds that rise 0.5 to 1 with each SD": lambda ranks, rng: special.expit(
        rng.uniform(-2, 0) + rng.uniform(0.5, 1) * special.ndtri(ranks)
    ),
}


@app.command
def u(*, runs: int = 300, seed: int = 0):
    """How often a U, and a plain trend, is called monotonic throughout."""
    header("Shape", *(f"{rows:,} rows: monotonic / throughout" for rows in (300, 1_000, 3_000)))
    shapes = {f"U: {name}": lambda ranks, rng, name=name: lopsided(ranks, rng, name) for name in ARMS}
    for name, shape in (shapes | TRENDS).items():
        cells = []
        for rows in (300, 1_000, 3_000):
            rng = np.random.default_rng([seed, rows])
            drawn = (rng.random(rows) for _ in range(runs))
            shares = np.mean([reach(special.ndtri(x).round(3), shape(x, rng), rng) for x in drawn], axis=0)
            cells.append("{:.0%} / {:.0%}".format(*shares))
        row(name, *cells)


@app.command
def censored(*, runs: int = 100):
    """Cohorts of 3,000 in which censoring depends on two columns."""
    total, alarms, by_entry = Counter(), 0, 0
    for seed in range(runs):
        table = tables.censored(3_000, seed)
        found = extract(table.data, "y", "counts", time="time")
        total += score(directions(found, "monotonic"), table.truth)
        by_entry += any(rule.names == ("entry",) for rule in found)
    for seed in range(5 * runs):
        alarms += bool(extract(tables.censored(3_000, seed, planted=0).data, "y", "counts", None, "time"))
    header("Precision / recall", "A rule on the year of entry", "Any finding on noise")
    row(ratios(total), f"{by_entry} of {runs}", f"{alarms / 5 / runs:.1%} of {5 * runs}")


def by_true_model(table, outcome):
    """The planted effects that statsmodels finds at the same rate, given every true shape."""
    frame = table.data.to_pandas()
    names = [name for name in frame if name.startswith("x")]
    age = (frame.age - 55) / 15
    terms = np.column_stack(
        [*(stats.zscore(table.effects.get(name, frame[name])) for name in names), age, age**2]
    )
    if outcome == "censored":
        fit = sm.PHReg(frame.time, terms, status=frame.y, ties="breslow").fit()
    elif outcome == "graded":
        fit = OrderedModel(frame.y, terms, distr="logit").fit(method="bfgs", disp=False, maxiter=200)
    else:
        model = sm.OLS if outcome == "numeric" else sm.Logit
        fit = model(frame.y, sm.add_constant(terms, prepend=False)).fit(disp=False)
    q_values = stats.false_discovery_control(np.asarray(fit.pvalues)[: len(names)])
    return {(name,) for name, q in zip(names, q_values, strict=True) if q <= 0.05 and name in table.effects}


@app.command
def confounded(
    *, runs: int = 30, rows: int = 3_000, seed: int = 0, outcomes: str = "binary,numeric,graded,censored"
):
    """Every finding counts: one on a column with no effect, in the wrong direction, or on a pair is false."""
    header("Outcome", "False discovery rate", "Found, of what the true model finds", "Found without --adjust")
    for outcome in outcomes.split(","):
        rates, hits, crude_hits, wanted = [], 0, 0, 0
        for run in range(seed, seed + runs):
            table, time = tables.confounded(rows, run, outcome), "time" if outcome == "censored" else None
            found = [
                each for each in search(table.data, "y", True, time=time).standing if each.names != ("age",)
            ]
            right = {
                names
                for names, way in directions(found, "monotonic").items()
                if table.truth.get(names) == way
            }
            crude = directions(search(table.data, "y", time=time, synergy=False).standing, "monotonic")
            findable = by_true_model(table, outcome)
            rates.append(1 - len(right) / len(found) if found else 0)
            hits, wanted = hits + len(right & findable), wanted + len(findable)
            crude_hits += sum(crude.get(names) == table.truth[names] for names in findable)
        rate = f"{np.mean(rates):.1%} ± {stats.sem(rates):.1%}"
        row(outcome, rate, f"{hits} of {wanted} = {hits / wanted:.1%}", f"{crude_hits / wanted:.1%}")


@app.command
def sites(*, runs: int = 40):
    """Five sites of 600 rows, with odds that triple with x, but at one site perhaps do not."""
    header("At the odd site", "Replicates", "Contradicted by that site alone", "By another", "Cannot be told")
    for name, odd in (("The same", 1), ("No effect", 0), ("The reverse", -1)):
        verdicts = Counter()
        for run in range(runs):
            rng, site = np.random.default_rng(run), np.repeat(list("abcde"), 600)
            x = rng.integers(2, size=3_000)
            y = rng.random(3_000) < special.expit(np.log(3) * x * np.where(site == "c", odd, 1) - 1)
            order = rng.permutation(3_000)
            result = sidelong.rules({"x": x[order], "site": site[order], "y": y[order]}, "y", by="site")
            verdicts.update(rule.sites.contradicted_by or rule.replicates for rule in result.rules)
        named = verdicts[("c",)]
        row(
            name,
            verdicts[True],
            named,
            verdicts.total() - verdicts[True] - verdicts[None] - named,
            verdicts[None],
        )


@app.command
def accuracy(*, models: str = "counts,pc,raw", noise_tables: int = 1_000):
    """Precision and recall on real and simulated tables, and false alarms on noise."""
    MODELS[:] = models.split(",")
    header("", *MODELS)
    known()
    simulated()
    noise(noise_tables)


if __name__ == "__main__":
    app()

"""The result of `sidelong.rules`, and its files."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from sidelong.errors import InputError
from sidelong.outputs import staged_folder, write_csv, write_json
from sidelong.results.documents import REPORT, framed, read_files, read_json, read_text, write_files
from sidelong.results.provenance import Provenance
from sidelong.results.rules_records import (
    FEW_WHOLE_NUMBERS,
    Agreement,
    Column,
    Followed,
    Leak,
    Ratios,
    Rejected,
    Rule,
    Survey,
    TableOne,
)
from sidelong.wording import name_key, quoted, some

FORMAT = 1


@dataclass(frozen=True, repr=False)
class RulesResult:
    """The rules of one target, the evidence for each, and how the table was read."""

    source: str
    model: str  # counts, raw, pc, score, bif or classifier
    q: float | None  # the false discovery rate; None where rules were not decided by test
    rows: int | None
    patients: int | None
    target: Column
    rules: tuple[Rule, ...]  # monotonic rules, then synergies
    undirected: tuple[Rule, ...]  # trends that are not monotone, then associations of nominal columns
    rejected: tuple[Rejected, ...]
    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()
    adjusted_for: tuple[str, ...] = ()
    agreement: Agreement | None = None
    network: tuple[tuple[str, str], ...] | None = None  # arcs, from parent to child
    warnings: tuple[str, ...] = ()  # flags that match nothing, and damage to the file
    leaks: tuple[Leak, ...] = ()
    follow_up: Followed | None = None  # with `time`
    table_one: TableOne | None = None
    ratios: Ratios | None = None
    provenance: Provenance | None = None
    regression: bool = False  # whether the rules were read from regression models, and not from counts
    exposure: str | None = None
    by: str | None = None
    survey: Survey | None = None
    _page: str = field(default="", compare=False)
    _files: dict[str, bytes] = field(default_factory=dict, compare=False)

    def constraints(
        self, features: Iterable[str] | None = None, *, regression: bool = False
    ) -> dict[str, int]:
        """1, -1 or 0 for each of `features`, in their order; by default, for each column used.

        A column is constrained only if it has a monotonic rule after adjustment, which is shown over
        the column's whole range. Pass the dict as scikit-learn's `monotonic_cst` or XGBoost's
        `monotone_constraints`, and its values as LightGBM's.

        Args:
            features: The model's columns. One that the table lacks gets 0, with a warning.
            regression: Say that the model predicts a target of three or more classes as one number.
                No classifier can be constrained on such a target.
        """
        if not self.adjusted_for:
            raise InputError(
                "A constraint is a claim about an adjusted rule. Run rules again with adjust=True."
            )
        if self._has_classes and not regression:
            raise InputError(f"{self._no_classifier} For a regressor, call constraints(regression=True).")
        # Two values with no order could be coded either way round, so their sign would be a guess.
        ordinal = {column.name for column in self.columns if column.kind == "ordinal"}
        signs = {
            rule.variables[0]: 1 if rule.direction == "+" else -1
            for rule in self.rules
            if rule.kind == "monotonic" and rule.adjusted and rule.adjusted.verdict == "holds"
            if rule.throughout is not False
        }
        if features is None:
            features = [column.name for column in self.columns if column.kind != "unused"]
        names = {name_key(column.name): column.name for column in self.columns}
        names |= {column.name: column.name for column in self.columns}
        columns = {given: names.get(given) or names.get(name_key(str(given))) for given in features}
        if unknown := [quoted(given) for given, column in columns.items() if column is None]:
            warnings.warn(f"{self.source} has no column {some(unknown)}, so it is left free.", stacklevel=2)
        return {given: signs.get(column, 0) if column in ordinal else 0 for given, column in columns.items()}

    @property
    def _has_classes(self) -> bool:
        """Whether the target is three or more classes, and not a measurement that was cut into bins."""
        return (len(self.target.levels) > 2 or self.target.joined) and not self.target.measured

    @property
    def _no_classifier(self) -> str:
        return (
            f"{self.target.name} has more than two classes, for which scikit-learn refuses constraints and "
            "XGBoost and LightGBM misapply them. For a classifier, set one class against the rest with "
            "--positive."
        )

    @property
    def ranked(self) -> list[Rule]:
        """Every finding: the exposure's first, then the largest, and last repeats, weak ones and leaks."""
        return sorted(
            (*self.rules, *self.undirected),
            key=lambda rule: (
                rule.variables != (self.exposure,),
                rule.leak,
                rule.firm is False,
                bool(rule.like),
                -rule.size,
            ),
        )

    def column(self, name: str) -> Column:
        return next(column for column in (self.target, *self.columns) if column.name == name)

    @property
    def cautions(self) -> list[str]:
        """What to check about how the table was read, starting with the `warnings`."""
        columns = (self.target, *self.columns)
        own = [f"{c.name} {text}" for c in columns for text in c.warnings if text != FEW_WHOLE_NUMBERS]
        if coded := [column.name for column in columns if FEW_WHOLE_NUMBERS in column.warnings]:
            own.insert(
                0, f"Whole numbers were taken as ordered in {some(coded, 20)}. For codes, use --nominal."
            )
        if self.adjusted_for and self._has_classes:
            own.append(f"constraints.json is for a regressor only. {self._no_classifier}")
        return [*self.warnings, *self.notes, *own]

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write report.html, rules.csv, result.json and publish/, and constraints.json after adjustment."""
        found = {key: value for key, value in asdict(self).items() if not key.startswith("_")}
        with staged_folder(Path(out), "rules", self) as folder:
            (folder / REPORT).write_text(self._page, encoding="utf-8")
            write_json(folder / "result.json", {"format": FORMAT, **found})
            rows = map(_row, self.rules + self.undirected)
            write_csv(folder / "rules.csv", _HEADER, rows)
            write_files(folder, self._files)
            if self.adjusted_for:
                write_json(folder / "constraints.json", self._constraints_file())

    @classmethod
    def _read(cls, folder: Path) -> "RulesResult":
        """The result that `save` wrote. Its rules.csv and constraints.json follow from result.json."""
        found = read_json(folder / "result.json", cls, FORMAT)
        # Earlier releases said these two things only in the words of the decision.
        decision = found.target.decision
        measured = found.target.measured or decision.startswith("numbers, in")
        joined = found.target.joined or "rare ones joined" in decision
        found = replace(found, target=replace(found.target, measured=measured, joined=joined))
        return replace(found, _page=read_text(folder / REPORT), _files=read_files(folder))

    def _constraints_file(self) -> dict[str, Any]:
        signs = self.constraints(regression=True)
        return {
            "format": FORMAT,
            "task": "regression" if self._has_classes or len(self.target.levels) > 2 else "classification",
            "features": list(signs),
            "scikit-learn": {"monotonic_cst": list(signs.values())},
            "xgboost": {"monotone_constraints": f"({','.join(map(str, signs.values()))})"},
            "lightgbm": {"monotone_constraints": list(signs.values())},
            "target_levels": self.target.levels,
            "levels": {column.name: column.levels for column in self.columns if signs.get(column.name)},
        }

    def _repr_html_(self) -> str:
        return framed(self._page)

    def __repr__(self) -> str:
        lines = [leak.reason for leak in self.leaks]
        lines += [f"{rule.sentence} {rule.caveat}".strip() for rule in self.rules + self.undirected]
        sentences = "".join(f"\n  {line}" for line in lines[:20])
        return f"<RulesResult for {self.target.name!r}, rules: {len(self.rules)}{sentences}>"


_HEADER = (
    *("kind", "variables", "direction", "degree", "q_value", "p_value"),
    *("effect", "effect_low", "effect_high", "rows", "missing", "stability"),
    *("odds_ratio", "odds_low", "odds_high"),
    *("adjusted_effect", "adjusted_low", "adjusted_high", "adjusted_verdict"),
    *("sentence", "warnings"),
    *("comparable_effect", "firm", "throughout", "holds_from", "holds_to", "leak"),
    *("mean_difference", "crude_direction", "replicates", "heterogeneity", "share_broken"),
)


def _row(rule: Rule) -> list[Any]:
    adjusted, blank = rule.adjusted, (None, None)
    return [
        *(rule.kind, " & ".join(rule.variables), rule.direction, rule.degree, rule.q_value, rule.p_value),
        *(rule.effect, *(rule.effect_interval or blank), rule.rows, rule.missing, rule.stability),
        *(rule.odds_ratio, *(rule.odds_interval or blank)),
        *((adjusted.effect, *(adjusted.interval or blank), adjusted.verdict) if adjusted else [None] * 4),
        *(rule.sentence, " ".join(rule.warnings)),
        *(rule.comparable_effect, rule.firm, rule.throughout, *(rule.holds_over or blank), rule.leak),
        *(rule.mean_difference, rule.crude_direction, rule.replicates),
        *(rule.sites and rule.sites.heterogeneity, rule.breaks and rule.breaks.share),
    ]

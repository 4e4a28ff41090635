"""The report of `sidelong.rules`."""

from collections import Counter
from collections.abc import Iterable

from sidelong.outputs import as_csv
from sidelong.report.page import Page, published
from sidelong.report.rules import figures, paper, sketches
from sidelong.report.rules.figures import network_picture
from sidelong.report.rules.paper import methods
from sidelong.results.documents import PUBLISH
from sidelong.results.rules import RulesResult
from sidelong.results.rules_records import Rule
from sidelong.wording import slug, some

_MAX_CARDS = 100  # in a section, which keeps the page under 10 MB
_MAX_SYNERGIES = 3
_MAX_LINES = 600  # of Table 1
_MAX_FIGURES = 12  # of curves that are exported
_SOURCES = {
    "counts": "the table's counts, with a test for each rule",
    "raw": "the table's raw counts",
    "pc": "a Bayesian network learned by the PC algorithm",
    "score": "a Bayesian network learned by BIC score",
    "bif": "the Bayesian network in the file",
    "classifier": "the classifier's predictions, with its other columns held fixed",
    "regressor": "the regressor's predictions, with its other columns held fixed",
}


def rules_page(result: RulesResult) -> Page:
    found = result.ranked
    singles, terms = (
        [rule for rule in found if rule.kind != "synergy"],
        result.ratios.terms if result.ratios else (),
    )
    likes = {rule.variables[0]: rule.like for rule in singles if rule.like}
    synergies: list[Rule] = []
    for rule in found:  # columns that go together give much the same synergy, so each is shown once
        shown = {likes.get(name, name) for each in synergies for name in each.variables}
        if (
            rule.kind == "synergy"
            and rule.matters
            and not shown & {likes.get(name, name) for name in rule.variables}
        ):
            synergies.append(rule)
    paragraph = methods(result, _SOURCES[result.model])
    table_one = paper.table_one_rows(result) if result.table_one else None
    common = sketches.axis(singles[:10], result.target.unit)

    def titles(names: Iterable[str], most: int) -> str:
        return some((result.column(name).title for name in names), most)

    return published(
        "rules.html",
        _files(result, found, table_one, paragraph),
        result=result,
        source=_SOURCES[result.model],
        singles=singles,
        synergies=synergies[:_MAX_SYNERGIES],
        other_pairs=len(found) - len(singles) - len(synergies[:_MAX_SYNERGIES]),
        held=titles(result.adjusted_for, 6),
        gone=titles((each.variables[0] for each in result.rejected if each.crude), 12),
        exposure=[term for term in terms if term.column == result.exposure][:5],
        drifting=[term for term in terms if term.periods],
        turning={rule.variables[0] for rule in singles if rule.kind == "non_monotonic"},
        axis=lambda rule: (
            common
            if any(rule is each for each in singles[:10])
            else sketches.axis([rule], result.target.unit)
        ),
        paragraph=paragraph,
        table_one=table_one,
        forest=figures.forest(result) if result.ratios else None,
        network=network_picture(result.network, result.target.name) if result.network else None,
        rejected_columns=[item for item in result.rejected if len(item.variables) == 1],
        pair_reasons=Counter(
            item.reason for item in result.rejected if len(item.variables) == 2
        ).most_common(),
        paper=paper,
        sketches=sketches,
        strokes=figures.STROKES,
        max_lines=_MAX_LINES,
        max_cards=_MAX_CARDS,
    )


def _files(
    result: RulesResult, found: list[Rule], table_one: list[list[str]] | None, paragraph: str
) -> dict[str, bytes]:
    files = {"methods.txt": paragraph.encode(errors="replace")}
    if table_one:
        files["table1.csv"] = as_csv(table_one[0], table_one[1:])
    if result.ratios:
        files["ratios.csv"] = paper.ratios_csv(result)
    if result.leaks:
        leaks = ((leak.column, leak.kind, leak.reason, leak.question, leak.p_value) for leak in result.leaks)
        files["leaks.csv"] = as_csv(("column", "kind", "reason", "question", "p_value"), leaks)
    if result.by:
        files["sites.csv"] = paper.sites_csv(found)
    if result.follow_up:
        for number, rule in enumerate(sorted(found, key=lambda rule: len(rule.variables))[:_MAX_FIGURES], 1):
            name = f"curves-{number}-{slug(' '.join(rule.variables))}".strip("-")
            drawing = figures.curves(rule, result.follow_up)
            files |= {f"{name}.svg": drawing.svg, f"{name}.pdf": drawing.pdf}
    return {f"{PUBLISH}/{name}": content for name, content in files.items()}

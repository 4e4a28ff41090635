"""The report of `sidelong.rules`."""

from collections import Counter
from dataclasses import astuple

from sidelong.outputs import as_csv
from sidelong.report.page import Page, published
from sidelong.report.rules import figures, paper
from sidelong.report.rules.figures import network_picture
from sidelong.report.rules.paper import methods
from sidelong.results.documents import PUBLISH
from sidelong.results.rules import RulesResult
from sidelong.results.rules_records import Rule
from sidelong.wording import slug

_MAX_CARDS = 100  # in a section, which keeps the page under 10 MB
_MAX_REJECTED_PAIRS = 30
_MAX_LINES = 600  # of Table 1
_MAX_FIGURES = 12  # of curves that are exported
_SECTIONS = {
    "monotonic": "Monotonic rules",
    "synergy": "Synergies",
    "non_monotonic": "Trends that are not monotone",
    "association": "Associations with no order",
    "unsteady": "Seldom found again",
}
_SOURCES = {
    "counts": "the table's counts, with a test for each rule",
    "raw": "the table's raw counts",
    "pc": "a Bayesian network learned by the PC algorithm",
    "score": "a Bayesian network learned by BIC score",
    "bif": "the Bayesian network in the file",
    "classifier": "the classifier's predictions, with its other columns held fixed",
}


def rules_page(result: RulesResult) -> Page:
    found = sorted(
        (*result.rules, *result.undirected), key=lambda rule: (not rule.on_both_scales, -rule.size)
    )
    sections = [
        {"kind": kind, "title": title, "rules": rules}
        for kind, title in _SECTIONS.items()
        if (rules := [rule for rule in found if ("unsteady" if rule.firm is False else rule.kind) == kind])
    ]
    pairs = [item for item in result.rejected if len(item.variables) == 2]
    paragraph = methods(result, _SOURCES[result.model])
    table_one = paper.table_one_rows(result.table_one) if result.table_one else None
    return published(
        "rules.html",
        _files(result, found, table_one, paragraph),
        glance=[rule for rule in found if rule.kind != "synergy" and rule.firm is not False],
        paragraph=paragraph,
        table_one=table_one,
        max_lines=_MAX_LINES,
        tables=paper,
        forest=figures.forest(result.ratios) if result.ratios else None,
        strokes=figures.STROKES,
        result=result,
        source=_SOURCES[result.model],
        sections=sections,
        max_cards=_MAX_CARDS,
        top_of_scale=_top_of_scale,
        rejected_columns=[item for item in result.rejected if len(item.variables) == 1],
        rejected_pairs=pairs[:_MAX_REJECTED_PAIRS],
        pair_reasons=Counter(item.reason for item in pairs).most_common(),
        network=network_picture(result.network, result.target.name) if result.network else None,
    )


def _files(
    result: RulesResult, found: list[Rule], table_one: list[list[str]] | None, paragraph: str
) -> dict[str, bytes]:
    files = {"methods.txt": paragraph.encode(errors="replace")}
    if table_one:
        files["table1.csv"] = as_csv(table_one[0], table_one[1:])
    if result.ratios:
        files["ratios.csv"] = paper.ratios_csv(result.ratios)
    if result.leaks:
        files["leaks.csv"] = as_csv(list(vars(result.leaks[0])), map(astuple, result.leaks))
    if result.follow_up:
        for number, rule in enumerate(sorted(found, key=lambda rule: len(rule.variables))[:_MAX_FIGURES], 1):
            name = f"curves-{number}-{slug(' '.join(rule.variables))}".strip("-")
            drawing = figures.curves(rule, result.follow_up)
            files |= {f"{name}.svg": drawing.svg, f"{name}.pdf": drawing.pdf}
    return {f"{PUBLISH}/{name}": content for name, content in files.items()}


def _top_of_scale(rule: Rule) -> float:
    """A round risk above all of a rule's, so that a rare outcome does not draw as a flat line."""
    highest = max(cell.risk or 0 for cell in rule.risks)
    return next((top for top in (0.002, 0.01, 0.02, 0.1, 0.2) if highest <= top * 0.75), 1.0)

"""The reports of the commands that read images."""

from collections.abc import Sequence

from sidelong.report import charts
from sidelong.report.page import render
from sidelong.results import inspection
from sidelong.results.challenge import Challenged
from sidelong.results.clean import Cleaned
from sidelong.results.exhibits import AuditExhibits, Example, Picture, SideBySide
from sidelong.results.findings import Findings
from sidelong.results.saved import SavedAudit
from sidelong.results.screen import Screened


def audit_page(
    findings: Findings, shown: AuditExhibits, again: str, others: Sequence[tuple[str, Findings]] = ()
) -> str:
    """`again` names the dataset in a command. `others` are the other comparisons, with their addresses."""
    return render("audit.html", findings=findings, shown=shown, again=again, others=others, charts=charts)


def screen_page(
    source: str, result: Screened, saved: SavedAudit, examples: list[list[Example]], pictures: list[Picture]
) -> str:
    return render(
        "screen.html", source=source, result=result, saved=saved, examples=examples, pictures=pictures
    )


def inspection_page(result: inspection.Inspection, pictures: Sequence[inspection.Picture]) -> str:
    return render("inspection.html", result=result, pictures=pictures)


def challenge_page(result: Challenged, pairs: dict[str, list[SideBySide]], hidden: list[SideBySide]) -> str:
    return render("challenge.html", result=result, pairs=pairs, hidden=hidden)


def clean_page(result: Cleaned, pairs: list[SideBySide]) -> str:
    return render("clean.html", result=result, pairs=pairs)

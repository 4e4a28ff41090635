"""The reports of the commands that read images."""

from collections.abc import Iterable, Sequence

from sidelong.report import charts, publishing
from sidelong.report.page import Page, published, render
from sidelong.results import inspection
from sidelong.results.challenge import Challenged
from sidelong.results.clean import Cleaned
from sidelong.results.compare import Compared
from sidelong.results.documents import PICTURES, PUBLISH
from sidelong.results.exhibits import AuditExhibits, Commands, Example, Picture, SideBySide
from sidelong.results.findings import Findings
from sidelong.results.saved import SavedAudit
from sidelong.results.screen import Screened


def audit_page(
    findings: Findings, shown: AuditExhibits, commands: Commands, others: Sequence[tuple[str, Findings]] = ()
) -> Page:
    """`others` are the audit's other comparisons, each with the address of its own report."""
    files = _large(shown.pictures.values()) | publishing.audit_files(findings, shown.matched)
    methods = publishing.methods(findings, shown.matched)
    return published(
        "audit.html",
        files,
        findings=findings,
        shown=shown,
        commands=commands,
        others=others,
        methods=methods,
        charts=charts,
    )


def compare_page(
    result: Compared, findings: Findings | None, shown: AuditExhibits | None, pairs: list[SideBySide]
) -> Page:
    """`findings` and `shown` are those of the test, with the datasets as its classes, if one was made."""
    tables = publishing.cue_tables(result.attributes, result.checklist, result.datasets)
    files = _large(shown.pictures.values() if shown else ())
    files |= {f"{PUBLISH}/{name}.csv": content for name, content in tables.items()}
    return published(
        "compare.html", files, result=result, findings=findings, shown=shown, pairs=pairs, charts=charts
    )


def screen_page(
    result: Screened, saved: SavedAudit, examples: list[list[Example]], pictures: list[Picture]
) -> str:
    return render("screen.html", result=result, saved=saved, examples=examples, pictures=pictures)


def inspection_page(result: inspection.Inspection, pictures: Sequence[inspection.Picture]) -> str:
    return render("inspection.html", result=result, pictures=pictures)


def challenge_page(result: Challenged, pairs: dict[str, list[SideBySide]], hidden: list[SideBySide]) -> str:
    return render("challenge.html", result=result, pairs=pairs, hidden=hidden)


def clean_page(result: Cleaned, pairs: list[SideBySide]) -> str:
    return render("clean.html", result=result, pairs=pairs)


def _large(pictures: Iterable[Picture]) -> dict[str, bytes]:
    return {f"{PICTURES}/{picture.id}.jpg": picture.large for picture in pictures if picture.large}

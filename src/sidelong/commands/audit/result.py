"""Gathering an audit's comparisons into its result, the one that matters most first."""

import posixpath
from dataclasses import fields, replace

from sidelong.commands.audit import file_lists, recording
from sidelong.commands.audit.examining import Examined
from sidelong.exhibits.album import key_of
from sidelong.exhibits.audit import exhibits
from sidelong.exhibits.coco import coco
from sidelong.exhibits.scores_table import scores_table
from sidelong.progress import announce
from sidelong.report.images import audit_page
from sidelong.report.page import Page
from sidelong.results.audit import SPLIT, TRAINING, AuditResult, Contents
from sidelong.results.documents import PUBLISH, REPORT
from sidelong.results.exhibits import AuditExhibits
from sidelong.results.findings import Comparison, Findings, Headline
from sidelong.wording import slug

_ORDER = ("found", "inconclusive", "not_found")


def result_of(examined: list[Examined]) -> AuditResult:
    announce("Drawing the report")
    ranked = sorted(examined, key=_urgency)
    names = (f"{n}-{slug(each.case.classes[1]) or 'class'}" for n, each in enumerate(ranked[1:], 2))
    found = dict(zip([".", *names], map(recording.findings, ranked), strict=True))
    if len(found) > 1:
        found["."] = replace(found["."], comparisons=[_listed(*pair) for pair in found.items()])
    split = file_lists.split(ranked[0].case, ranked[0].options.seed)
    contents = []
    for (folder, findings), each in zip(found.items(), ranked, strict=True):
        case, analysis, remedies = each.case, each.analysis, each.cost.remedies
        others = [
            (posixpath.relpath(f"/{there}/{REPORT}", f"/{folder}"), other)
            for there, other in found.items()
            if there != folder
        ]
        images = scores_table(case.images, case.dataset, case.rows, analysis.scores, analysis.cues)
        lists = {SPLIT: split} | (file_lists.debiased(case, remedies) if remedies else {})
        lists[TRAINING] = file_lists.training(case, split, each.explanation.leaks, remedies, analysis.cues)
        html, files = page(each, findings, others)
        files[f"{PUBLISH}/boxes.coco.json"] = coco(case, images, findings.cues)
        contents.append(Contents(findings, images, recording.saved_audit(each), lists, html, files))
    return AuditResult._of(*contents)


def page(examined: Examined, findings: Findings, others: list[tuple[str, Findings]]) -> Page:
    return audit_page(findings, exhibits_of(examined), examined.searched.run.commands, others)


def exhibits_of(examined: Examined) -> AuditExhibits:
    opinions = examined.reviewed.opinions.items()
    shown = exhibits(
        examined.case,
        examined.analysis,
        examined.checklist,
        examined.verdict,
        examined.explanation,
        examined.cost.activations,
        pictured=not examined.options.no_images,
        matched=not examined.options.published,
    )
    samples = examined.case.dataset.samples
    earlier = [
        [cue, *key_of(samples[row]), int(has)] for cue, own in opinions for row, has in own.marks.items()
    ]
    rulings = {cue: {"name": own.name or "", "nature": own.ruling or ""} for cue, own in opinions}
    return replace(shown, review={"marks": earlier, "cues": rulings})


def _urgency(examined: Examined) -> tuple[int, float, float]:
    """By verdict, then by the widest gap in an artefact, then by the background's AUC."""
    artefacts = [each for each in examined.explanation.descriptions if each.nature == "artefact"]
    gap = max((abs(each.shares[1] - each.shares[0]) for each in artefacts), default=0.0)
    return _ORDER.index(examined.verdict.kind), -gap, -examined.analysis.auc.value


def _listed(folder: str, findings: Findings) -> Comparison:
    return Comparison(folder=folder, **{each.name: getattr(findings, each.name) for each in fields(Headline)})

"""What an author takes from an audit: its tables, and a paragraph for the methods section."""

from collections.abc import Sequence
from dataclasses import astuple

from sidelong.outputs import as_csv
from sidelong.results.cost import Subgroup
from sidelong.results.documents import PUBLISH
from sidelong.results.findings import Checked, Findings, ReportedCue
from sidelong.wording import spoken

_SOURCES = (
    "Zhang S, Wang L, Ding L, Liu A, Zhu S, Tu D. Intrinsic bias identification on medical image datasets. "
    "arXiv:2203.12872, 2022.",
    "Westfall PH, Young SS. Resampling-based multiple testing. New York: Wiley, 1993.",
)
_VERDICTS = {
    "found": "A bias was found",
    "not_found": "No bias was found",
    "inconclusive": "The result was inconclusive",
}


def audit_files(found: Findings, matched: bool) -> dict[str, bytes]:
    tables = cue_tables(found.cues, (found.checklist or []) + (found.hidden_sources or []), found.classes)
    aucs = [("background", found.auc, *found.auc_interval)]
    aucs += [("from train to test", found.split.auc, *found.split.auc_interval)] if found.split else []
    aucs += [(f"margin of {each.margin:.0%}", each.auc, *each.auc_interval) for each in found.by_margin]
    tables["auc"] = as_csv(("measured", "auc", "low", "high"), aucs)
    if found.columns:
        tables["metadata"] = as_csv(list(vars(found.columns[0])), map(astuple, found.columns))
    if found.subgroups:
        tables["subgroups"] = _subgroups(found.subgroups)
    if found.drop:
        tables["drop"] = as_csv(("metric", "drop"), found.drop.items())
    files = {f"{PUBLISH}/{name}.csv": content for name, content in tables.items()}
    return files | {f"{PUBLISH}/methods.txt": methods(found, matched).encode(errors="replace")}


def _subgroups(groups: Sequence[Subgroup]) -> bytes:
    plain = ("kind", "name", "level", "images", "patients", "positives")
    figures = ("auc", "sensitivity", "specificity")
    header = [*plain, *(name + end for name in figures for end in ("", "_low", "_high"))]
    rows = []
    for group in map(vars, groups):
        numbers = (each for name in figures for each in (group[name].value, *group[name].interval))
        rows.append([*(group[name] for name in plain), *numbers])
    return as_csv(header, rows)


def cue_tables(
    cues: Sequence[ReportedCue], checks: Sequence[Checked], classes: tuple[str, str]
) -> dict[str, bytes]:
    shares = [f"share of {name}" for name in classes]
    return {
        "cues": as_csv(
            ("cue", "description", "nature", "points_to", *shares, "p_value"),
            (
                [
                    cue.id,
                    cue.description,
                    cue.ruled_out or cue.nature,
                    cue.points_to,
                    *cue.flagged.values(),
                    cue.p_value,
                ]
                for cue in cues
            ),
        ),
        "checklist": as_csv(
            ("check", "description", *shares, "p_value", "outcome"),
            (
                [each.name, each.description, *each.flagged.values(), each.p_value, each.outcome]
                for each in checks
            ),
        ),
    }


def methods(found: Findings, matched: bool) -> str:
    assert found.provenance
    made, settings = found.provenance, found.settings
    negative, positive = (
        f"{found.images[key]:,} {name} images" + f" from {found.patients[key]:,} patients" * found.grouped
        for key, name in zip(found.classes, spoken(found.classes), strict=True)
    )
    backbone = settings["Backbone"].partition(",")[0]
    if found.lesions == "border":
        hiding = (
            "No lesion masks were given, so signal in the tissue of each image's outer border was not "
            "counted as a bias."
        )
    else:
        borrowed = (
            ", as was the place of a lesion from the other class, so that the hidden area did not reveal "
            "the label"
        )
        hiding = f"Each lesion was hidden with a margin of {settings['Margin']}{borrowed * matched}."
    learning = (
        f"A network ({backbone}) was trained on the remaining tiles, and scored on held-out patients."
        if found.method == "klotskinet"
        else (
            f"The remaining tiles were described by a frozen network ({backbone}) and by measures of "
            "tone, noise and texture."
        )
    )
    adjusted = f", adjusting for {', '.join(found.adjusted_for)}" if found.adjusted_for else ""
    unit = "patient" if found.grouped else "image"
    sentences = [
        f"We audited {positive} and {negative} for shortcuts with sidelong {made.versions['sidelong']} (seed "
        f"{made.seed}; dataset digest {made.digest[:12]}), which builds on the method of Zhang and "
        "others [1].",
        hiding,
        learning,
        "Views in which no disease can show, such as drawn marks, the frame, blank regions, compression and "
        "the files' tags, were measured in the whole image.",
        f"Association with the label was tested by permuting {unit}s{adjusted}, with copies of an image "
        f"counted as one {unit} and the family-wise error rate held to 1% [2].",
        f"{_VERDICTS[found.verdict]} (p = {found.p_value:.2g}); the area under the ROC curve of the "
        "background "
        f"on held-out patients was {found.auc:.2f} (95% interval {found.auc_interval[0]:.2f} to "
        f"{found.auc_interval[1]:.2f}).",
    ]
    sentences += [cause.description for cause in found.causes]
    if found.review:
        sentences += [
            "A person then reviewed the cues, after the test and with the labels in view.",
            *found.review[:20],
        ]
    if kept := [cue.description for cue in found.attributes if not cue.ruled_out]:
        sentences.append(f"The cues were: {'; '.join(kept[:6])}.")
    sentences.append(f"The dataset was judged {found.decision}{' after that review' * bool(found.review)}.")
    sources = (f"[{number}] {source}" for number, source in enumerate(_SOURCES, 1))
    return "\n".join([" ".join(sentences), "", *sources, ""])

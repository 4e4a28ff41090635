"""Which cues are to be treated, in a copy or during training."""

from collections.abc import Sequence
from dataclasses import dataclass

from sidelong.commands.saved import opening
from sidelong.commands.saved.learning import learn_edits
from sidelong.edits.locating import Drawn
from sidelong.edits.marks import MarkEdit
from sidelong.edits.protocol import Edit
from sidelong.features.described import Extractor
from sidelong.io.sample import Sample
from sidelong.wording import some


@dataclass(frozen=True)
class Treatment:
    edits: dict[str, Edit]  # by the cue's id
    untreated: dict[str, str]  # why each other cue is left as it is
    warnings: list[str]
    notes: list[str]


def treatment(
    audit: opening.Opened, asked: list[int], extractor: Extractor, at_hand: Sequence[Sample] | None
) -> Treatment:
    """Unless cues are `asked` for, the artefacts. In an audit that names none, those are the drawn marks."""
    cues = audit.saved.cues
    likely = [at for at, cue in enumerate(cues) if cue.nature == "artefact" or (not cue.nature and cue.local)]
    lessons = learn_edits(audit, asked or likely, extractor, at_hand)
    edits, untreated, doubtful = {}, {}, []
    for at, cue in enumerate(cues):
        edit = lessons.learned[at].edit if at in lessons.learned else None
        drawn = isinstance(edit, MarkEdit) and isinstance(edit.locate, Drawn)
        artefact = cue.nature == "artefact" or (not cue.nature and drawn)
        if edit and (asked or artefact):
            edits[cue.id] = edit
            doubtful += [] if artefact else [cue.id]
        elif at in lessons.lacking:
            untreated[cue.id] = lessons.lacking[at]
        elif cue.ruled_out and not asked:
            untreated[cue.id] = "A review ruled it out."
        elif asked:
            untreated[cue.id] = "It was not among the cues that were chosen."
        else:
            untreated[cue.id] = (
                f"It may be anatomy or the disease. If you judge that it is not, give --cues {cue.id}."
            )
    warnings = [
        f"The audit could not rule out that {some(doubtful, 8)} may be the disease, or anatomy that a reader "
        "would use. Treating it may take away true signal, so check that a model still does well."
    ]
    return Treatment(
        edits, untreated, warnings * bool(doubtful), [*opening.limits_of(audit.saved), *lessons.notes]
    )

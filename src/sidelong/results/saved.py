"""The saved audit: all that is needed to score new images. The manual states the format."""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import safetensors.numpy
from msgspec import Meta

from sidelong.errors import InputError
from sidelong.outputs import write_json
from sidelong.results.documents import damaged, read_json
from sidelong.stats.prevalence import Rate
from sidelong.version import VERSION

FORMAT = 2
SIGNATURES = "signatures"  # among the fitted arrays, unless the audit is older than they are
FOLDER, _ABOUT, _ARRAYS, _EDITS = "saved", "audit.json", "fitted.safetensors", "edits.safetensors"

# dropped: tiles that touch a hidden region are left out.
# painted: hidden regions are painted grey, and partly covered tiles are kept.
# border: there are no masks, so only the tiles along the picture's edge are used.
Mode = Literal["dropped", "painted", "border"]
CauseKind = Literal["source", "mark", "processing", "framing", "population", "copies"]
Nature = Literal["artefact", "unclear"]  # no body makes it; it may be anatomy or the disease


@dataclass(frozen=True)
class SavedClass:
    name: str
    labels: list[str]  # those that make it up


@dataclass(frozen=True)
class SavedTiling:
    count: Annotated[int, Meta(ge=4, le=400)]
    size: Annotated[int, Meta(ge=8, le=1024)]
    overlap: Annotated[float, Meta(ge=0, lt=1)]
    across: Annotated[int, Meta(ge=0, le=400)] = 0  # tiles in a row; 0 where that follows the picture's shape


@dataclass(frozen=True)
class SavedFeatures:
    recipe: Annotated[int, Meta(ge=1)]
    backbone: str
    weights: str  # a digest
    precision: str
    tiling: SavedTiling


@dataclass(frozen=True)
class Condition:
    """It holds where `sign` × (the measure − `cut`) is above 0."""

    measure: str
    sign: Literal[-1, 1]
    cut: float
    unit: Annotated[float, Meta(gt=0)] = 1.0  # in which its margin is set beside another condition's


@dataclass(frozen=True)
class SavedCue:
    id: str
    side: Literal[0, 1]
    local: bool
    threshold: float
    description: str
    rate: Rate
    rate_by_class: tuple[Rate, Rate]
    detector: dict[str, Any] | None = None  # with the name of each array in its place; None in format 1
    kind: str | None = None
    check: str | None = None
    cause: CauseKind | None = None
    nature: Nature | None = None  # None where the audit did not say
    taught: bool = False  # by a review; its id is then its name
    ruled_out: bool = False  # by a review, as anatomy or as no cue at all
    # Format 1 gave its detectors by these three.
    conditions: tuple[Condition, ...] = ()  # of a cue from the checklist; all must hold
    fitted_as: Annotated[int, Meta(ge=0)] | None = None  # its place among the method's cues, if not its own
    refitted: bool = False  # a fit to a review's marks is added to its score; a taught cue has no other


@dataclass(frozen=True)
class SavedAudit:
    source: str
    method: Literal["fast", "klotskinet"]
    network: str | None  # --backbone as it was given
    classes: Annotated[list[SavedClass], Meta(min_length=2, max_length=2)]
    features: SavedFeatures
    scale: dict[str, Annotated[list[float], Meta(min_length=2, max_length=2)]]
    lesions: Mode
    margin: Annotated[float, Meta(ge=0, le=0.5)]
    cues: list[SavedCue]
    fitted: dict[str, Any] = field(default_factory=dict, compare=False)  # arrays, in a file of their own
    edits: bytes = field(
        default=b"", repr=False
    )  # their file, as `edits.dump_edits` made it; once there was none
    most_auc: Annotated[float, Meta(gt=0.5, le=1)] = 0.65  # as it was given, for an audit of a cleaned copy


@dataclass(frozen=True)
class _Seal:
    sha256: str  # of the arrays' file
    edits_sha256: str = ""


def save(scratch: Path, saved: SavedAudit) -> None:
    about = asdict(saved)
    arrays = safetensors.numpy.save(
        {name: array.copy(order="C") for name, array in about.pop("fitted").items()}
    )
    (scratch / FOLDER).mkdir()
    (scratch / FOLDER / _ARRAYS).write_bytes(arrays)
    head = {"format": FORMAT, "version": VERSION, "sha256": hashlib.sha256(arrays).hexdigest()}
    if edits := about.pop("edits"):
        (scratch / FOLDER / _EDITS).write_bytes(edits)
        head["edits_sha256"] = hashlib.sha256(edits).hexdigest()
    write_json(scratch / FOLDER / _ABOUT, head | about)


def load(path: Path) -> SavedAudit:
    """`path` is an audit's output folder, or the folder of the saved audit in it."""
    folder = path if (path / _ABOUT).is_file() else path / FOLDER
    if not (folder / _ABOUT).is_file():
        raise InputError(
            f"{path} holds no saved audit ({FOLDER}/{_ABOUT}). Give the --out folder of a sidelong audit "
            "first, and the new images second."
        )
    saved, seal = read_json(folder / _ABOUT, SavedAudit, FORMAT), read_json(folder / _ABOUT, _Seal, FORMAT)
    for at, cue in enumerate(saved.cues):
        if cue.id != f"a{at + 1}" and not cue.taught:
            raise damaged(folder / _ABOUT, f"expected 'a{at + 1}' at `$.cues[{at}].id`")
    fitted = safetensors.numpy.load(_sealed(folder / _ARRAYS, seal.sha256, "sha256"))
    edits = _sealed(folder / _EDITS, seal.edits_sha256, "edits_sha256") if seal.edits_sha256 else b""
    if fitted and {"fast": "score.offset", "klotskinet": "fold"}[saved.method] not in fitted:
        raise damaged(folder / _ABOUT, f"the key `method` does not match the arrays in {_ARRAYS}")
    return replace(saved, fitted=fitted, edits=edits)


def _sealed(path: Path, digest: str, key: str) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise damaged(path, error.strerror or "it cannot be read") from error
    if hashlib.sha256(content).hexdigest() != digest:
        raise damaged(path, f"it does not match the key {key} in {_ABOUT}")
    return content

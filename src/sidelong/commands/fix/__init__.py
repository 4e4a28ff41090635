"""`sidelong.fix`. Imported by `--help`, so the work is imported only when it runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidelong.commands.given import Location, command
from sidelong.commands.saved.options import EditOptions

if TYPE_CHECKING:
    from sidelong.results.audit import AuditResult
    from sidelong.results.fix import FixResult


@dataclass(frozen=True, kw_only=True)
class FixOptions(EditOptions):
    """How to try the remedies.

    Args:
        external: Judge the remedies on this other dataset: a folder of classes, or a manifest with the
            columns image and label. Its classes must be named as the audit's are.
        balance: Treat these columns of metadata as causes too, with commas.
        cues: The cues to remedy, with commas. Default: those behind the audit's causes.
        seed: The same input and seed give the same result.
    """

    external: Path | None = None
    balance: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        names = (self.balance,) if isinstance(self.balance, str) else tuple(self.balance)
        object.__setattr__(self, "balance", names)


@command(FixOptions)
def fix(
    audit: "Location | AuditResult | FixResult", source: Any, out: Path, *, options: FixOptions
) -> "FixResult":
    """Try the remedies for an audit's causes, and write the data to train on if one beats doing nothing.

    Args:
        audit: The output folder of an audit, or its result. Give that of an earlier fix instead, to treat new
            images as it treated its own.
        source: The audited manifest (a file or a DataFrame) or folder; or the new images.
        out: A folder for report.html, result.json, manifest.csv and any edited images.
    """
    from sidelong.commands.fix.run import run

    return run(audit, source, out, options)

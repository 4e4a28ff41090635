"""`sidelong.demo`."""

import shutil
from pathlib import Path

from sidelong.commands.audit.api import audit
from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.given import command
from sidelong.outputs import staged_folder
from sidelong.progress import announce
from sidelong.results.audit import AuditResult
from sidelong.synthetic.phantoms import write_phantoms


@command()
def demo(out: Path = Path("sidelong-demo"), *, backbone: str | None = None, seed: int = 0) -> AuditResult:
    """Generate made-up scans with a planted cue under `out`/data, and write their audit to `out`.

    Args:
        out: The folder for the report, and for the dataset under data/.
        backbone: A timm model's name, or a folder of weights.
        seed: Another number gives another dataset.
    """
    AuditOptions(backbone=backbone, seed=seed)
    with staged_folder(out, "demo") as scratch:
        announce("Drawing the scans")
        write_phantoms(scratch / "data", seed=seed)
    result = audit(out / "data" / "manifest.csv", backbone=backbone, seed=seed)
    with staged_folder(out, "demo") as scratch:
        shutil.copytree(out / "data", scratch / "data")
        result._write(scratch, out)
    return result

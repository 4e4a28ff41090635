"""The steps of `sidelong cimnist`: generate the digits, run the paper's experiment, and write both."""

from dataclasses import asdict
from pathlib import Path

from sidelong.commands.audit.options import AuditOptions
from sidelong.outputs import staged_folder, write_json
from sidelong.paper.cimnist import TILE, experiment
from sidelong.paper.digits import SPLITS, generate, read_mnist, write_cimnist
from sidelong.paper.schedule import Design, Schedule
from sidelong.results.cimnist import FORMAT, CiMnistResult
from sidelong.results.documents import RESULT


def run(
    mnist: Path,
    out: Path,
    agreement: float,
    train: int | None,
    test: int,
    unpadded: bool,
    data_only: bool,
    options: AuditOptions,
) -> tuple[dict[str, int], CiMnistResult | None]:
    """The digits in each split, and the result unless only the data was asked for."""
    data = generate(*read_mnist(mnist), agreement, train, test, options.seed)
    digits = {name: int((data.split == at).sum()) for at, name in enumerate(SPLITS)}
    result = None
    if not data_only:
        design = Design("cimnist-unpadded" if unpadded else "cimnist", TILE, options.device)
        outcome = experiment(data, design, Schedule(True, options.epochs), options.hours, options.seed)
        result = CiMnistResult(agreement, digits, design.backbone, *outcome)
    with staged_folder(out, "cimnist") as scratch:
        write_cimnist(scratch / "data", data)
        if result:
            write_json(scratch / RESULT, {"format": FORMAT, **asdict(result)})
    return digits, result

"""`sidelong cimnist`."""

from pathlib import Path
from typing import TYPE_CHECKING

from sidelong.cli.terminal import say
from sidelong.commands.audit.options import AuditOptions, check_range
from sidelong.outputs import guarded

if TYPE_CHECKING:
    from sidelong.results.cimnist import CiMnistResult


def cimnist(
    mnist: Path,
    /,
    *,
    out: Path,
    agreement: float = 0.9,
    train: int | None = None,
    test: int = 10_000,
    epochs: int = AuditOptions.epochs,
    unpadded: bool = False,
    data_only: bool = False,
    hours: float = AuditOptions.hours,
    device: str = "auto",
    seed: int = 0,
) -> None:
    """Generate CI-MNIST from your MNIST files, and repeat the KlotskiNet paper's experiment on it.

    Args:
        mnist: The folder of MNIST's IDX files, gzipped or not.
        out: The folder for result.json, and for the dataset under data/.
        agreement: How often the background's colour agrees with the digit's parity. 0.5 is no bias.
        train: Digits to train on. Default: five sevenths of them.
        test: The most digits to test on.
        epochs: The most epochs to train for.
        unpadded: Leave the convolutions unpadded, which is about 15 times less work.
        data_only: Generate the dataset and stop.
        hours: Refuse to start training that could take longer than this.
        device: auto, cpu, cuda, cuda:N or mps.
        seed: Another number gives another dataset.
    """
    from sidelong.commands.cimnist import run

    check_range("agreement", agreement, 0, 1)
    options = AuditOptions(epochs=epochs, hours=hours, seed=seed, device=device)
    with guarded(out, "cimnist", [mnist]):
        digits, result = run(mnist, out, agreement, train, test, unpadded, data_only, options)
    say(f"\nDigits: {', '.join(f'{count:,} {name}' for name, count in digits.items())}.")
    if result:
        _summarise(result)
    say(f"Dataset: {out / 'data' / 'manifest.csv'}", "bold")


def _summarise(result: "CiMnistResult") -> None:
    low, high = result.accuracy.interval
    say(
        f"Background-only accuracy: {result.accuracy.value:.3f} ({low:.3f} to {high:.3f}), "
        f"p = {result.p_value:.2g}. The paper has 0.897.",
        "bold",
    )
    for method, auroc in result.colour_auroc.items():
        say(f"  {method} tells blue from red with an AUROC of {auroc:.3f}.")
    if price := result.cost:
        say(f"The MIL's accuracy is {price.metrics.accuracy.value:.3f}. Its drop on the set chosen by")
        drops = {"BD²A": price.overall, "random directions": price.random_directions, **price.baselines}
        for name, drop in drops.items():
            say(f"  {name}: {drop.accuracy.value:.3f}")

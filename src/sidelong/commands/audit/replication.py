"""From an audit's options to the paper's networks. Imported only where the options ask for one."""

from sidelong.commands.audit.options import AuditOptions
from sidelong.features.describer import DEFAULT_BACKBONE
from sidelong.io.dataset import Dataset
from sidelong.paper import duration
from sidelong.paper.schedule import FOLDS, SMALL, Design, Plan, Schedule


def plan(options: AuditOptions) -> Plan:
    design = Design(options.backbone or DEFAULT_BACKBONE, options.tiling().size, options.device)
    schedule = Schedule(options.published, options.epochs, options.patience, options.learning_rate)
    return Plan(design, schedule, options.seed)


def check_duration(dataset: Dataset, options: AuditOptions) -> None:
    """The debiased MIL is trained only for a picture."""
    passes = options.mil * (FOLDS - 1) * (1 + (not options.no_images) / FOLDS)
    passes += (options.method == "klotskinet") * (FOLDS - 1 + bool(dataset.splits))
    images = sum(int((comparison.y >= 0).sum()) for comparison in dataset.comparisons)
    visits = images * passes * (options.epochs + 2)
    duration.check_duration(plan(options).design, visits, options.tiling().count, options.hours)


def frozen_backbone(options: AuditOptions) -> str | None:
    """The pretrained network that describes the tiles; the paper's small network is not one."""
    return None if options.backbone in SMALL else options.backbone


def training(options: AuditOptions) -> str:
    """What a reader needs to know of it."""
    optimiser = "SGD as published" if options.published else "Adam"
    return (
        f"{FOLDS} folds, {optimiser} at {plan(options).schedule.rate:g}, up to {options.epochs} epochs, "
        f"patience {options.patience}"
        + (f", network {options.backbone}" if options.backbone in SMALL else "")
    )

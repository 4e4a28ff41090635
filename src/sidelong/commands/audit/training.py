"""From an audit's options to its method, and to the networks that it will train."""

from sidelong.commands.audit.options import AuditOptions
from sidelong.features.describer import DEFAULT_BACKBONE
from sidelong.io.dataset import Dataset
from sidelong.methods import choose
from sidelong.methods.klotskinet.schedule import FOLDS, SMALL, Design, Plan, Schedule
from sidelong.methods.protocol import Method


def plan(options: AuditOptions) -> Plan:
    design = Design(options.backbone or DEFAULT_BACKBONE, options.tiling().size, options.device)
    schedule = Schedule(options.published, options.epochs, options.patience, options.learning_rate)
    return Plan(design, schedule, options.seed)


def method(options: AuditOptions) -> Method:
    return choose.method(options.method, plan(options))


def check_duration(dataset: Dataset, options: AuditOptions) -> None:
    if passes := _passes(options, bool(dataset.splits)):
        from sidelong.methods.klotskinet import duration

        images = sum(int((comparison.y >= 0).sum()) for comparison in dataset.comparisons)
        visits = images * passes * (options.epochs + 2)
        duration.check_duration(plan(options).design, visits, options.tiling().count, options.hours)


def frozen_backbone(options: AuditOptions) -> str:
    """The pretrained network that describes the tiles; the paper's small network is not one."""
    untrained = options.backbone in SMALL and _passes(options)
    return DEFAULT_BACKBONE if untrained else options.backbone or DEFAULT_BACKBONE


def settings(options: AuditOptions) -> dict[str, str]:
    """What a reader needs to know of the training, if there was any."""
    if not _passes(options):
        return {}
    optimiser = "SGD as published" if options.published else "Adam"
    return {
        "Training": f"{FOLDS} folds, {optimiser} at {plan(options).schedule.rate:g}, "
        f"up to {options.epochs} epochs, patience {options.patience}"
        + (f", network {options.backbone}" if options.backbone in SMALL else "")
    }


def _passes(options: AuditOptions, has_split: bool = False) -> float:
    """Over all images, for an epoch of every network. The debiased MIL is trained only for a picture."""
    of_mil = (FOLDS - 1) * (1 + (not options.no_images) / FOLDS) if options.mil else 0
    return method(options).passes(has_split) + of_mil

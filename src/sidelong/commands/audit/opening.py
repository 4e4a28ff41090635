"""The start of an audit. The slower libraries are imported only once the flags have proved sound."""

from typing import Any

from sidelong.commands.audit.options import AuditOptions
from sidelong.io.dataset import Dataset
from sidelong.io.load import load_dataset
from sidelong.io.thinning import Thinning


def opened(source: Any, options: AuditOptions) -> Dataset:
    thinning = Thinning(options.sample, options.per_patient, options.seed)
    return load_dataset(source, options, thinning=thinning)

"""Looking for every kind of leak."""

from sidelong.progress import announce
from sidelong.results.rules_records import Leak
from sidelong.tabular.deciding.counts import Counts
from sidelong.tabular.leaks import bookkeeping, giveaways, repeats
from sidelong.tabular.reading.choices import Choices
from sidelong.tabular.reading.cohort import Cohort


def find_leaks(cohort: Cohort, counts: Counts, choices: Choices, seed: int) -> list[Leak]:
    announce("Looking for leaks")
    kept = [column for column in cohort.columns if not choices.of(column.name).ignore]
    return [
        *giveaways.find(cohort, kept, seed),
        *bookkeeping.find(cohort, kept, counts),
        *repeats.find(cohort, kept),
    ]

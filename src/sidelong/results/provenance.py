"""Where a result came from, and how to get it again."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provenance:
    dataset: str
    digest: str  # SHA-256 of its content, whatever the names and the order of its files
    date: str
    versions: dict[str, str]
    seed: int | None  # None for a command that draws no lots
    command: str

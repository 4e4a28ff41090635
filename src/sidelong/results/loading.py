"""`sidelong.load`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sidelong.errors import InputError
from sidelong.results import cimnist, inspection
from sidelong.results.audit import FORMAT, AuditResult
from sidelong.results.challenge import ChallengeResult
from sidelong.results.clean import CleanResult
from sidelong.results.compare import CompareResult
from sidelong.results.documents import RESULT, read_json
from sidelong.results.fix import FixResult
from sidelong.results.rules import RulesResult
from sidelong.results.screen import ScreenResult


@dataclass(frozen=True)
class _Telltales:
    """Keys of result.json that only one command writes."""

    verdict: Any = None
    rules: Any = None
    digits: Any = None
    to_score: Any = None
    remaining: Any = None
    sharing: Any = None
    remedies: Any = None


def load(
    folder: str | os.PathLike[str],
) -> (
    AuditResult
    | ScreenResult
    | ChallengeResult
    | CleanResult
    | CompareResult
    | FixResult
    | RulesResult
    | inspection.Inspection
    | cimnist.CiMnistResult
):
    """Give back the result that a command wrote. It needs neither the images nor the feature cache.

    Args:
        folder: The `out` folder of any command, from this release or an earlier one.
    """
    folder = Path(folder)
    if not (folder / RESULT).is_file():
        if (folder / inspection.FILE).is_file():
            return inspection.Inspection._read(folder)
        raise InputError(
            f"{folder} holds no {RESULT} or {inspection.FILE}. Give the --out folder of a sidelong command."
        )
    keys = read_json(folder / RESULT, _Telltales, FORMAT)
    if keys.digits is not None:
        return read_json(folder / RESULT, cimnist.CiMnistResult, cimnist.FORMAT)
    if keys.rules is not None:
        return RulesResult._read(folder)
    if keys.to_score is not None:
        return ChallengeResult._read(folder)
    if keys.sharing is not None:
        return CompareResult._read(folder)
    if keys.remedies is not None:
        return FixResult._read(folder)
    if keys.remaining is not None:
        return CleanResult._read(folder)
    return ScreenResult._read(folder) if keys.verdict is None else AuditResult._read(folder)

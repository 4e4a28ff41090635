"""See what a model would really learn from a medical dataset, before anyone trains on it.

The names in ``__all__`` are the public API. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sidelong.errors import InputError
from sidelong.version import VERSION

if TYPE_CHECKING:
    from sidelong.commands.audit.api import audit
    from sidelong.commands.audit.demo import demo
    from sidelong.commands.augment import augment
    from sidelong.commands.challenge import challenge
    from sidelong.commands.clean import clean
    from sidelong.commands.compare.api import compare
    from sidelong.commands.fix import fix
    from sidelong.commands.fix.training import training_set
    from sidelong.commands.inspect.api import inspect
    from sidelong.commands.rules import rules
    from sidelong.commands.screen.api import screen
    from sidelong.results.audit import AuditResult
    from sidelong.results.challenge import ChallengeResult
    from sidelong.results.clean import CleanResult
    from sidelong.results.compare import CompareResult
    from sidelong.results.fix import FixResult
    from sidelong.results.inspection import Inspection
    from sidelong.results.loading import load
    from sidelong.results.rules import RulesResult
    from sidelong.results.screen import ScreenResult

__version__ = VERSION

# Loaded on first use, so that `import sidelong` pulls in neither numpy nor torch.
_HOMES: dict[str, str] = {
    "AuditResult": "sidelong.results.audit",
    "audit": "sidelong.commands.audit.api",
    "augment": "sidelong.commands.augment",
    "ChallengeResult": "sidelong.results.challenge",
    "challenge": "sidelong.commands.challenge",
    "CleanResult": "sidelong.results.clean",
    "clean": "sidelong.commands.clean",
    "CompareResult": "sidelong.results.compare",
    "compare": "sidelong.commands.compare.api",
    "demo": "sidelong.commands.audit.demo",
    "FixResult": "sidelong.results.fix",
    "fix": "sidelong.commands.fix",
    "Inspection": "sidelong.results.inspection",
    "inspect": "sidelong.commands.inspect.api",
    "load": "sidelong.results.loading",
    "ScreenResult": "sidelong.results.screen",
    "screen": "sidelong.commands.screen.api",
    "RulesResult": "sidelong.results.rules",
    "rules": "sidelong.commands.rules",
    "training_set": "sidelong.commands.fix.training",
}

__all__ = [
    "AuditResult",
    "ChallengeResult",
    "CleanResult",
    "CompareResult",
    "FixResult",
    "InputError",
    "Inspection",
    "RulesResult",
    "ScreenResult",
    "audit",
    "augment",
    "challenge",
    "clean",
    "compare",
    "demo",
    "fix",
    "inspect",
    "load",
    "rules",
    "screen",
    "training_set",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sidelong' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

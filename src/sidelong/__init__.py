"""See what a model would really learn from a medical dataset, before anyone trains on it.

The names in ``__all__`` are the public API. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sidelong.errors import InputError

if TYPE_CHECKING:
    from sidelong.images.api import audit
    from sidelong.images.demo import demo
    from sidelong.images.result import AuditResult
    from sidelong.images.screen import screen
    from sidelong.images.screen_result import ScreenResult
    from sidelong.inspection.api import inspect
    from sidelong.inspection.result import Inspection
    from sidelong.tabular.api import rules
    from sidelong.tabular.result import RulesResult

__version__ = "0.1.0"

# Loaded on first use, so that `import sidelong` pulls in neither numpy nor torch.
_HOMES: dict[str, str] = {
    "AuditResult": "sidelong.images.result",
    "audit": "sidelong.images.api",
    "demo": "sidelong.images.demo",
    "Inspection": "sidelong.inspection.result",
    "inspect": "sidelong.inspection.api",
    "ScreenResult": "sidelong.images.screen_result",
    "screen": "sidelong.images.screen",
    "RulesResult": "sidelong.tabular.result",
    "rules": "sidelong.tabular.api",
}

__all__ = [
    "AuditResult",
    "InputError",
    "Inspection",
    "RulesResult",
    "ScreenResult",
    "audit",
    "demo",
    "inspect",
    "rules",
    "screen",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sidelong' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

"""Exact, parallel and incremental mining of frequent sequences."""

import importlib
from typing import TYPE_CHECKING, Any

from parspade.errors import ParspadeError
from parspade.runtime.ulimits import reserve_less
from parspade.version import VERSION as __version__

if TYPE_CHECKING:
    from parspade.api import mine, open, select_summary, summary
    from parspade.lattice import Lattice
    from parspade.quest import generate

__all__ = ["Lattice", "ParspadeError", "__version__", "generate", "mine", "open", "select_summary", "summary"]

reserve_less()

# Imported on first use, so that `parspade --help` loads neither Arrow nor numba.
_HOMES = dict.fromkeys(("mine", "open", "select_summary", "summary"), "api")
_HOMES |= {"Lattice": "lattice", "generate": "quest"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'parspade' has no attribute {name!r}")
    return getattr(importlib.import_module(f"parspade.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

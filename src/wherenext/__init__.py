"""Given where a person has been, where they are and the time: where will they go next?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wherenext.errors import InputError, ModelFileError, TrainingError, WherenextError

if TYPE_CHECKING:
    from wherenext.data.checkins import Checkins
    from wherenext.data.city import simulate_city
    from wherenext.data.read import read_checkins

__version__ = "0.1.0"

# Imported on first use, so that `wherenext --help` does not wait for Numba and Polars.
_HOMES = {
    "Checkins": "data.checkins",
    "read_checkins": "data.read",
    "simulate_city": "data.city",
}

__all__ = [
    "Checkins",
    "InputError",
    "ModelFileError",
    "TrainingError",
    "WherenextError",
    "read_checkins",
    "simulate_city",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wherenext' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"wherenext.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

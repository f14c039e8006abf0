"""Given where a person has been, where they are and the time: where will they go next?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wherenext.errors import InputError, ModelFileError, TrainingError, WherenextError

if TYPE_CHECKING:
    from wherenext.data.checkins import Checkins
    from wherenext.data.city import simulate_city
    from wherenext.data.read import read_checkins
    from wherenext.data.summary import InputWarning
    from wherenext.evaluation.protocols import split
    from wherenext.recommender.answers import Recommendation
    from wherenext.recommender.catalog import Place
    from wherenext.recommender.fitting import fit
    from wherenext.recommender.recommender import Recommender, load

__version__ = "0.1.0"

# Imported on first use, so that `wherenext --help` does not wait for Numba and Polars.
_HOMES = {
    "Checkins": "data.checkins",
    "InputWarning": "data.summary",
    "Place": "recommender.catalog",
    "Recommendation": "recommender.answers",
    "Recommender": "recommender.recommender",
    "fit": "recommender.fitting",
    "load": "recommender.recommender",
    "read_checkins": "data.read",
    "simulate_city": "data.city",
    "split": "evaluation.protocols",
}

__all__ = [
    "Checkins",
    "InputError",
    "InputWarning",
    "ModelFileError",
    "Place",
    "Recommendation",
    "Recommender",
    "TrainingError",
    "WherenextError",
    "fit",
    "load",
    "read_checkins",
    "simulate_city",
    "split",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wherenext' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"wherenext.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

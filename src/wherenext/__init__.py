"""Given where a person has been, where they are and the time: where will they go next?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wherenext.errors import InputError, ModelFileError, TrainingError, WherenextError

if TYPE_CHECKING:
    from wherenext.analysis.report import analyze
    from wherenext.data.checkins import Checkins
    from wherenext.data.city import simulate_city
    from wherenext.data.read import read_checkins
    from wherenext.data.summary import InputWarning
    from wherenext.evaluation.comparison import Comparison
    from wherenext.evaluation.evaluate import compare, evaluate
    from wherenext.evaluation.outside import Query
    from wherenext.evaluation.predictions import Predictions
    from wherenext.evaluation.protocols import split
    from wherenext.evaluation.split import Split
    from wherenext.evaluation.tuned import Tuned
    from wherenext.evaluation.tuning import tune
    from wherenext.experiments.reproduction import reproduce
    from wherenext.recommender.answers import Recommendation
    from wherenext.recommender.catalog import Place
    from wherenext.recommender.checkin import Checkin, Visit
    from wherenext.recommender.fitting import fit
    from wherenext.recommender.recommender import Recommender, load

__version__ = "0.1.0"

# Imported on first use, so that `wherenext --help` does not wait for Numba and Polars.
_HOMES = {
    "Checkin": "recommender.checkin",
    "Checkins": "data.checkins",
    "Comparison": "evaluation.comparison",
    "InputWarning": "data.summary",
    "Place": "recommender.catalog",
    "Predictions": "evaluation.predictions",
    "Query": "evaluation.outside",
    "Recommendation": "recommender.answers",
    "Recommender": "recommender.recommender",
    "Split": "evaluation.split",
    "Tuned": "evaluation.tuned",
    "Visit": "recommender.checkin",
    "analyze": "analysis.report",
    "compare": "evaluation.evaluate",
    "evaluate": "evaluation.evaluate",
    "fit": "recommender.fitting",
    "load": "recommender.recommender",
    "read_checkins": "data.read",
    "reproduce": "experiments.reproduction",
    "simulate_city": "data.city",
    "split": "evaluation.protocols",
    "tune": "evaluation.tuning",
}

__all__ = [
    "Checkin",
    "Checkins",
    "Comparison",
    "InputError",
    "InputWarning",
    "ModelFileError",
    "Place",
    "Predictions",
    "Query",
    "Recommendation",
    "Recommender",
    "Split",
    "TrainingError",
    "Tuned",
    "Visit",
    "WherenextError",
    "analyze",
    "compare",
    "evaluate",
    "fit",
    "load",
    "read_checkins",
    "reproduce",
    "simulate_city",
    "split",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wherenext' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"wherenext.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

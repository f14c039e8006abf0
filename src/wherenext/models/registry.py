"""Every model by name: its family, its defaults, and its paper's settings as presets. Users may add their own."""

import inspect
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from wherenext.errors import InputError, unknown_name
from wherenext.models import search_spaces as spaces
from wherenext.models.base import Model
from wherenext.models.counts.models import Frequent, Markov, Nearby, Popular
from wherenext.models.embedding.factors import FactorModel
from wherenext.models.embedding.metric import MetricModel
from wherenext.models.neural.models import Flashback, Transformer
from wherenext.models.ranker.model import Ranker
from wherenext.models.search_spaces import Space
from wherenext.models.sequence_model import SequenceModel, SequenceSettings
from wherenext.models.settings import Settings

Values = Mapping[str, Any]

DEFAULT_MODEL = "ranker"


@dataclass(frozen=True)
class Entry:
    family: type[Model]
    summary: str
    defaults: Values = field(default_factory=dict)
    presets: Mapping[str, Values] = field(default_factory=dict)
    only: str = "any"
    space: Space = field(default_factory=dict)

    def settings(self, values: Values) -> Settings:
        """The defaults, overridden by the preset that `values` names, if any, and then by the rest of `values`."""
        values = dict(values)
        preset = values.pop("preset", None)
        if preset is not None and not self.presets:
            raise InputError("This model has no presets.")
        if preset is not None and preset not in self.presets:
            raise unknown_name("preset", preset, self.presets)
        return self.family.Settings.parse({**self.defaults, **self.presets.get(preset, {}), **values})


# What each name leaves out of its family's fullest model.
_MEAP = {"time_space": False, "gate": False}
_PRME = {"time_space": False, "projections": False, "preference_weight": 0.2, "sequence_weight": 0.8}
_PLAIN = {"user_slots": False, "social": 0, "smoothing": 0, "beta": 0, "loss": "bpr", "reg": 0.001, "reg_user": 0.003}
_BPR = _PLAIN | {"sequence": "none", "alpha": 1, "regional": False, "negatives": "unvisited"}
_FPMC = _BPR | {"sequence": "free", "alpha": 0.5, "scale": 2}
_PMF_LR = _BPR | {"loss": "squared", "regional": True, "reg": 0.04, "reg_user": 0.03}
_FPMC_LR = _PLAIN | {"sequence": "free", "alpha": 0.5, "negatives": "unvisited"}
_FPMC_LR_S = _FPMC_LR | {"social": 0.1}
_FPMC_LR_ST = _FPMC_LR_S | {"user_slots": True, "smoothing": 0.1, "alpha": 0.4, "beta": 0.1}
_CRM = _PLAIN | {"loss": "warp", "sequence": "personal", "alpha": 0.5, "scale": 2, "reg": 0.2, "reg_user": 2}
_CRM |= {"dim": 40, "learning_rate": 0.01}

_PAPER = {"step_rule": "sgd", "learning_rate": 0.01, "init_std": 0.01, "epochs": 1000, "patience": 40}
_METRIC_PAPER = _PAPER | {"dim": 100, "batch": 1, "projection_rate": 1, "negatives": "unvisited"}
_PRME_PAPER = _METRIC_PAPER | {"dim": 60, "reg_preference": 1e-3, "reg_sequence": 1e-3}
_MEAP_PAPER = _METRIC_PAPER | {"reg_preference": 1e-6, "reg_sequence": 1e-7, "reg_projection": 1e-7}
_MEAP_T_PAPER = _METRIC_PAPER | {
    "reg_preference": 1e-4,
    "reg_bias": 1e-4,
    "reg_sequence": 1e-5,
    "reg_projection": 1e-5,
    "reg_time": 1e-3,
}
# A penalty of 0.001‖Θ‖² has the gradient 0.002Θ.
_BPR_PAPER = _PAPER | {"dim": 100, "reg": 2e-3, "reg_user": 2e-3, "negatives": "unvisited"}
_REGIONAL_PAPER = _PAPER | {"dim": 40, "max_draws": 0, "window_hours": 2, "reg": 0.1, "negatives": "any"}
_LTSCR_PAPER = _REGIONAL_PAPER | {"alpha": 0.4, "beta": 0, "social": 10, "smoothing": 10, "reg_user": 0, "scale": 1}

_MEAP_T_PRESETS = {"paper": _MEAP_T_PAPER, "paper-gowalla": _MEAP_T_PAPER | {"reg_time": 5e-3}}
_LTSCR_PRESETS = {"paper": _LTSCR_PAPER, "paper-brightkite": _LTSCR_PAPER | {"dim": 20, "alpha": 0.2, "beta": 0.1}}


def _regional(summary: str, defaults: Values, space: Space) -> Entry:
    pulls = {name: 10 for name in ("social", "smoothing") if defaults[name]}
    return Entry(FactorModel, summary, defaults, {"paper": _REGIONAL_PAPER | {"reg_user": 0.1} | pulls}, "new", space)


MODELS = {
    "ranker": Entry(Ranker, "A small network on habits, distance, time and the crowd", space=spaces.RANKER),
    "transformer": Entry(
        Transformer, "A Transformer with a pointer to the user's past; needs the extra neural", space=spaces.TRANSFORMER
    ),
    "flashback": Entry(
        Flashback,
        "An RNN that looks back at like moments (Yang et al.); needs the extra neural",
        {"dim": 64, "learning_rate": 0.02, "weight_decay": 0.1, "dropout": 0.4},
        space=spaces.FLASHBACK,
    ),
    "meap-t": Entry(
        MetricModel,
        "Metric embedding with asymmetric projection and time (Ying et al.)",
        presets=_MEAP_T_PRESETS,
        space=spaces.MEAP_T,
    ),
    "meap": Entry(MetricModel, "MEAP-T without time", _MEAP, {"paper": _MEAP_PAPER}, space=spaces.MEAP),
    "prme": Entry(MetricModel, "Personalised metric embedding", _PRME, {"paper": _PRME_PAPER}, space=spaces.PRME),
    "fpmc": Entry(FactorModel, "Factorised personal Markov chain", _FPMC, {"paper": _BPR_PAPER}, space=spaces.FPMC),
    "bpr": Entry(FactorModel, "Factorisation with a ranking loss", _BPR, {"paper": _BPR_PAPER}, space=spaces.BPR),
    "ltscr": Entry(
        FactorModel,
        "Location and time aware social collaborative retrieval (Zhang and Wang)",
        presets=_LTSCR_PRESETS,
        only="new",
        space=spaces.LTSCR,
    ),
    "crm": _regional("Collaborative retrieval, with a matrix for each user", _CRM, spaces.CRM),
    "fpmc-lr-st": _regional("fpmc-lr with friends and time slots", _FPMC_LR_ST, spaces.FPMC_ST),
    "fpmc-lr-s": _regional("fpmc-lr with friends", _FPMC_LR_S, spaces.FPMC_S),
    "fpmc-lr": _regional("fpmc within the region", _FPMC_LR, spaces.FPMC),
    "pmf-lr": _regional("Least-squares factorisation within the region", _PMF_LR, spaces.BPR),
    "popular-lr": Entry(Popular, "Check-in counts within the region", {"regional": True}, only="new"),
    "popular": Entry(Popular, "Check-in counts"),
    "markov": Entry(Markov, "The user's own moves from the current place, then everyone's"),
    "frequent": Entry(Frequent, "The user's own places by visits, then popular ones"),
    "nearby": Entry(Nearby, "Popularity divided by distance", space=spaces.NEARBY),
}

_registered: dict[str, Entry] = {}


def register(name: str, model: type[Model], *, space: Space | None = None) -> None:
    """Give a model of your own a name, under which it can be fitted, saved, loaded, evaluated, tuned and served.

    This holds for one process. To have it in every process, name the module that calls this in an entry point of the
    group `wherenext.models`.

    Args:
        name: Lower-case letters, digits, - and _. It replaces an earlier one of yours, but never a built-in model.
        model: A subclass of `SequenceModel`. The first line of its docstring describes it in `wherenext models`.
        space: Where `tune` looks: a list of values for each setting.

    Example:
        >>> wn.register("recency", Recency, space={"half_life": [3, 10, 30]})
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", name):
        raise InputError(
            f"A model's name is a lower-case letter, then up to 63 more, digits, - or _; not {name!r:.80}."
        )
    if name in MODELS:
        raise InputError(f'"{name}" is a built-in model. Choose another name.')
    if not isinstance(model, type) or not issubclass(model, Model):
        raise InputError(f"register takes a subclass of wherenext.SequenceModel, not {model!r:.60}.")
    if inspect.isabstract(model):
        raise InputError(f"{model.__name__} must define {' and '.join(sorted(model.__abstractmethods__))}.")
    if not issubclass(model.Settings, SequenceSettings if issubclass(model, SequenceModel) else Settings):
        raise InputError(f"{model.__name__}.Settings must be a subclass of wherenext.SequenceModel.Settings.")
    if required := [key for key, setting in model.Settings.model_fields.items() if setting.is_required()]:
        raise InputError(f"{model.__name__}'s setting {required[0]} needs a default.")
    summary = (model.__doc__ or "").strip().partition("\n")[0].rstrip(".") or model.__name__
    entry = Entry(model, summary, space=dict(space or {}))
    for key, values in entry.space.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"space must give {key} a list of values, not {values!r:.60}.")
        for value in values:
            entry.settings({key: value})
    _registered[name] = entry


@cache
def _import_plugins() -> None:
    """All that are installed, whatever is asked for, so that a model file has no say in what is imported."""
    for plugin in entry_points(group="wherenext.models"):
        try:
            plugin.load()
        except Exception as error:  # One broken package must not take the other models with it.
            warnings.warn(f"The models of {plugin.value} are left out, since it raised {error!r}.", stacklevel=2)


def all_models() -> dict[str, Entry]:
    """The built-in models, and then the registered ones."""
    _import_plugins()
    return MODELS | _registered


def entry_of(name: str) -> Entry:
    models = all_models()
    if not isinstance(name, str) or name.lower() not in models:
        raise unknown_name("model", name, models)
    return models[name.lower()]

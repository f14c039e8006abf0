"""Every model by name: its family, its defaults, and its paper's settings as presets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wherenext.errors import InputError, unknown_name
from wherenext.models.base import Model
from wherenext.models.counts import Popular
from wherenext.models.factors import FactorModel
from wherenext.models.metric import MetricModel
from wherenext.models.settings import Settings

Values = Mapping[str, Any]

DEFAULT_MODEL = "meap-t"


@dataclass(frozen=True)
class Entry:
    family: type[Model]
    summary: str
    defaults: Values = field(default_factory=dict)
    presets: Mapping[str, Values] = field(default_factory=dict)
    only: str = "any"

    def settings(self, values: Values) -> Settings:
        """The defaults, overridden by the preset that `values` names, if any, and then by the rest of `values`."""
        values = dict(values)
        preset = values.pop("preset", None)
        if preset is not None and not self.presets:
            raise InputError("This model has no presets.")
        if preset is not None and preset not in self.presets:
            raise unknown_name("preset", preset, self.presets)
        return self.family.Settings.parse({**self.defaults, **self.presets.get(preset, {}), **values})


_PAPER = {"step_rule": "sgd", "learning_rate": 0.01, "init_std": 0.01, "epochs": 1000, "patience": 40}
_METRIC_PAPER = _PAPER | {"dim": 100, "batch": 1, "projection_rate": 1, "negatives": "unvisited"}
_MEAP_T_PAPER = _METRIC_PAPER | {
    "reg_preference": 1e-4,
    "reg_bias": 1e-4,
    "reg_sequence": 1e-5,
    "reg_projection": 1e-5,
    "reg_time": 1e-3,
}
_REGIONAL_PAPER = _PAPER | {"dim": 40, "max_draws": 0, "window_hours": 2, "reg": 0.1, "reg_user": 0, "scale": 1}
_LTSCR_PAPER = _REGIONAL_PAPER | {"alpha": 0.4, "beta": 0, "social": 10, "smoothing": 10, "negatives": "any"}

MODELS = {
    "meap-t": Entry(
        MetricModel,
        "Metric embedding with asymmetric projection and time (Ying et al., 2018)",
        presets={"paper": _MEAP_T_PAPER, "paper-gowalla": _MEAP_T_PAPER | {"reg_time": 5e-3}},
    ),
    "ltscr": Entry(
        FactorModel,
        "Location and time aware social collaborative retrieval (Zhang and Wang, 2015)",
        presets={"paper": _LTSCR_PAPER, "paper-brightkite": _LTSCR_PAPER | {"dim": 20, "alpha": 0.2, "beta": 0.1}},
        only="new",
    ),
    "popular": Entry(Popular, "Check-in counts"),
}


def entry_of(name: str) -> Entry:
    if not isinstance(name, str) or name.lower() not in MODELS:
        raise unknown_name("model", name, MODELS)
    return MODELS[name.lower()]

"""Presets hold the papers' values, and a wrong setting is refused by name."""

import pytest

import wherenext as wn
from wherenext.models.registry import MODELS

MEAP_T = {"dim": 100, "tau_hours": 6, "batch": 1, "projection_rate": 1, "negatives": "unvisited", "gate": True}
MEAP_T |= {"reg_preference": 1e-4, "reg_bias": 1e-4, "reg_sequence": 1e-5, "reg_projection": 1e-5}
MEAP_T |= {"preference_weight": 1, "sequence_weight": 1, "projections": True, "time_space": True}
LTSCR = {"reg": 0.1, "reg_user": 0, "social": 10, "smoothing": 10, "closest_friends": 10, "max_draws": 0, "scale": 1}
LTSCR |= {"loss": "warp", "sequence": "tied", "user_slots": True, "regional": True, "window_hours": 2}
PLAIN = {"user_slots": False, "social": 0, "beta": 0}


@pytest.mark.parametrize(
    ("name", "preset", "expected"),
    [
        ("meap-t", "paper", MEAP_T | {"reg_time": 1e-3}),
        ("meap-t", "paper-gowalla", MEAP_T | {"reg_time": 5e-3}),
        ("meap", "paper", {"dim": 100, "reg_preference": 1e-6, "reg_sequence": 1e-7, "time_space": False}),
        ("prme", "paper", {"dim": 60, "preference_weight": 0.2, "sequence_weight": 0.8, "projections": False}),
        ("bpr", "paper", PLAIN | {"dim": 100, "sequence": "none", "alpha": 1, "scale": 1, "regional": False}),
        ("fpmc", "paper", PLAIN | {"dim": 100, "sequence": "free", "alpha": 0.5, "scale": 2, "loss": "bpr"}),
        ("pmf-lr", "paper", PLAIN | {"loss": "squared", "sequence": "none", "alpha": 1, "scale": 1, "regional": True}),
        ("fpmc-lr", "paper", PLAIN | {"dim": 40, "alpha": 0.5, "scale": 1, "loss": "bpr", "regional": True}),
        ("fpmc-lr-s", "paper", {"social": 10, "user_slots": False, "loss": "bpr"}),
        ("fpmc-lr-st", "paper", {"social": 10, "smoothing": 10, "user_slots": True, "sequence": "free"}),
        ("crm", "paper", PLAIN | {"sequence": "personal", "alpha": 0.5, "scale": 2, "loss": "warp"}),
        ("ltscr", "paper", LTSCR | {"dim": 40, "alpha": 0.4, "beta": 0}),
        ("ltscr", "paper-brightkite", LTSCR | {"dim": 20, "alpha": 0.2, "beta": 0.1}),
    ],
)
def test_presets(name, preset, expected):
    settings = MODELS[name].settings({"preset": preset}).model_dump()
    expected = expected | {"step_rule": "sgd", "learning_rate": 0.01, "init_std": 0.01}
    assert {key: settings[key] for key in expected} == expected


def test_a_setting_overrides_its_preset_and_may_be_text():
    settings = MODELS["meap-t"].settings({"preset": "paper", "dim": "7", "gate": "false"})
    assert (settings.dim, settings.gate, settings.batch) == (7, False, 1)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("meapt", {}, 'Did you mean "meap-t"'),
        ("meap-t", {"dims": 8}, 'Unknown setting "dims". Did you mean "dim"'),
        ("meap-t", {"preset": "papr"}, 'Did you mean "paper"'),
        ("popular", {"preset": "paper"}, "no presets"),
        ("meap-t", {"dim": 0}, "dim=0"),
        ("meap-t", {"learning_rate": float("nan")}, "learning_rate=nan"),
        ("meap-t", {"sequence_weight": 1e39}, "sequence_weight"),
        ("meap-t", {"seed": -1}, "seed"),
        ("popular", {"private_places": "ofer"}, 'Did you mean "offer"'),
        ("ltscr", {"alpha": 0.8, "beta": 0.3}, "alpha and beta"),
        ("ltscr", {"max_draws": 10**30}, "max_draws"),
        ("ltscr", {"scale": 1e39}, "scale"),
        ("ltscr", {"window_hours": 1e-6}, "window_hours"),
        ("nearby", {"offset_km": 1e-50}, "offset_km"),
    ],
)
def test_a_wrong_setting_is_named(town, name, values, message):
    with pytest.raises(wn.InputError, match=message):
        wn.fit(town, name, **values)

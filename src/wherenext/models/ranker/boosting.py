"""Grow LightGBM's trees on the softmax loss, from the offsets that the lessons carry."""

import math
from typing import Any

import numpy as np

from wherenext.errors import TrainingError
from wherenext.jit import Array
from wherenext.models.ranker.forest import Forest
from wherenext.models.ranker.lessons import Lessons, softmax_loss
from wherenext.models.ranker.settings import RankerSettings
from wherenext.parallel import stop_if_abandoned

_PATIENCE = 12
_QUERIES_A_TREE = 500  # With nothing to stop on, few queries get few trees.


def grow_trees(
    settings: RankerSettings,
    columns: Array,
    lessons: Lessons,
    held_out: Lessons | None,
    seed: int,
) -> Forest:
    lightgbm, parameters = import_lightgbm(), _parameters(settings, seed)

    def dataset(part: Lessons, reference: Any = None) -> Any:
        values = part.values.take(columns, axis=1)
        return lightgbm.Dataset(values, part.is_target, init_score=part.offsets, reference=reference, params=parameters)

    slope, curve = np.empty(len(lessons.values), np.float32), np.empty(len(lessons.values), np.float32)

    def objective(scores: Array, _: Any) -> tuple[Array, Array]:
        softmax_loss(scores, lessons.is_target, lessons.sizes, slope, curve)
        return slope, curve

    def held_out_loss(scores: Array, _: Any) -> tuple[str, float, bool]:
        assert held_out is not None
        unused = np.empty(len(scores), np.float32)
        return "loss", softmax_loss(scores, held_out.is_target, held_out.sizes, unused, unused), False

    train = dataset(lessons)
    booster, best, best_loss = lightgbm.Booster(parameters, train), 0, math.inf
    if held_out is not None:
        booster.add_valid(dataset(held_out, train), "held out")
    for grown in range(
        1, 1 + (settings.trees if held_out else min(settings.trees, len(lessons.sizes) // _QUERIES_A_TREE))
    ):
        stop_if_abandoned()
        if booster.update(fobj=objective):
            break
        loss = booster.eval_valid(held_out_loss)[0][2] if held_out else -grown
        if loss < best_loss:
            best, best_loss = grown, loss
        if grown - best >= _PATIENCE:
            break
    trees = booster.dump_model(num_iteration=best)["tree_info"] if best else []
    return Forest.of(trees, columns.tolist())


def _parameters(settings: RankerSettings, seed: int) -> dict[str, Any]:
    return {
        "objective": "none",
        "metric": "none",
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "feature_fraction": settings.feature_share,
        "lambda_l2": settings.reg,
        "min_sum_hessian_in_leaf": 10,
        "max_delta_step": 2,
        "max_bin": 63,
        "bin_construct_sample_cnt": 50_000,
        "use_missing": False,
        "feature_pre_filter": False,
        "is_enable_sparse": False,
        "enable_bundle": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": seed % 2**31,
        "verbosity": -1,
    }


def import_lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise TrainingError(
            f"LightGBM cannot start: {error}. It needs OpenMP: `brew install libomp`, or `apt install libgomp1`."
        ) from None
    return lightgbm

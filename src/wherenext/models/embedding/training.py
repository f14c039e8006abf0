"""The one training loop: epochs, stopping on validation, divergence and progress."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TypeVar

import numpy as np

from wherenext.dataset.queries import Examples
from wherenext.errors import TrainingError
from wherenext.jit import Array, kernel
from wherenext.models.base import Model, Shapes, Task, TrainingReport, Validation, Weights, recall_at_10
from wherenext.models.embedding.schedule import Learner, Schedule, lanes_for
from wherenext.models.settings import LearnedSettings
from wherenext.models.simd import aligned
from wherenext.models.top_k import MISS
from wherenext.parallel import serial_blas
from wherenext.resources import require_memory

Fitted = TypeVar("Fitted", bound=Model)

FEWEST_VALIDATION_QUERIES = 50
_EPOCHS_WITHOUT_VALIDATION = 40
_LISTED = 20  # places for each validation query
_LEAST_GAIN = 1.003  # in validation quality, for more epochs to be worth their time
_EPOCHS_A_CHECK = 0.25  # the gap until the next check, as a share of the epochs so far
_SMALLEST_DIM, _MOST_WEIGHTS_A_TABLE = 32, 120_000_000
_FEWEST_EPOCHS, _MOST_STEPS = 6, 120_000_000
_LARGEST_WEIGHT = 1e4
_COPIES_OF_WEIGHTS = 5  # being trained, best so far, being validated, its place matrix, and smaller ones

Start = Callable[[Examples, Weights], Learner]


def suited_to(settings: LearnedSettings, task: Task) -> LearnedSettings:
    """On large data, shorter vectors and fewer epochs keep time and memory in bounds, unless the caller set them."""
    rows, dim = len(task.view.sites) + 4 * task.user_count, settings.dim
    while dim > _SMALLEST_DIM and dim * rows > _MOST_WEIGHTS_A_TABLE:
        dim //= 2
    epochs = min(settings.epochs, max(_FEWEST_EPOCHS, _MOST_STEPS // max(len(task.examples.targets), 1)))
    suited = {"dim": dim, "epochs": epochs}
    return settings.model_copy(update={name: suited[name] for name in suited.keys() - settings.model_fields_set})


def train(
    settings: LearnedSettings, task: Task, shapes: Shapes, start: Start, build: Callable[[Weights], Fitted]
) -> tuple[Fitted, TrainingReport]:
    """Find the best number of epochs on validation. With newer examples to learn, train again on all for as long."""
    _check_memory(shapes)
    validation = task.validation
    is_trained = np.isin(validation.examples.queries["user"], task.examples.queries["user"])
    held_out = validation.examples.take(is_trained)
    can_stop = settings.patience > 0 and len(held_out.targets) >= FEWEST_VALIDATION_QUERIES
    most = settings.epochs if can_stop or not settings.patience else min(settings.epochs, _EPOCHS_WITHOUT_VALIDATION)

    with serial_blas():
        best, best_quality, best_epoch, recall, due = None, -math.inf, 0, None, 1 if can_stop else most
        for epoch, snapshot in _epochs(settings, task, shapes, start, task.examples, most, "Training"):
            if epoch < due:
                continue
            due = min(most, epoch + max(1, min(int(epoch * _EPOCHS_A_CHECK), settings.patience // 3)))
            model = build(snapshot())
            ranks = _ranks_in_list(model, validation, held_out)
            quality = int(
                np.maximum(_LISTED + 1 - ranks, 0).sum()
            )  # Recall summed over cut-offs is steadier than at one.
            if quality >= best_quality * _LEAST_GAIN:
                best, best_quality, best_epoch, recall = model.weights, quality, epoch, recall_at_10(ranks)
            del model
            if epoch - best_epoch >= settings.patience > 0:
                break
        if task.has_newest:
            best = snapshot = None  # type: ignore[assignment]  # Frees the first weights before the second exist.
            *_, (_, snapshot) = _epochs(
                settings, task, shapes, start, task.everything(), best_epoch, "Learning the newest"
            )
            best = snapshot()
    assert best is not None
    return build(best), TrainingReport(len(held_out.targets), recall, best_epoch)


def _ranks_in_list(model: Model, validation: Validation, examples: Examples) -> Array:
    """Or MISS. To rank a target that is far down would mean checking every place ahead of it."""
    top = model.top(validation.view, examples.queries, validation.allowed._replace(regional=model.regional), _LISTED)
    is_hit = top.places == examples.targets[:, None]
    return np.where(is_hit.any(axis=1), is_hit.argmax(axis=1) + 1, MISS)


def _epochs(
    settings: LearnedSettings, task: Task, shapes: Shapes, start: Start, examples: Examples, count: int, label: str
) -> Iterator[tuple[int, Callable[[], Weights]]]:
    """After each epoch, yield its number and a way to copy the weights."""
    random = np.random.default_rng(task.seed)
    # Most users may have no examples, such as friends who never check in. Their vectors stay zero, at no cost.
    active = np.flatnonzero(np.bincount(examples.queries["user"]))
    weights = {name: aligned(shape) for name, shape in shapes.items()}
    for name, shape in shapes.items():
        rows, shape = (active, (len(active), *shape[1:])) if name == "user" else (slice(None), shape)
        weights[name][rows] = random.standard_normal(shape, np.float32) * np.float32(settings.init_std)
    learner = start(examples, weights)
    schedule = Schedule(learner, 1 if settings.is_plain else lanes_for(learner), random)
    trained_users = np.bincount(learner.samples["user"], minlength=task.user_count) > 0

    def snapshot() -> Weights:
        _check_divergence(settings, [weights["user"][active]], epoch)
        copy = {name: array.copy() for name, array in weights.items()}
        learner.finish(copy)
        return copy | {"trained_users": trained_users}

    with closing(schedule.epochs()) as epochs:
        for epoch in range(1, count + 1):
            next(epochs)
            # The users' table can be the largest by far, and the places' soon follow it if it diverges.
            _check_divergence(settings, (array for name, array in weights.items() if name != "user"), epoch)
            task.progress(label, epoch, count)
            yield epoch, snapshot


@kernel
def _is_bounded(weights: Array) -> bool:
    bounded = True
    for index in range(len(weights)):
        bounded &= abs(weights[index]) < np.float32(_LARGEST_WEIGHT)
    return bounded


def _check_divergence(settings: LearnedSettings, arrays: Iterable[Array], epoch: int) -> None:
    if not all(_is_bounded(array.ravel()) for array in arrays):
        raise TrainingError(
            f"Training diverged in epoch {epoch}. Lower learning_rate from {settings.learning_rate:g}, "
            f"say to {min(settings.learning_rate / 10, 0.01):g}."
        )


def _check_memory(shapes: Shapes) -> None:
    size = 4 * sum(math.prod(shape) for shape in shapes.values())
    require_memory(size * _COPIES_OF_WEIGHTS, "Training these weights", "Lower dim, or fit on fewer users and places.")

"""A split ready for models: they are fitted on its training part, and sit its two exams."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from wherenext.errors import InputError
from wherenext.evaluation.exam import Exam, make_exam, pair_examples
from wherenext.evaluation.split import Split
from wherenext.history.queries import Examples, examples_of
from wherenext.models.base import Model, Task, TrainingReport
from wherenext.models.registry import entry_of
from wherenext.models.settings import Settings
from wherenext.progress import Progress, silent
from wherenext.recommender.fitting import make_validation
from wherenext.recommender.knowledge import Knowledge


class Stage:
    def __init__(self, split: Split) -> None:
        self.split = split

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine gets the split alone, and derives the rest."""
        return Stage, (self.split,)

    @cached_property
    def training(self) -> Knowledge:
        return Knowledge.of(self.split.train, self.split.private_places)

    @cached_property
    def examples(self) -> Examples:
        if self.split.is_pairs:
            return pair_examples(self.training, self.split.part("train"), timed=True)
        log = self.training.history.log
        return examples_of(log, np.arange(len(log.events)), timed=True)

    @cached_property
    def validation(self) -> Exam:
        return make_exam(self.split, self.training.copy(), "validation")

    @cached_property
    def test(self) -> Exam:
        return make_exam(self.split, self.training.copy(), "test")

    def exam(self, part: str) -> Exam:
        exam = self.test if part == "test" else self.validation
        if exam.asked.is_empty():
            raise InputError(
                f"The {part} part has no queries under the {self.split.protocol} protocol. "
                "It needs more check-ins, or looser rules."
            )
        return exam

    def task(self, seed: int, progress: Progress = silent) -> Task:
        exam = self.validation
        validation = make_validation(exam.world, exam.examples, exam.only, exam.held_out)
        return Task(self.training.world, len(self.training.user_ids), self.examples, validation, None, seed, progress)

    def settings(self, name: str, values: Mapping[str, Any]) -> Settings:
        """A rule of the protocol, such as τ, also sets the model's setting of that name unless `values` does."""
        entry = entry_of(name)
        if entry.family.needs_time_order and self.split.is_pairs:
            raise InputError(
                f"{name} learns from check-ins in order of time, which the {self.split.protocol} protocol shuffles. "
                'For new places, use the temporal protocol with only="new".'
            )
        return entry.settings(self.rules_for(name) | dict(values))

    def rules_for(self, name: str) -> dict[str, Any]:
        """The protocol's rules that are also settings of this model."""
        fields = entry_of(name).family.Settings.model_fields
        return {key: value for key, value in self.split.rules.items() if key in fields}

    def fit(
        self, name: str, settings: Mapping[str, Any], seed: int, progress: Progress = silent
    ) -> tuple[Model, TrainingReport]:
        return entry_of(name).family.fit(self.settings(name, settings), self.task(seed, progress))

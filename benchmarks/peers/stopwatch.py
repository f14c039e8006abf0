"""Training time and validation quality after each epoch, with the time spent validating left out."""

import math
from dataclasses import dataclass, field
from time import perf_counter

from benchmarks.peers.rows import Result


class Stop(Exception):
    """Ends a training loop that belongs to someone else."""


@dataclass
class Stopwatch:
    cap: float  # seconds
    patience: int  # epochs
    wanted: float = math.inf
    curve: list[Result] = field(default_factory=list)
    seconds: float = 0.0
    capped: bool = False

    def resume(self) -> None:
        self._resumed = perf_counter()

    def pause(self, *_: object) -> None:
        self.seconds += perf_counter() - self._resumed

    def record(self, quality: float) -> None:
        """Note an epoch while paused. Then resume, or raise `Stop`."""
        self.curve.append(Result(self.seconds, quality))
        if quality >= self.wanted or self.stale_epochs >= self.patience:
            raise Stop
        if self.seconds * (1 + 1 / len(self.curve)) > self.cap:  # The next epoch would overrun.
            self.capped = True
            raise Stop
        self.resume()

    @property
    def best(self) -> Result:
        return max(self.curve, key=lambda result: result.quality)

    @property
    def stale_epochs(self) -> int:
        return len(self.curve) - 1 - self.curve.index(self.best)

    def reaching(self, quality: float) -> Result:
        """The first epoch this good; or else no time, and the best quality."""
        return next((result for result in self.curve if result.quality >= quality), Result(None, self.best.quality))

    def ending(self) -> str:
        epochs = f"best at epoch {len(self.curve) - self.stale_epochs} of {len(self.curve)}"
        if not self.capped:
            return f"{epochs}, stopped on validation within its cap of {self.cap:g} s"
        return f"{epochs}, {'no longer' if self.stale_epochs else 'still'} improving at its cap of {self.cap:g} s"

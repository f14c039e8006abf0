"""A progress bar on stderr, or the caller's own way to follow long work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, int, int], None]  # what is happening, steps done, most steps


def silent(label: str, done: int, most: int) -> None:
    pass


@contextmanager
def reporting(progress: Progress | bool | None) -> Iterator[Progress]:
    """None draws a bar if stderr is a terminal."""
    if callable(progress):
        yield progress
    elif progress or (progress is None and sys.stderr is not None and sys.stderr.isatty()):
        from rich import progress as bars
        from rich.console import Console

        label = bars.TextColumn("{task.description}", markup=False)
        columns = label, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
        with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("Preparing (a first run also compiles)", total=None)
            yield lambda label, done, most: bar.update(task, description=label, completed=done, total=most)
    else:
        yield silent

"""Write frames to CSV or Parquet, a piece at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wherenext.errors import InputError
from wherenext.files import PathLike, replacing

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^'*\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^-\d+(\.\d+)?$"


def table_format(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".parquet"):
        raise InputError(f"Cannot tell what to write to {path}. End its name in .csv, .tsv or .parquet.")
    return suffix[1:]


def spreadsheet_safe(frame: "pl.DataFrame") -> "pl.DataFrame":
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    import polars as pl

    return frame.with_columns(
        pl.when(text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).then("'" + text).otherwise(text).alias(name)
        for name, kind in frame.schema.items()
        if kind == pl.String
        for text in [pl.col(name)]
    )


def write_frames(path: PathLike, frames: Iterable["pl.DataFrame"], mode: int = 0o666) -> int:
    """Write at least one frame, all of one schema, as one file: whole or not at all. Returns the number of rows."""
    form = table_format(path)
    with replacing(path, mode) as draft:
        return write_draft(draft, form, frames)


def write_draft(draft: Path, form: str, frames: Iterable["pl.DataFrame"]) -> int:
    rows = 0

    def counted() -> Iterator["pl.DataFrame"]:
        nonlocal rows
        for frame in frames:
            rows += frame.height
            yield frame

    if form == "parquet":
        _write_parquet(draft, counted())
    else:
        with draft.open("wb") as file:
            for number, frame in enumerate(counted()):
                spreadsheet_safe(frame).write_csv(file, include_header=number == 0, separator=",\t"[form == "tsv"])
    return rows


def _write_parquet(path: Path, frames: Iterator["pl.DataFrame"]) -> None:
    from polars.io.plugins import register_io_source

    first, failures = next(frames), []

    def source(*_: Any) -> Iterator["pl.DataFrame"]:
        try:
            yield from chain([first], frames)
        except BaseException as failure:  # Polars would wrap it in an error of its own.
            failures.append(failure)

    with path.open("wb") as file:
        register_io_source(source, schema=first.schema).sink_parquet(file)
    for failure in failures:
        raise failure

"""Many queries from a file or a frame, and the meaning of their times."""

import polars as pl

from wherenext.data.cells import read_ids
from wherenext.data.clock import Clock
from wherenext.data.columns import ColumnChoices
from wherenext.data.kinds import QUERIES
from wherenext.data.local_time import localise
from wherenext.data.table import Source, Table, read_table
from wherenext.data.times import join_date_and_time, names_utc, read_times
from wherenext.errors import InputError


def read_queries(source: Source, *, clock: Clock | None = None, columns: ColumnChoices | None = None) -> pl.DataFrame:
    """`user`, `at`, `time` and `since`, in the input's order, and null where not given.

    Times stay as written, for `resolve_times`. Given the model's `clock` they are also checked here, where an error
    can name the file and the line.
    """
    table = join_date_and_time(read_table(source, QUERIES, columns))
    user = read_ids(table, "user")
    if user.has_nulls():  # setting the row aside would renumber the queries after it
        where = table.where(user.is_null().arg_true()[0])
        raise InputError(f'{where}: column "{table.headers["user"]}" is empty. Give each query a user.')
    nothing = pl.lit(None, pl.String)
    return user.to_frame().with_columns(
        at=read_ids(table, "at") if "at" in table else nothing,
        **{name: _time_column(table, name, clock) if name in table else nothing for name in ("time", "since")},
    )


def resolve_times(clock: Clock, times: pl.Series, zones: pl.Series, usual_offsets: pl.Series) -> pl.DataFrame:
    """`Clock.resolve` for each row: `seconds`, null where there is no time, and `utc_offset`, there the usual one."""
    name = times.name or "time"
    table = Table("the queries", times.to_frame("time").with_row_index("line", 1), {"time": name})
    usual = usual_offsets.cast(pl.Int32).fill_null(0)
    rows = read_times(table, "time", clock).frame
    rows = rows.with_columns(zone=zones.cast(pl.String), usual=usual, own=pl.lit(None, pl.Int32))
    return localise(rows, clock)


def _time_column(table: Table, column: str, clock: Clock | None) -> pl.Series:
    if names_utc(table.headers[column]):  # the header is lost from here on, so what it says is applied now
        written = read_times(table, column, clock or Clock()).frame
        return ((written["wall"] - written["stated"].fill_null(0)) * 1_000_000).cast(pl.Datetime("us", "UTC"))
    if clock is not None:
        read_times(table, column, clock)
    return table.frame[column]

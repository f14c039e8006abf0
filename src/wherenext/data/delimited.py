"""The rows of a delimited file as text, each with its line number."""

import csv
import io
import re

import polars as pl

from wherenext.data.header import Header
from wherenext.errors import InputError

_BATCH = 100_000


def read_rows(text: bytes, header: Header, name: str) -> pl.DataFrame:
    """Our columns and `line`, without blank rows and repeats of the header."""
    start = 0
    for _ in range(header.start):
        start = text.find(b"\n", start) + 1 or len(text)
    body = text[start:]
    # Two spare columns catch a row with too many cells, whose values would otherwise land in the wrong columns.
    columns = [str(at) for at in range(header.width + 2)]
    quoted = b'"' in body and _is_quoted_by_the_book(body, header.separator)
    if b'"' in body and not quoted and header.separator != "\t":
        scan = _read_loosely(body, header, columns, name).lazy()
    else:
        scan = _scan(body, header, columns, quoted=quoted)

    cells = {column: _trimmed(column) for column in columns}
    spare = pl.when(~cells["0"].str.starts_with("#").fill_null(False)).then(pl.coalesce(map(_trimmed, columns[-2:])))
    ours = {ours: cells[str(at)] for ours, at in header.positions.items()}
    rows = scan.filter(pl.coalesce(cells.values()).is_not_null()).select("line", spare=spare, **ours).collect()
    spilt = rows.filter(pl.col("spare").is_not_null())
    if spilt.height:
        raise InputError(
            f'{name}, line {spilt["line"][0]}: "{spilt["spare"][0]:.80}" lies beyond the {header.width} columns. '
            "Put quotes around any value that holds the separator."
        )
    if header.names:  # files joined with `cat` repeat their header
        same = [pl.col(ours).str.ends_with(header.names[at]) for ours, at in header.positions.items()]
        rows = rows.filter(~pl.all_horizontal(same).fill_null(False)) if len(same) > 1 else rows
    return rows.drop("spare")


def _trimmed(column: str) -> pl.Expr:
    cell = pl.col(column).str.strip_chars()
    return pl.when(cell != "").then(cell)


def _is_quoted_by_the_book(body: bytes, separator: str) -> bool:
    """Whether every quote opens, closes or is doubled. Polars loses rows at any other."""
    between = re.escape(separator) if separator != "\t" else r"\t"
    # Between tabs, two stray quotes on different rows must not pass for one long cell.
    inside = r'(?:[^"\t]|"")*|(?:[^"\n]|"")*' if separator == "\t" else r'(?:[^"]|"")*'
    cell = rf'(?:"(?:{inside})"|[^"\n{between}]*)'
    return bool(pl.Series([body]).cast(pl.String).str.contains(rf"\A{cell}(?:[\n{between}]{cell})*\z").item())


def _scan(body: bytes, header: Header, columns: list[str], *, quoted: bool) -> pl.LazyFrame:
    rows = pl.scan_csv(
        header.separator.join(columns).encode() + b"\n" + body,
        separator=header.separator,
        quote_char='"' if quoted else None,
        infer_schema=False,
        truncate_ragged_lines=True,
    ).with_row_index("line", header.start + 1)
    if not quoted:
        return rows
    breaks = pl.sum_horizontal(pl.col(columns).str.count_matches("\n", literal=True))
    return rows.with_columns(pl.col("line") + breaks.cum_sum() - breaks)


def _read_loosely(body: bytes, header: Header, columns: list[str], name: str) -> pl.DataFrame:
    """The slower way, for quotes inside a cell or spaces around quoted cells."""
    lines = io.StringIO(body.decode(), newline="\n").readlines()
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    schema = pl.Schema({"line": pl.UInt32} | dict.fromkeys(columns, pl.String))
    padding = [None] * len(columns)
    batches: list[pl.DataFrame] = []
    batch: list[list[str | int | None]] = []
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1:  # a cell with line breaks must close properly, or it has swallowed rows
                list(csv.reader(lines[done : reader.line_num], reader.dialect, strict=True))
            batch.append([header.start + done + 1, *cells, *padding][: len(schema)])
            done = reader.line_num
            if len(batch) == _BATCH:
                batches.append(pl.DataFrame(batch, schema, orient="row"))
                batch = []
    except csv.Error:
        raise InputError(
            f"{name}, line {header.start + done + 1}: a quote is opened and not closed in {lines[done].strip():.120}. "
            'Close it, and write a quote inside a value as "".'
        ) from None
    return pl.concat([*batches, pl.DataFrame(batch, schema, orient="row")])

import csv
import io
import warnings
from datetime import UTC, datetime

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from wherenext.data.clock import Clock
from wherenext.data.queries import resolve_times
from wherenext.data.read import read_checkins
from wherenext.errors import InputError

IDS = st.text("07aZé東😀 ,;|\"'#\\.\n", min_size=1, max_size=6).map(str.strip).filter(bool)
SECONDS = st.integers(2 * 10**8, 4 * 10**9)
ZONES = st.sampled_from([None, "America/New_York", "Europe/London", "Australia/Lord_Howe", "Asia/Kathmandu"])
FORMATS = st.sampled_from(
    ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M+05:30", "%d.%m.%Y %I:%M %p", "%b %d, %Y", "%Y%m%d%H%M"]
)


@given(
    st.lists(st.tuples(IDS, IDS, SECONDS), min_size=1, max_size=8),
    st.sampled_from(",\t;|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_is_written_is_read_back(tmp_path_factory, rows, separator, encoding, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("user", "place", "time"), *rows])
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    visits = read_checkins(path).visits.select("user", "place", pl.col("time").dt.epoch("s"))
    assert visits.rows() == sorted(set(rows), key=lambda row: row[::-1])


@given(st.data())
def test_row_order_changes_nothing(data):
    choices = {
        "user": ["1", "2"],
        "place": ["a", "b"],
        "time": ["2012-04-03T12:00:00Z", "2012-04-03 08:00-04:00", "2012-04-03 08:00"],
        "lat": [40.7, 40.8, 0.0],
        "lon": [-74.0, 0.0],
        "category": ["Bar", "Pub", ""],
        "trajectory": ["t1", "t2", ""],
    }
    rows = data.draw(st.lists(st.tuples(*map(st.sampled_from, choices.values())), min_size=2, max_size=12))
    shuffled = data.draw(st.permutations(rows))
    first, second = (read_checkins(pl.DataFrame(each, list(choices), orient="row")) for each in (rows, shuffled))
    assert first.visits.equals(second.visits)
    assert first.places.equals(second.places)
    assert first.visits.select("user", "place", "time").is_unique().all()


@given(st.lists(st.tuples(SECONDS, FORMATS, ZONES, st.sampled_from([0, -14400])), min_size=1), ZONES, ZONES)
def test_a_column_resolves_like_each_of_its_times(rows, naive_zone, local_zone):
    clock = Clock(naive_zone, local_zone, "dmy")
    rows = [(datetime.fromtimestamp(second, UTC).strftime(form), zone, usual) for second, form, zone, usual in rows]
    columns = [pl.Series(column) for column in zip(*rows, strict=True)]
    assert resolve_times(clock, *columns).rows() == [clock.resolve(*row) for row in rows]


@given(st.lists(st.tuples(st.integers(0, 500), st.integers(0, 30), st.binary(max_size=3)), min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused(inputs, tmp_path_factory, edits):
    for name in ("same-spreadsheet.csv", "same-epoch-ms.jsonl"):
        content = bytearray((inputs / name).read_bytes())
        for start, length, replacement in edits:
            content[start : start + length] = replacement
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content)
        try:
            with warnings.catch_warnings(action="ignore"):
                outcome = len(read_checkins(path)) in range(1, 7)
        except InputError as error:
            outcome = name in str(error)
        assert outcome

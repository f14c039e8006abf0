"""`wherenext fit`: train a model and save it."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wherenext.cli.options import (
    Assignments,
    Columns,
    Files,
    Friends,
    Json,
    Places,
    Seed,
    TimeFormat,
    Timezone,
    parse_pairs,
    read_input,
)
from wherenext.cli.output import print_json, say
from wherenext.files import check_output

if TYPE_CHECKING:
    from wherenext.models.base import TrainingReport


def fit(
    files: Files,
    out: Annotated[Path, Option("--out", help="The model file to write.")],
    model: Annotated[str | None, Option("--model", help="One of `wherenext models`.")] = None,
    friends: Friends = None,
    places: Places = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    private_places: Annotated[
        str, Option("--private-places", metavar="hide|offer", help="Offer homes and one-visitor places to strangers?")
    ] = "hide",
    column: Columns = None,
    timezone: Timezone = None,
    time_format: TimeFormat = None,
    as_json: Json = False,
) -> None:
    """Train a model on check-ins and save it."""
    from wherenext.models.registry import DEFAULT_MODEL, entry_of
    from wherenext.recommender import fitting

    started, settings = time.perf_counter(), parse_pairs("--set", assignments)
    name, private_places = model or DEFAULT_MODEL, settings.pop("private_places", private_places)
    entry_of(name).settings(settings)
    check_output(out, [*files, friends, places])
    checkins = read_input(files, friends, places, column, timezone, time_format)
    fitted = fitting.fit(checkins, name, seed=seed, private_places=private_places, progress=None, **settings)
    fitted.save(out)

    seconds, users = time.perf_counter() - started, len(fitted.users)
    if as_json:
        counts = {"checkins": len(checkins), "users": users, "places": checkins.places.height}
        about = {"model": fitted.name, "out": str(out), "seconds": round(seconds, 2), "settings": fitted.settings}
        print_json(about | counts | asdict(fitted.report))
        return
    say(f"Fitted {fitted.name} on {len(checkins):,} check-ins by {users:,} users in {seconds:.1f} s, and wrote {out}.")
    if fitted.report.note:
        say(fitted.report.note)
    say(_validation_line(fitted.report, entry_of(name).only))


def _validation_line(report: "TrainingReport", only: str) -> str:
    if report.validation_recall is None:
        return "Validation recall@10: not measured, as there are too few check-ins to hold any out."
    visits = "first visits" if only == "new" else "check-ins"
    return (
        f"Validation recall@10: {report.validation_recall:.3f} on {report.validation_queries:,} of the newest {visits}."
    )

"""The one shape of row that every comparison with a peer gives, and how it is printed."""

import argparse
from pathlib import Path
from typing import NamedTuple


class Result(NamedTuple):
    seconds: float | None  # None where the work was never done
    quality: float | None


def row(work: str, data: str, peer: str, theirs: Result, ours: Result, note: str = "") -> dict:
    """`ratio` is the peer's time over ours, so that above 1 wherenext is the quicker."""
    return {
        "work": work,
        "data": data,
        "peer": peer,
        "peer_seconds": theirs.seconds,
        "peer_quality": theirs.quality,
        "our_seconds": ours.seconds,
        "our_quality": ours.quality,
        "ratio": theirs.seconds / ours.seconds if theirs.seconds and ours.seconds else None,
        "note": note,
    }


def show(rows: list[dict]) -> None:
    def cell(value: object) -> str:
        return "" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)

    for line in [list(rows[0]), ["---"] * len(rows[0]), *(each.values() for each in rows)]:
        print("|", " | ".join(map(cell, line)), "|")


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("data_dir", type=Path, help="the folder that holds the data sets")
    return parser

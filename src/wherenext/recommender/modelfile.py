"""The model file: safetensors arrays under a versioned, checksummed description. It holds no code."""

import json
import zlib
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

import wherenext
from wherenext.data.clock import Clock
from wherenext.data.time_text import DATE_ORDERS, DAY
from wherenext.data.zones import zone_named
from wherenext.errors import InputError, ModelFileError
from wherenext.files import OWNER_ONLY, PathLike, replacing
from wherenext.history.history import make_events
from wherenext.history.log import NEVER, NONE
from wherenext.jit import Array
from wherenext.models.base import Model, TrainingReport
from wherenext.models.registry import MODELS
from wherenext.recommender.catalog import FACTS, Catalog, blank_facts
from wherenext.recommender.knowledge import Knowledge

FORMAT_VERSION = 1

_EVENT_COLUMNS = "user", "place", "time", "utc_offset"
_FACT_COLUMNS = FACTS.names or ()
Parts = tuple[str, Model, Knowledge, TrainingReport]


def write_model(path: PathLike, name: str, model: Model, knowledge: Knowledge, report: TrainingReport) -> None:
    catalog, events = knowledge.catalog, knowledge.history.events()
    description = {
        "model": name,
        "settings": model.settings.model_dump(),
        "report": asdict(report),
        "clock": asdict(knowledge.clock),
        "hides_private": catalog.hides_private,
        "users": knowledge.user_ids,
        "places": catalog.ids,
        "names": catalog.names,
        "zones": catalog.zones,
        "categories": catalog.category_names,
    }
    arrays = {
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
        "friends": knowledge.friendships(),
        **{f"events.{column}": events[column] for column in _EVENT_COLUMNS},
        **{f"places.{column}": catalog.facts[column] for column in _FACT_COLUMNS},
        **{f"weights.{key}": array for key, array in model.weights.items()},
    }
    arrays = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
    stamp = {"format": FORMAT_VERSION, "written_by": wherenext.__version__, "crc32": _checksum(arrays)}
    with replacing(path, OWNER_ONLY) as draft:
        try:
            save_file(arrays, draft, {"wherenext": json.dumps(stamp)})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        draft.chmod(OWNER_ONLY)


def read_model(path: PathLike) -> Parts:
    path = Path(path).expanduser()
    try:
        path.open("rb").close()
    except OSError as error:
        raise ModelFileError(f"Cannot open {path}: {error.strerror}.") from None
    try:
        with safe_open(path, "numpy") as file:
            stamp = json.loads((file.metadata() or {})["wherenext"])
            if stamp["format"] > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has format {stamp['format']}, from a newer wherenext; this version reads format "
                    f"{FORMAT_VERSION}. Upgrade wherenext."
                )
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118  It is no dictionary.
        _require(stamp["format"] == FORMAT_VERSION and stamp["crc32"] == _checksum(arrays), "its checksum is wrong")
        return _assemble(path, arrays)
    except ModelFileError:
        raise
    except (SafetensorError, OSError, LookupError, ValueError, TypeError, AttributeError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(
            f"{path} is damaged, or is not a wherenext model: {reason}. Fit or copy it again."
        ) from None


def _assemble(path: Path, arrays: dict[str, Array]) -> Parts:
    """Kernels do not check bounds, so every index is checked here."""
    told = json.loads(arrays["description"].tobytes())
    if told["model"] not in MODELS:
        raise ModelFileError(f'{path} holds the model "{told["model"]}", from a newer wherenext. Upgrade wherenext.')
    users, places = told["users"], told["places"]
    _require(len(places) == len(told["names"]) == len(told["zones"]) > 0, "its place lists differ in length")
    _require(_are_text(places, told["categories"], optional=False), "an id is not text")
    _require(_are_text(users, told["names"], told["zones"], optional=True), "a name is not text")
    _require(isinstance(told["hides_private"], bool), "it does not say whether it hides private places")
    clock = Clock(**told["clock"])
    _require(_are_text(list(astuple(clock)), optional=True), "its clock is not text")
    _require(clock.date_order in (None, *DATE_ORDERS), "its date order is unknown")
    for zone in filter(None, {*told["zones"], clock.naive_zone, clock.local_zone}):
        _require(_is_zone(zone), f"its time zone {zone!r:.80} is unknown here (upgrading tzdata may help)")

    catalog, facts = Catalog(told["hides_private"]), blank_facts(len(places))
    for column in _FACT_COLUMNS:
        facts[column] = arrays[f"places.{column}"].reshape(len(places))
    for category in told["categories"]:
        catalog.category_code(category)
    _require(catalog.category_names == told["categories"], "a category is listed twice")
    _require(_lie_within(facts["category"], NONE, len(catalog.categories)), "a category is out of range")
    located = facts[~(np.isnan(facts["lat"]) & np.isnan(facts["lon"]))]
    _require(np.all((abs(located["lat"]) <= 90) & (abs(located["lon"]) <= 180)), "a coordinate is out of range")
    _require(_lie_within(facts["shared_from"], 0, NEVER + 1), "a visitor count is out of range")
    catalog.append(places, told["names"], told["zones"], facts)
    _require(len(catalog.index) == len(places), "a place is listed twice")

    columns, friends = [arrays[f"events.{column}"] for column in _EVENT_COLUMNS], arrays["friends"]
    _require(len({column.shape for column in columns}) == 1, "its check-in columns differ in length")
    _require(all(array.dtype.kind == "i" for array in [*columns, friends]), "an index or a time is not whole")
    events, is_named = make_events(*columns), np.array([user is not None for user in users], bool)
    _require(_lie_within(events["user"], 0, len(users)), "a check-in's user is out of range")
    _require(is_named[events["user"]].all(), "a check-in belongs to nobody")
    _require(len(set(users) - {None}) == is_named.sum(), "a user is listed twice")
    _require(_lie_within(events["place"], 0, len(places)), "a check-in's place is out of range")
    _require(_lie_within(events["time"], -(10**11), 3 * 10**11), "a check-in's time is out of range")
    _require(_lie_within(events["utc_offset"], -7 * DAY, 7 * DAY), "a check-in's local time is out of range")
    _require(friends.shape[1:] == (2,) and _lie_within(friends, 0, len(users)), "a friend is out of range")

    family = MODELS[told["model"]].family
    weights = {key.removeprefix("weights."): array for key, array in arrays.items() if key.startswith("weights.")}
    model = family(family.Settings.parse(told["settings"]), weights)
    _require(model.is_sound(len(users), len(places)), "its weights do not fit its settings, users and places")
    knowledge = Knowledge(clock, catalog, users, events, friends)
    return told["model"], model, knowledge, TrainingReport(**told["report"])


def _checksum(arrays: dict[str, Array]) -> int:
    checksum = 0
    for key, array in sorted(arrays.items()):
        checksum = zlib.crc32(
            array.ravel().data, zlib.crc32(f"{key}{array.dtype.name}{array.shape}".encode(), checksum)
        )
    return checksum


def _lie_within(values: Array, low: int, high: int) -> bool:
    return values.size == 0 or (low <= values.min() and values.max() < high)


def _is_zone(name: str) -> bool:
    try:
        zone_named(name)
    except InputError:
        return False
    return True


def _are_text(*lists: list[Any], optional: bool) -> bool:
    kinds = {str, type(None)} if optional else {str}
    return all(isinstance(values, list) and set(map(type, values)) <= kinds for values in lists)


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)

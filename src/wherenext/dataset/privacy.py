"""Which places strangers may see. Every list, search and report asks here.

The lists of words are model-labelled.
"""

import re
from typing import Any

import numpy as np

from wherenext.dataset.events import NO_TIME, NONE, has_visited
from wherenext.dataset.place_states import latest_visit
from wherenext.dataset.view import DatasetView
from wherenext.jit import Array, inline_kernel, inner_kernel, kernel

DEFAULT_DELAY_HOURS = 24
UNKNOWN, VENUE, HOME = range(3)  # what a category says of a place. Of several, the highest counts.

# The values of a site's `min_visitors`.
ALWAYS, ONCE_VISITED, NEVER = 0, 1, 2**31 - 1
VISITORS_OF_A_VENUE, VISITORS_OF_ANY_PLACE, VISITORS_DESPITE_A_HOMES_NAME = 2, 5, 20

_DWELLINGS = (
    r"homes?|apartments?|apts?|flats?|condos?|condominiums?|residences?|residential|dwellings?|dorms?|dormitory|"
    r"housing|household|townhouse|wohnung|wohnhaus|zuhause|zu hause|domicile|appartement|résidence|residencia|"
    r"residência|domicilio|hogar|vivienda|apartamento|appartamento|abitazione|woning|thuis|дом|квартира|自宅|住宅|家|집"
)
# Words that make a business of a dwelling: a funeral home, a home store.
_TRADES = r"stores?|shops?|goods|depot|improvement|furniture|furnishings?|decor|garden|funeral|services?|restaurant|inn"
_HOME_CATEGORY = re.compile(
    rf"\b({_DWELLINGS}|private (house|address|property)|assisted living)\b|^(house|casa|maison)$"
)
_HOME_NAME = re.compile(
    rf"\b({_DWELLINGS}|crib|penthouse)\b|^(my|our|mi|chez|casa)\b|\bs (house|place|pad)\b|^(the )?house$|\bman pad\b"
)
_TRADE = re.compile(rf"\b({_TRADES})\b")
_VAGUE = re.compile(
    r"(type |category )?(\d*|others?|unknown|none|null|nan|n a|na|misc\w*|general|default|undefined|unspecified|"
    r"uncategori[sz]ed|unclassified|place|location|poi|point of interest|establishment|premise|building|"
    r"(street |searched )?address|stay|stop|visit|private|personal|custom|aliased location|destination|drop ?off|"
    r"delivery|pick ?up|customer|work|inferred work)"
)


def _words(text: str) -> str:
    """In lower case with single spaces, so that TYPE_HOME and "Home (private)" both hold the word home."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold()))


def category_kind(category: str) -> int:
    words = _words(category)
    if _HOME_CATEGORY.search(words) and not _TRADE.search(words):
        return HOME
    return UNKNOWN if _VAGUE.fullmatch(words) else VENUE


def is_named_like_a_home(name: str | None) -> bool:
    return bool(name and _HOME_NAME.search(words := _words(name)) and not _TRADE.search(words))


def min_visitors(public: Array, kinds: Array, is_listed: Array, has_homes_name: Array) -> Array:
    """`public` is the operator's mark: 1, 0 or NONE. `is_listed` says that the operator gave the category."""
    rules = [
        (public == 1, ALWAYS),
        ((public == 0) | (kinds == HOME), NEVER),
        (has_homes_name, VISITORS_DESPITE_A_HOMES_NAME),
        ((kinds == VENUE) & is_listed, ALWAYS),
    ]
    return np.select([applies for applies, _ in rules], [needed for _, needed in rules], VISITORS_OF_ANY_PLACE)


@inline_kernel
def may_be_public(site: Any, visitors: Any) -> Any:
    """For one site or an array: False if a place with at most so many visitors is surely private."""
    is_venue = site["venue_from"] != -NO_TIME
    return (visitors >= site["min_visitors"]) | (is_venue & (visitors >= VISITORS_OF_A_VENUE))


@inner_kernel
def is_public(view: DatasetView, query: Any, place: int) -> bool:
    """As of the check-ins that count for everyone, so that a place's appearing gives no recent visit away."""
    site = view.sites[place]
    needed = site["min_visitors"]
    is_open_question = needed > ALWAYS and may_be_public(site, view.log.by_place.size[place])
    latest = latest_visit(view.log, place, query) if is_open_question else NONE
    if latest == NONE:
        return needed == ALWAYS
    state = view.log.place_states[latest]
    if site["venue_from"] <= query["crowd_until"]:
        return state["visitors"] >= VISITORS_OF_A_VENUE
    return needed == ONCE_VISITED or (state["visitors"] >= needed and not state["is_dominated"])


@kernel
def _mark_visible(view: DatasetView, queries: Array, places: Array, flags: Array) -> None:
    for index in range(len(places)):
        flags[index] = is_public(view, queries[0], places[index]) or has_visited(view.log, queries[0], places[index])


def which_visible(view: DatasetView, queries: Array, places: Any) -> Array:
    """Whether each place is public, or one where the user of the one query in `queries` has been."""
    flags = np.empty(len(places), bool)
    _mark_visible(view, queries, np.asarray(places, np.int64), flags)
    return flags

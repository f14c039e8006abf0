"""Train the ranker on past check-ins, each asked for again as of its own moment."""

import math
from functools import partial

import numpy as np

from wherenext.dataset.events import NONE
from wherenext.dataset.queries import Examples, asking_for, complete
from wherenext.dataset.view import DatasetView
from wherenext.jit import Array
from wherenext.models.base import Task
from wherenext.models.filters import Allowed
from wherenext.models.ranker import columns as c
from wherenext.models.ranker import timing
from wherenext.models.ranker.candidates import CandidateOptions, find_candidates
from wherenext.models.ranker.features.build import WIDTHS, build_features
from wherenext.models.ranker.features.topics import TopicTables, count_topics
from wherenext.models.ranker.network import Network, logarithms
from wherenext.models.ranker.optimiser import Schedule, TrainingRows, train_network
from wherenext.models.ranker.rows import FAMILIAR, OTHER, Candidates
from wherenext.models.ranker.settings import RankerSettings
from wherenext.models.ranker.trails import read_trails
from wherenext.models.ranker.travel import add_travel_prior
from wherenext.parallel import map_blocks
from wherenext.resources import free_memory, require_memory
from wherenext.week import DAY

FEWEST_TO_LEARN = 150  # queries
TIMING = 2  # the position of its network, after those of the two choices
_TIMING_SHARE = 0.09
_FOLDS = 4
_EARLIEST_SHARE = 0.3
_BLOCK, _BLOCK_BYTES, _BLOCKS_A_ROUND = 256, 20_000_000, 48
_OTHER_SHARE = 0.25  # The most queries that also teach the second choice, which has far more rows to a query.
_ROWS_DRAWN = 12, 24  # about so many of a query's candidates, by choice
_LEAST_CHANCE = 0.02, 0.01
# By choice. Their epochs and decay multiply those of the settings.
_SCHEDULES = Schedule((64, 32), 1, 1, 0.02), Schedule((32, 16), 2.5, 0.3, 0.05)
_BYTES_A_QUERY = 2 * ((_ROWS_DRAWN[0] + 3) * WIDTHS[0] + _OTHER_SHARE * (_ROWS_DRAWN[1] + 4) * WIDTHS[1])
_FEWEST_QUERIES = 5000  # Below this many, a lack of memory is an error and not a smaller sample.
_STALE_SHARE, _STALE_DAYS = 0.2, (10, 110)
_WARM_SHARE = 0.15  # of the queries that a start from earlier weights needs


def first_guess(choice: int) -> Network:
    return Network.of_powers(np.arange(WIDTHS[choice]) == c.PRIOR)


def fit_networks(
    settings: RankerSettings, task: Task, start: list[Network] | None
) -> tuple[list[Network], TopicTables, str | None]:
    """The networks, the tables that they read, and a note if memory cut the sample short."""
    wanted = min(int(settings.queries * settings.effort * (_WARM_SHARE if start else 1)), 2 * task.cut)
    needed = min(wanted, _FEWEST_QUERIES) * _BYTES_A_QUERY + 2 * _BLOCK_BYTES
    require_memory(int(2 * needed), "Training the ranker", 'Allow more, or fit the model "frequent".')
    count = min(wanted, max(_FEWEST_QUERIES, int(free_memory() / 2 / _BYTES_A_QUERY)))
    tables, *by_fold = count_topics(task.view, np.arange(task.cut), _FOLDS)
    guesses = start or [first_guess(FAMILIAR), first_guess(OTHER), timing.FIRST_GUESS]
    if count == 0:
        return guesses, tables, None
    rows = training_rows(settings, task, count, by_fold)

    def train(one: slice) -> Network:
        choice, network = one.start, guesses[one.start]
        if choice == TIMING:
            return timing.fit_timing(
                task.view, task.cut, max(int(count * _TIMING_SHARE), min(count, 3000)), network, task.seed
            )
        if len(rows[choice].sizes) < FEWEST_TO_LEARN:
            return network
        (wide, narrow), epochs, decay, rate = _SCHEDULES[choice]
        wide, narrow = (8 * math.ceil(width * settings.effort**0.25 / 8) for width in (wide, narrow))
        epochs *= settings.epochs * max(settings.effort**0.25, 1)
        schedule = Schedule((wide, narrow), epochs, decay * settings.decay, rate)
        if network.is_trained:
            schedule = schedule.from_earlier_weights()

        def tick(share: float) -> None:
            if choice == FAMILIAR:
                task.progress("Training", int(100 * share), 100)

        is_used = np.array([feature.group not in settings.left_out for feature in c.FEATURES[: WIDTHS[choice]]])
        is_used[c.CROWD_AREA] &= choice == OTHER  # Most training queries skip its search.
        return train_network(rows[choice], network, is_used, schedule, task.seed, tick)

    note = f"To fit in memory, it learned from {count:,} check-ins and not {wanted:,}." if count < wanted else None
    return map_blocks(train, len(guesses), 1), tables, note


def training_rows(settings: RankerSettings, task: Task, count: int, by_fold: list[TopicTables]) -> list[TrainingRows]:
    """By choice. Only a first visit can teach the second choice, so the other queries skip its search."""
    view, random = task.view, np.random.default_rng(task.seed)
    # Each check-in can be asked for twice. Its number doubled hides the time, and one more gives it.
    # The earliest have so little history that they are unlike any later query, so they are the first to be left out.
    first = min(2 * task.cut - count, int(2 * task.cut * _EARLIEST_SHARE))
    drawn = first + random.choice(2 * task.cut - first, count, replace=False)
    firsts = random.permutation(np.flatnonzero(view.log.place_states["is_first_visit"][: task.cut].repeat(2)))
    # Those that were drawn already come first, since one replay then serves both choices.
    firsts = firsts[np.argsort(~np.isin(firsts, drawn), kind="stable")]
    firsts = firsts[: max(int(count * _OTHER_SHARE), min(count, 10_000))]
    asked = np.union1d(drawn, firsts)
    teaches = np.isin(asked, drawn), np.isin(asked, firsts)
    examples = _ask_again(view, asked // 2, asked % 2 == 1, random)
    kinds = examples.queries["user"] % _FOLDS * 2 + teaches[OTHER]
    blocks = [
        block
        for kind in np.unique(kinds)
        for numbers in [np.flatnonzero(kinds == kind)]
        for block in np.array_split(numbers, len(numbers) // _BLOCK + 1)
    ]

    def replay(first: int, one: slice) -> list[TrainingRows]:
        block, random = blocks[first + one.start], np.random.default_rng([task.seed, first + one.start])
        (queries, targets), (fold, wants_others) = examples.take(block), divmod(int(kinds[block[0]]), 2)
        options = CandidateOptions(settings.others * wants_others, 0, settings.is_social)
        trails = read_trails(view, queries)
        familiar, others, surroundings = find_candidates(view, queries, trails, Allowed(), options)
        drawn = [
            _draw(candidates, targets, teaches[choice][block], choice, random)
            for choice, candidates in enumerate((familiar, others))
        ]
        values = build_features(view, queries, trails, surroundings, by_fold[fold], drawn[0][0], drawn[1][0])
        for part, (_, offsets, *_) in zip(values, drawn, strict=True):
            add_travel_prior(part, offsets)
        return [
            TrainingRows.of(logarithms(part, c.FLOORS), *rest) for part, (_, *rest) in zip(values, drawn, strict=True)
        ]

    rows = [TrainingRows.empty(width) for width in WIDTHS]
    for first in range(0, len(blocks), _BLOCKS_A_ROUND):
        task.progress("Replaying history", first, len(blocks))
        parts = map_blocks(partial(replay, first), min(_BLOCKS_A_ROUND, len(blocks) - first), 1, _BLOCK_BYTES)
        for choice in FAMILIAR, OTHER:
            rows[choice].extend([part[choice] for part in parts])
    return rows


def _ask_again(view: DatasetView, events: Array, timed: Array, random: np.random.Generator) -> Examples:
    """Some see nothing of the weeks before their outing, as a model that is not fed live."""
    log, times = view.log, np.ascontiguousarray(view.log.events["time"])
    queries = asking_for(log, events, timed=timed)
    stale = np.flatnonzero(random.random(len(events)) < _STALE_SHARE)
    outing_starts = events[stale]
    for step in range(20):
        before = log.events["previous"][outing_starts]
        goes_on = (before != NONE) & ((times[outing_starts] - times[before] <= DAY) | (step == 0))
        outing_starts = np.where(goes_on, before, outing_starts)
    cut_off = times[outing_starts] - (random.uniform(*_STALE_DAYS, len(stale)) * DAY).astype(np.int64)
    has_past = cut_off > times[0] + _STALE_DAYS[0] * DAY
    stale, outing_starts, cut_off = stale[has_past], outing_starts[has_past], cut_off[has_past]
    queries["hidden_from"][stale], queries["hidden_to"][stale] = np.searchsorted(times, cut_off, "right"), outing_starts
    queries["crowd_until"][stale] = cut_off
    return Examples(complete(view, queries), log.events["place"][events])


def _draw(
    candidates: Candidates, targets: Array, is_wanted: Array, choice: int, random: np.random.Generator
) -> tuple[Candidates, Array, Array, Array]:
    """A sample of rows; their offsets; and for each query that has any, their count and its target's position.

    Each row is kept with a known chance, which the offset undoes. The target is offset as if it had been drawn.
    """
    firsts, sizes, end = candidates.starts[:-1], np.diff(candidates.starts), candidates.starts[-1]
    is_target = candidates.places[:end] == targets.repeat(sizes)
    is_target[firsts] = ~np.logical_or.reduceat(is_target, firsts)
    weights = candidates.shares[:end, c.PRIOR] ** np.float32(0.6)
    weights[firsts] = 1e-9
    scale = (_ROWS_DRAWN[choice] / np.add.reduceat(weights, firsts)).repeat(sizes)
    chances = np.clip(weights * scale, _LEAST_CHANCE[choice], 1)
    chances[firsts] = 1
    is_kept = (is_target | (random.random(end, np.float32) < chances)) & (is_wanted & (sizes > 1)).repeat(sizes)
    kept = np.flatnonzero(is_kept)
    starts = np.searchsorted(kept, candidates.starts)
    drawn = Candidates(candidates.places[kept], candidates.slots[kept], candidates.shares[kept], starts, starts[1:])
    has_rows = np.diff(starts) > 0
    return (
        drawn,
        -np.log(chances[kept]),
        np.diff(starts)[has_rows],
        np.flatnonzero(is_target[kept]) - starts[:-1][has_rows],
    )

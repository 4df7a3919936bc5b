"""Playing each deal from every seat, to the end of every match, and keeping what is finished."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import permutations
from typing import Protocol, Self, TypeVar

import numpy as np

from zwijn_agents._players.runner import Runner
from zwijn_agents._storage.files import PathLike
from zwijn_agents._storage.records import Record, RecordFile
from zwijn_agents.features._facts import DRAWS, KIND
from zwijn_env import BatchEnv, GameConfig, Step
from zwijn_env._internal import MAX_DUNG, Array
from zwijn_env.actions import NUM_ACTIONS, Kind

Part = TypeVar("Part")
Result = TypeVar("Result")

# Bounds the memory. It is fixed, because agents draw their random numbers batch by batch.
_DEALS_AT_ONCE = 1024
# Matches that run side by side all end at about the same time, so a stop loses them all. Small
# batches are slower, though. So they start small, and grow with the matches that are safe.
_FEW_MATCHES, _MOST_UNFINISHED, _FINISHED_PER_UNFINISHED = 8, 64, 10


class Callback(Protocol):
    """Sees every step of an arena."""

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        """`seating` is [games, seats]: the index of the runner in each seat."""

    def after(self, step: Step) -> None: ...


def every_order(names: Sequence[str], deals: int, seed: int) -> Array:
    """[deals, agents]: each agent's place round the table, with all orders equally often.

    The orders take turns, in a shuffled sequence, so that a last, partial turn favours nobody. They
    are orders of the sorted names, so that it does not matter how the agents were listed.
    """
    orders = np.array([(0, *others) for others in permutations(range(1, len(names)))], np.int8)
    turns = np.tile(np.arange(len(orders)), (-(-deals // len(orders)), 1))
    chosen = np.random.default_rng(seed).permuted(turns, axis=1).ravel()[:deals]
    places: Array = orders[chosen][:, ranks_by_name(names)]
    return places


def ranks_by_name(names: Sequence[str]) -> list[int]:
    """Where each name comes when they are sorted."""
    ranked = sorted(range(len(names)), key=names.__getitem__)
    return [ranked.index(index) for index in range(len(names))]


def play_deals(
    runners: Sequence[Runner],
    lineup: Array,
    places: Array,
    config: GameConfig,
    seeds: Array,
    on_progress: Callable[[float], object],
    callbacks: Sequence[Callback],
    few_at_once: bool,
) -> Iterator[Array]:
    """The final scores of each batch of deals, as [deals, rotations, players].

    `lineup` holds each player's index in `runners`, and `places` is [deals, players]. In rotation
    r, the player at place p has seat p + r. `on_progress` gets the matches played since its last
    call, a fraction for each round.
    """
    players = config.num_players
    for deals in _batches(len(seeds), players, few_at_once):
        seats = (places[deals, None, :] + np.arange(players)[:, None]) % players
        seating = lineup[seats.argsort(axis=2)].reshape(-1, players)
        by_match = np.repeat(seeds[deals], players)
        scores = play_seated(runners, seating, config, by_match, on_progress, callbacks)
        yield np.take_along_axis(scores.reshape(seats.shape), seats, axis=2)


def _batches(deals: int, players: int, few_at_once: bool) -> Iterator[slice]:
    first = 0
    while first < deals:
        matches = first * players // _FINISHED_PER_UNFINISHED
        few = min(max(matches, _FEW_MATCHES), _MOST_UNFINISHED) // players
        size = few if few_at_once else _DEALS_AT_ONCE
        yield slice(first, first + size)
        first += size


def play_seated(
    runners: Sequence[Runner],
    seating: Array,
    config: GameConfig,
    seeds: Array,
    on_progress: Callable[[float], object],
    callbacks: Sequence[Callback],
) -> Array:
    """The final scores by seat. `seating` is [matches, seats]: the index of each seat's runner."""
    batch = BatchEnv(len(seating), copy=False, autoreset=False, config=config)
    step, playing = batch.reset(seeds=seeds), np.arange(batch.num_games)
    for runner in runners:
        runner.forget(playing)
    while len(playing):
        actions = np.full(batch.num_games, NUM_ACTIONS)  # finished games ignore theirs
        to_move = seating[playing, step.player[playing]]
        for index, runner in enumerate(runners):
            if len(games := playing[to_move == index]):
                actions[games] = runner.choose(batch, step, games)
        for callback in callbacks:
            callback.before(batch, step, seating, actions)
        step = batch.step(actions)
        for callback in callbacks:
            callback.after(step)
        # By rounds, since the matches run side by side and all end at about the same time.
        on_progress(step.round_done[playing].sum() / batch.config.rounds)
        playing = playing[~step.done[playing]]
    for runner in runners:
        runner.forget(np.arange(batch.num_games), step.scores)
    return step.scores


def play_all(parts: Iterable[Part], summarise: Callable[[list[Part], bool], Result]) -> Result:
    """The summary of work that is done part by part. `summarise` is told whether it is partial.

    Whatever stops the work gets the attribute `partial_result`: the summary of the finished parts,
    or None if there are none.
    """
    finished: list[Part] = []
    try:
        for part in parts:
            finished.append(part)
    except BaseException as stop:
        vars(stop)["partial_result"] = summarise(finished, True) if finished else None
        raise
    return summarise(finished, False)


_log = logging.getLogger(__name__)


class StyleCounter:
    """A callback of one table. `counts` has a row for each runner, and a column for each `Kind`."""

    # The columns after those.
    DRAWS_BY_CHOICE, BONUSES, ROUNDS = range(len(Kind), len(Kind) + 3)

    def __init__(self, runners: int) -> None:
        self.counts = np.zeros((runners, self.ROUNDS + 1), np.int64)

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        games = np.flatnonzero(~step.done)
        movers, kinds = seating[games, step.player[games]], KIND[actions[games]]
        np.add.at(self.counts, (movers, kinds), 1)
        drew = kinds == DRAWS
        had_a_choice = step.action_mask[games[drew]].sum(axis=1) > 1
        np.add.at(self.counts[:, self.DRAWS_BY_CHOICE], movers[drew], had_a_choice)
        self._batch, self._seating = batch, seating

    def after(self, step: Step) -> None:
        if step.round_done.any():
            seats = self._seating[step.round_done]
            heaps = self._batch.round_results().dung_heaps[step.round_done]
            np.add.at(self.counts[:, self.ROUNDS], seats, 1)
            np.add.at(self.counts[:, self.BONUSES], seats, heaps == MAX_DUNG)


class Recorder:
    """A callback that adds each batch's matches to a file, in the order of their deals.

    However its `with` block ends, every match that was finished is in the file, once.
    """

    def __init__(self, path: PathLike, names: Sequence[str], config: GameConfig) -> None:
        self._file, self._names, self._config = RecordFile(path), names, config
        self._moves: list[Array] = []
        self._played = self._added = 0
        self._with_names: set[int] = set()  # the hashes of the matches
        self._without_names: set[int] = set()

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        if not self._moves:
            self._seeds, self._seating, self._step = batch.seeds, seating, step
        self._moves.append(actions.astype(np.int16))

    def after(self, step: Step) -> None:
        self._step = step
        if step.done.all():
            self._write_finished()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._moves:
            self._write_finished()
        if error is None:
            self._report_duplicates()

    def _write_finished(self) -> None:
        records = [
            Record(
                self._config,
                tuple(self._names[index] for index in self._seating[game]),
                int(self._seeds[game]),
                tuple(moves[moves < NUM_ACTIONS].tolist()),  # a finished game is given no action
                tuple(self._step.scores[game].tolist()),
            )
            for game, moves in enumerate(np.transpose(self._moves))
            if self._step.done[game]
        ]
        self._added += self._file.append_missing(records)
        self._moves = []
        self._played += len(records)
        self._with_names.update(map(hash, records))
        self._without_names.update(hash((record.seed, record.actions)) for record in records)

    def _report_duplicates(self) -> None:
        path, kept = self._file.path, len(self._with_names)
        if self._added < kept:
            _log.info(f"{path} already held {kept - self._added:,} of these matches.")
        if kept < self._played:
            warnings.warn(
                f"{path} got {kept:,} of the {self._played:,} matches: the others were "
                "duplicates, as equal agents play a deal alike from every seat",
                stacklevel=4,
            )
        if len(self._without_names) < 0.75 * kept:  # a few coincide in any short game
            warnings.warn(
                f"{kept - len(self._without_names):,} matches in {path} are duplicates but for the "
                "names; to get none, keep one match of each seed, or play runs with --sample",
                stacklevel=4,
            )

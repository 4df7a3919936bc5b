"""How each agent plays."""

from dataclasses import dataclass

import numpy as np

from zwijn_agents._compiled.facts import DRAWS, GRUNTS, KIND, TARGET
from zwijn_agents._compiled.legal import Array
from zwijn_env import BatchEnv, Step, layout
from zwijn_env._cards import DUNG, MAX_DUNG, NUM_CARDS
from zwijn_env._config import MAX_PLAYERS
from zwijn_env.actions import Kind


@dataclass(frozen=True)
class Style:
    """One agent's habits."""

    name: str
    kinds: dict[str, float]
    """The share of its turns that were of each kind."""
    draws_by_choice: float
    """The share of its turns in which it drew although it could lay a card."""
    dung_bonuses: float
    """The share of its rounds that it ended with all three dung heaps."""
    seconds_per_move: float
    """In batches, so it is a cost and not a latency."""


class StyleCounter:
    """A watcher of one table. Each count has one row for each runner."""

    def __init__(self, runners: int) -> None:
        self.kinds = np.zeros((runners, len(Kind)), np.int64)
        self.draws_by_choice = np.zeros(runners, np.int64)
        self.bonuses = np.zeros(runners, np.int64)
        self.rounds = np.zeros(runners, np.int64)

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        games = np.flatnonzero(~step.done)
        movers, kinds = seating[games, step.player[games]], KIND[actions[games]]
        np.add.at(self.kinds, (movers, kinds), 1)
        drew = kinds == DRAWS
        np.add.at(self.draws_by_choice, movers[drew], step.action_mask[games[drew]].sum(axis=1) > 1)
        self._seating, self._heaps = seating, _heaps_after(batch, step, games, actions)

    def after(self, step: Step) -> None:
        seats = self._seating[step.round_done]
        np.add.at(self.rounds, seats, 1)
        np.add.at(self.bonuses, seats, self._heaps[step.round_done] == MAX_DUNG)


def _heaps_after(batch: BatchEnv, step: Step, games: Array, actions: Array) -> Array:
    """[games, seats]: the dung heaps that each seat will hold if these actions end the round.

    It is worked out beforehand, because the same step deals the next round.
    """
    seats, states = batch.config.num_players, batch.state()
    hands = states[:, layout.SLICES["hands"]].reshape(-1, MAX_PLAYERS, NUM_CARDS)
    heaps = hands[:, :seats, DUNG].astype(np.int64)  # from the mover on
    targets = TARGET[actions[games]]
    heaps[games, 0] -= targets > 0
    heaps[games, targets] += targets > 0
    last_turn = layout.read(states, "turn")[games, 0] == batch.config.max_turns - 1
    for game in games[last_turn & (KIND[actions[games]] == DRAWS)]:
        position = batch.get_position(game)  # a reshuffle brings no dung
        heaps[game, 0] += position["draw"][: max(position["boar_cards"], 1)].count("dung")
    return np.take_along_axis(heaps, (np.arange(seats) - step.player[:, None]) % seats, axis=1)


def summarise(name: str, rows: list[tuple[StyleCounter, int]], seconds_per_move: float) -> Style:
    """An agent's style, from its row in the counter of each table at which it played."""

    def total(count: str) -> Array:
        summed: Array = np.sum([getattr(counter, count)[row] for counter, row in rows], axis=0)
        return summed

    kinds = total("kinds")
    turns = max(int(kinds[:GRUNTS].sum()), 1)
    return Style(
        name=name,
        kinds={str(kind): int(n) / turns for kind, n in zip(Kind, kinds[:GRUNTS], strict=False)},
        draws_by_choice=int(total("draws_by_choice")) / turns,
        dung_bonuses=int(total("bonuses")) / int(total("rounds")),
        seconds_per_move=seconds_per_move,
    )

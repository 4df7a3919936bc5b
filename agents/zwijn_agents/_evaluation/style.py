"""How each agent plays."""

from dataclasses import dataclass

import numpy as np

from zwijn_agents.features._facts import DRAWS, GRUNTS, KIND
from zwijn_env import BatchEnv, Step
from zwijn_env._internal import MAX_DUNG, Array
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
    """The share of its rounds that it ended with all three dung heaps, whatever those score."""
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
        self._batch, self._seating = batch, seating

    def after(self, step: Step) -> None:
        seats = self._seating[step.round_done]
        heaps = self._batch.round_results().dung_heaps[step.round_done]
        np.add.at(self.rounds, seats, 1)
        np.add.at(self.bonuses, seats, heaps == MAX_DUNG)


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

"""One match, move by move, and the words for what happens in it.

It prints nothing: the terminal and the browser are built on it. The words come from one seat's
views, so they hold no hidden card.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._common.text import seat_names
from zwijn_agents._play.hint import Hint, judge_moves
from zwijn_agents._players.loading import load_player
from zwijn_agents._players.runner import Runner
from zwijn_agents._storage.records import Record
from zwijn_env import BatchEnv, Card, GameConfig, Step, View
from zwijn_env._internal import MOST_GRUNTS, format_move

PERSON = 0  # in a view, which counts the seats from its own

_Each = TypeVar("_Each")
_ONLY_GAME = np.arange(1)
_MOVES_HINTED = 6  # that are judged for a person, who waits for it


class Match:
    """`agents` has a name for each seat. It is None where a person plays."""

    view: View
    """What the person knows, or else the first seat. The `names` start with that `seat` too."""

    def __init__(
        self, agents: Sequence[str | None], config: GameConfig, seed: int, sample: bool
    ) -> None:
        self.config, self._seed = config, seed
        loaded = {
            spec: Runner(
                load_player(spec, derive_seed(seed, Purpose.AGENTS, index), config, sample)
            )
            for index, spec in enumerate(dict.fromkeys(a for a in agents if a is not None))
        }
        self._runners = {seat: loaded[spec] for seat, spec in enumerate(agents) if spec is not None}
        self.has_person = None in agents
        self.seat = agents.index(None) if self.has_person else 0
        self.players = tuple(spec or "you" for spec in agents)
        self.names = self.from_seat(seat_names(self.players))
        self.actions: list[int] = []
        self._batch = BatchEnv(1, seed, autoreset=False, config=config)
        self._arrive(self._batch.reset())

    def from_seat(self, by_number: Sequence[_Each]) -> list[_Each]:
        return [*by_number[self.seat :], *by_number[: self.seat]]

    def position(self) -> dict[str, Any]:
        """With every hand."""
        return self._batch.get_position(0)

    def ask_agent(self) -> int:
        """The action of the agent that is to move."""
        runner = self._runners[int(self._step.player[0])]
        return int(runner.choose(self._batch, self._step, _ONLY_GAME)[0])

    def play(self, action: int) -> None:
        """The action must be legal."""
        self.actions.append(action)
        self._arrive(step := self._batch.step([action]))
        for runner in self._runners.values():
            runner.forget(np.flatnonzero(step.done), step.scores)

    def hint(self) -> Hint:
        """The best few moves of the seat to move."""
        return judge_moves(self._batch, self._step, most=_MOVES_HINTED)

    def record(self) -> Record:
        made, step = self._settled
        scores, over = tuple(step.scores[0].tolist()), bool(step.done[0])
        actions = tuple(self.actions[:made])
        return Record(self.config, self.players, self._seed, actions, scores, over)

    def _arrive(self, step: Step) -> None:
        self._step = step
        self._settled = len(self.actions), step  # as one, since Ctrl-C can fall between the two
        mask = step.action_mask[0] * (step.player[0] == self.seat)
        self.view = View.of(self._batch.observe(self.seat)[0], mask)


def new_cards(before: View, after: View) -> list[Card]:
    return list((Counter(after.hand) - Counter(before.hand)).elements())


def ends_round(before: View, after: View) -> bool:
    return after.to_move is None or after.round != before.round


def format_deal(view: View, names: Sequence[str]) -> str:
    return f"Round {view.round + 1} begins with {names[view.to_move or 0]}. The top is {view.top}."


def format_turn(before: View, after: View, names: Sequence[str]) -> str | None:
    """What the mover did, or None while its grunt is still due. `names` start with the observer."""
    if after.grunt_due:
        return None
    assert before.to_move is not None
    latest = after.latest_moves[before.to_move]
    assert latest is not None
    size = after.hand_sizes[before.to_move]
    if latest.grunts is None and 0 < size <= MOST_GRUNTS and not ends_round(before, after):
        latest = replace(latest, grunts=size)  # nobody was asked, so the rule grunts
    return f"{names[before.to_move]} {format_move(latest, before.to_move, names)}"


def name_winners(view: View, names: Sequence[str]) -> list[str]:
    scores = view.scores
    return [name for name, score in zip(names, scores, strict=True) if score == min(scores)]


def format_scores(before: View, after: View, names: Sequence[str]) -> list[str]:
    """The end of a round, and of the match if that was its last."""
    width = max(map(len, names))
    lines = [f"Round {before.round + 1} is over. Penalty points:"] + [
        f"  {name:<{width}}  {new - old:>+4}  makes {new:>4}"
        for name, old, new in zip(names, before.scores, after.scores, strict=True)
    ]
    if after.to_move is None:
        best = min(after.scores)
        winners = name_winners(after, names)
        title = "Winner" if len(winners) == 1 else "Winners"
        lines.append(f"The match is over. {title}: {' and '.join(winners)}, with {best} points.")
    return lines

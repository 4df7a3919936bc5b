"""One match, move by move. It prints nothing: the terminal and the browser are built on it."""

from collections.abc import Sequence

import numpy as np

from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._common.text import seat_names
from zwijn_agents._play.hint import Hint, rank_moves
from zwijn_agents._players.loading import load_player
from zwijn_agents._players.runner import Runner
from zwijn_agents._storage.records import Record
from zwijn_env import BatchEnv, GameConfig, View

PERSON = 0  # the seat; the starter is random, so it gives no advantage

_ONLY_GAME = np.arange(1)


class Match:
    """`agents` has a name for each seat. The first is None if a person plays."""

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
        self._adviser = loaded.get("champion")
        self._players = tuple(spec or "you" for spec in agents)
        self.names = seat_names(self._players)
        self.actions: list[int] = []
        self._batch = BatchEnv(1, seed, autoreset=False, config=config)
        self._step = self._batch.reset()
        self.view = self._look()
        """What the first seat knows."""

    def ask_agent(self) -> int:
        """The action of the agent that is to move."""
        runner = self._runners[int(self._step.player[0])]
        return int(runner.choose(self._batch, self._step, _ONLY_GAME)[0])

    def play(self, action: int) -> None:
        """The action must be legal."""
        self.actions.append(action)
        self._step = self._batch.step([action])
        self.view = self._look()

    def hint(self) -> Hint:
        """The champion's ranking for the seat to move."""
        if self._adviser is None:
            self._adviser = Runner(load_player("champion", None, self.config))
        return rank_moves(self._adviser, self._batch, self._step)

    def record(self) -> Record:
        """Played anew from the moves, since Ctrl-C can fall between a move and its step."""
        game = BatchEnv(1, self._seed, autoreset=False, config=self.config)
        step = game.reset()
        for action in self.actions:
            step = game.step([action])
        scores, over = tuple(step.scores[0].tolist()), bool(step.done[0])
        return Record(self.config, self._players, self._seed, tuple(self.actions), scores, over)

    def _look(self) -> View:
        mask = self._step.action_mask[0] * (self._step.player[0] == PERSON)
        return View.of(self._batch.observe(PERSON)[0], mask)

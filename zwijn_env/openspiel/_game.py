"""OpenSpiel's game and state, on a batch of one."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyspiel

from zwijn_env import layout
from zwijn_env._batch import BatchEnv
from zwijn_env._cards import NUM_VALUES
from zwijn_env._checks import InputError, check_integer, shown
from zwijn_env._config import GameConfig
from zwijn_env._core.games import following_seeds, fresh_seed
from zwijn_env._core.rules import FORGOTTEN_GRUNT_CARDS
from zwijn_env._illegal import IllegalActionError
from zwijn_env._text import table_text
from zwijn_env._view import View
from zwijn_env.actions import NUM_ACTIONS, to_words
from zwijn_env.openspiel._explicit import ExplicitState, read_state
from zwijn_env.openspiel._observer import Observer, is_offered
from zwijn_env.openspiel._parameters import (
    MINI,
    UNSEEDED,
    Parameters,
    game_info,
    game_type,
    read_parameters,
    write_parameters,
)
from zwijn_env.openspiel._recall import Recall
from zwijn_env.openspiel._tree import Node

_DEAL = 0  # the one outcome of the one chance node


class ZwijnGame(pyspiel.Game):  # type: ignore[misc]
    """The parameters are the game options, with `deck` as text, "boar:0;10:6", `chance` and `seed`.

    Under sampled chance each deal starts another match. With a seed, they are those that
    PettingZoo's environment plays after `reset(seed=seed)`.
    """

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        parameters = read_parameters(params or {})
        self._set_up(parameters, game_type(parameters), write_parameters(parameters))

    @staticmethod
    def of(config: GameConfig, chance: str = "sampled") -> "ZwijnGame":
        """The game with these options."""
        return ZwijnGame(write_parameters(Parameters(config)) | {"chance": chance})

    def _set_up(self, parameters: Parameters, kind: Any, written: dict[str, Any]) -> None:
        super().__init__(kind, game_info(parameters), written)
        self.config, seed, is_explicit = parameters
        self._root = Node(self.config) if is_explicit else None
        self._next_seed = None if seed == UNSEEDED else np.array([seed], np.uint64)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.get_parameters(),), self.__dict__

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)

    def new_initial_state(self) -> Any:
        return ExplicitState(self) if self._root else ZwijnState(self)

    def make_py_observer(
        self, iig_obs_type: Any = None, params: Mapping[str, Any] | None = None
    ) -> Observer | Recall | None:
        if isinstance(iig_obs_type, Mapping):  # OpenSpiel may pass the parameters alone
            iig_obs_type, params = None, iig_obs_type
        if params:
            raise InputError(f"an observer takes no parameters, not {dict(params)}")
        if iig_obs_type is not None and not is_offered(iig_obs_type):
            if self._root:
                return None  # OpenSpiel's word for it: a playthrough asks for every kind
            raise InputError("the only observation is of the public table with one's own hand")
        recalls = self._root and iig_obs_type is not None and iig_obs_type.perfect_recall
        return Recall(self.config) if recalls else Observer()

    def max_chance_nodes_in_history(self) -> int:
        config, drawn_in_a_turn = self.config, NUM_VALUES + FORGOTTEN_GRUNT_CARDS
        in_a_round = config.num_players * config.hand_size + 1 + config.max_turns * drawn_in_a_turn
        return 1 + config.rounds * in_a_round if self._root else 1

    def _take_seed(self) -> int:
        if self._next_seed is None:
            return fresh_seed()
        seed, self._next_seed = int(self._next_seed[0]), following_seeds(self._next_seed)
        return seed


class MiniGame(ZwijnGame):
    """`MINI_GAME` under explicit chance. It takes no parameters."""

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        self._set_up(MINI, game_type(MINI, is_mini=True), {})


class _Match:
    """What a state holds once the cards are dealt. OpenSpiel clones a state by deep copy."""

    def __init__(self, config: GameConfig, seed: int) -> None:
        self.batch = BatchEnv(1, seed, copy=False, autoreset=False, config=config)
        self.now = self.batch.reset()
        self.rewards = self.returns = np.zeros(config.num_players)  # replaced, never changed

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Match":
        twin = _Match(self.batch.config, 0)
        twin.now = twin.batch.restore(self.batch.save())
        twin.rewards, twin.returns = self.rewards, self.returns
        return twin

    def play(self, action: int) -> None:
        self.now = self.batch.step(np.array([action]))
        self.rewards = self.now.rewards[0].copy()
        self.returns = self.returns + self.rewards


class ZwijnState(pyspiel.State):  # type: ignore[misc]
    """A match. It begins with one chance node, whose only outcome samples all of its chance.

    A clone made after that shares the cards to come; `resample_from_infostate` replaces them.
    """

    def __init__(self, game: ZwijnGame) -> None:
        super().__init__(game)
        # OpenSpiel makes a new state for every clone, so this must not use up a seed.
        self._match: _Match | None = None

    # OpenSpiel's own way to copy and pickle a state refuses a game with sampled chance.
    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return read_state, (self.get_game(), self.serialize())

    def current_player(self) -> int:
        if self._match is None:
            return int(pyspiel.PlayerId.CHANCE)
        return int(pyspiel.PlayerId.TERMINAL if self.is_terminal() else self._match.now.player[0])

    def is_terminal(self) -> bool:
        return self._match is not None and bool(self._match.now.done[0])

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return [(_DEAL, 1.0)] if self._match is None else []

    def rewards(self) -> list[float]:
        return [0.0] * self.num_players() if self._match is None else self._match.rewards.tolist()

    def returns(self) -> list[float]:
        return [0.0] * self.num_players() if self._match is None else self._match.returns.tolist()

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "ZwijnState":
        """A clone with new chance to come, and the cards that `player` cannot see dealt anew."""
        twin: ZwijnState = self.clone()
        if twin._match is not None and not twin.is_terminal():
            twin._match.now = twin._match.batch.redeal(player, [int(sampler() * 2**53)])
        return twin

    def observe(self, player: int) -> dict[str, Any]:
        """PettingZoo's dict for that seat, which any agent takes. All zero before the deal."""
        player = check_integer("player", player, 0, self.num_players() - 1)
        vector, mask = np.zeros(layout.OBSERVATION_SIZE, np.float32), np.zeros(NUM_ACTIONS, np.int8)
        if self._match is not None:
            vector = self._match.batch.observe(player)[0]
            if player == self.current_player():
                mask[:] = self._match.now.action_mask[0]
        return {"observation": vector, "action_mask": mask}

    def get_position(self) -> dict[str, Any]:
        """The match as plain JSON data, with every hand."""
        if self._match is None:
            raise RuntimeError(f"the cards are not dealt yet: apply_action({_DEAL}) deals them")
        return self._match.batch.get_position(0)

    def _legal_actions(self, player: int) -> list[int]:
        assert self._match is not None
        return np.flatnonzero(self._match.now.action_mask[0]).tolist()

    def _apply_action(self, action: int) -> None:
        if self.is_terminal():
            raise IllegalActionError(f"action {action} is illegal: the match is over")
        if self._match is not None:
            self._match.play(action)
        elif action == _DEAL:
            game = self.get_game()
            self._match = _Match(game.config, game._take_seed())
        else:
            raise IllegalActionError(f"the first action is {_DEAL}, the deal, not {shown(action)}")

    def _action_to_string(self, player: int, action: int) -> str:
        return "deal" if player == pyspiel.PlayerId.CHANCE else to_words(action)

    def __str__(self) -> str:
        """The table with every hand open."""
        if self._match is None:
            return "The cards are not dealt yet."
        hands = dict(enumerate(self.get_position()["hands"]))
        names = [f"player_{seat}" for seat in hands]
        return table_text(View.of(self.observe(0)), 0, hands, names, self._match.batch.config)

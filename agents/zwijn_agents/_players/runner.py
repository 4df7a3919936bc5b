"""Running any agent on some games of a batch: its memories, its clock and its mistakes."""

import json
import time
import traceback
from typing import Any

import numpy as np

from zwijn_agents._players.loading import Completed
from zwijn_env import BatchEnv, Step, View
from zwijn_env._internal import Array, as_integers, illegal_action_message, shown
from zwijn_env.actions import NUM_ACTIONS


class AgentError(RuntimeError):
    """An agent raised, or chose an illegal move. `position` is the game in which it did."""

    def __init__(self, message: str, position: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.position = position
        self._without_cards = message  # what may be told to a person who plays against the agent

    def __str__(self) -> str:
        where = f". The position: {json.dumps(self.position)}" if self.position else ""
        return super().__str__() + where


def check_actions(actions: Any, masks: Array, games: Array) -> tuple[Array, Array]:
    """The actions for those games as integers, and which of them are legal."""
    checked = as_integers(actions)
    in_range = (checked >= 0) & (checked < NUM_ACTIONS)
    return checked, in_range & (masks[games, checked * in_range] != 0)


def _tell_error(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames[1:] if "site-packages" not in frame.filename] or frames
    return f"raised {type(error).__name__}: {error} (at {own[-1].filename}:{own[-1].lineno})"


class Runner:
    """Asks one agent for its moves in a batch, and passes on only legal ones."""

    def __init__(self, name: str, agent: Any) -> None:
        self.name = name
        self.agent = agent
        self._seconds, self._timed_moves, self._warm = 0.0, 0, False
        self._remembers = hasattr(agent, "new_memory")
        self._memories: dict[int, dict[int, Any]] = {}  # by game, then by seat

    @property
    def seconds_per_move(self) -> float:
        return self._seconds / max(self._timed_moves, 1)

    def forget(self, games: Array) -> None:
        """Start afresh in these games, whose matches are new."""
        if self._remembers:
            for game in games.tolist():
                self._memories.pop(game, None)

    def choose(self, batch: BatchEnv, step: Step, games: Array) -> Array:
        """The agent's action in each of these games, for the seat to move."""
        started = time.perf_counter()
        method = "act_batch_with_memory" if self._remembers else "act_batch"
        # One that only has `act` is asked game by game, so that the blame falls on the right game.
        if hasattr(self.agent._agent if isinstance(self.agent, Completed) else self.agent, method):
            actions = self._ask_together(batch, step, games)
        else:
            actions = [self._ask_alone(batch, step, game) for game in games.tolist()]
        if self._warm:  # the first call may compile
            self._seconds += time.perf_counter() - started
            self._timed_moves += len(games)
        self._warm = True
        return self._check(batch, step, games, actions)

    def _memory(self, game: int, seat: int) -> Any:
        seats = self._memories.setdefault(game, {})
        if seat not in seats:
            seats[seat] = self.agent.new_memory()
        return seats[seat]

    def _ask_alone(self, batch: BatchEnv, step: Step, game: int) -> Any:
        observation = {
            "observation": step.observation[game].copy(),
            "action_mask": step.action_mask[game].copy(),
        }
        try:
            if not self._remembers:
                return self.agent.act(observation)
            seat = int(step.player[game])
            action, memory = self.agent.act_with_memory(observation, self._memory(game, seat))
        except Exception as error:
            raise self._blame(batch, game, _tell_error(error)) from error
        self._memories[game][seat] = memory
        return action

    def _ask_together(self, batch: BatchEnv, step: Step, games: Array) -> Any:
        inputs = step.observation[games], step.action_mask[games]
        try:
            if not self._remembers:
                return self.agent.act_batch(*inputs)
            seats = list(zip(games.tolist(), step.player[games].tolist(), strict=True))
            memories = [self._memory(game, seat) for game, seat in seats]
            actions, memories = self.agent.act_batch_with_memory(*inputs, memories)
            for (game, seat), memory in zip(seats, memories, strict=True):
                self._memories[game][seat] = memory
        except Exception as error:
            if len(games) > 1:  # ask again by halves, to find the position that it fails on
                for half in np.array_split(games, 2):
                    self._ask_together(batch, step, half)
            raise self._blame(batch, games[0], _tell_error(error)) from error
        return actions

    def _check(self, batch: BatchEnv, step: Step, games: Array, actions: Any) -> Array:
        if hasattr(actions, "dtype") and hasattr(actions, "cpu"):  # a torch tensor
            actions = actions.cpu().numpy()
        listed = isinstance(actions, list | tuple) or np.ndim(actions) == 1
        if not listed or len(actions) != len(games):
            fault = f"returned {shown(actions)}, not one action for each of {len(games)} rows"
            raise self._blame(batch, games[0], fault)
        checked, legal = check_actions(actions, step.action_mask, games)
        if not legal.all():
            row = int(legal.argmin())
            view = View.of(step.observation[games[row]], step.action_mask[games[row]])
            cause = illegal_action_message(actions[row], view)
            raise self._blame(batch, games[row], "made an illegal move", cause)
        return checked

    def _blame(self, batch: BatchEnv, game: int, fault: str, cause: str = "") -> AgentError:
        """`cause` may name the agent's cards."""
        public = f"the agent {self.name!r} {fault}"
        error = AgentError(f"{public}: {cause}" if cause else public, batch.get_position(game))
        error._without_cards = public
        return error

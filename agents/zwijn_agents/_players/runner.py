"""Running any agent on some games of a batch: its memories, its clock and its mistakes."""

import time
import traceback
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Protocol, TypeGuard

import numpy as np

from zwijn_agents._common.errors import AgentError
from zwijn_agents._common.signals import Signalled
from zwijn_agents._players.base import Context, SeededAgent, Tally, Turn
from zwijn_agents._players.programs import ProgramAgent, ProgramError
from zwijn_env import BatchEnv, InputError, Step, View
from zwijn_env._internal import (
    MAX_PLAYERS,
    Array,
    as_integers,
    from_torch,
    illegal_action_message,
    shown,
)
from zwijn_env.actions import NUM_ACTIONS

_WITH_MEMORY = ("act_with_memory", "act_batch_with_memory")


class Sb3Model(Protocol):
    """A model of Stable-Baselines3, told without importing that library and torch."""

    def get_vec_normalize_env(self) -> Any: ...


def is_sb3_model(given: object) -> TypeGuard[Sb3Model]:
    """A subclass that is an agent by itself plays by its own methods."""
    is_model = hasattr(given, "get_vec_normalize_env") and not isinstance(given, type)
    return is_model and not can_act(given)


def can_act(agent: object) -> bool:
    return any(hasattr(agent, method) for method in ("act", "act_batch", *_WITH_MEMORY))


class Player:
    """An agent with a name. `role` is what a refusal calls it."""

    def __init__(self, name: str, agent: Any, role: str) -> None:
        if isinstance(agent, type):
            raise InputError(f"{agent.__name__} is a class; give an instance of it as the agent")
        if not can_act(agent):
            raise InputError(f"{role} is not an agent: it needs a method act(observation)")
        self.remembers = hasattr(agent, "new_memory")
        if any(hasattr(agent, method) for method in _WITH_MEMORY) != self.remembers:
            raise InputError(f"{role} needs both new_memory() and act_with_memory(), or neither")
        self.name, self.agent = name, agent._agent if isinstance(agent, Completed) else agent
        batch_method = "act_batch_with_memory" if self.remembers else "act_batch"
        self.takes_batches = hasattr(self.agent, batch_method)
        self.has_probabilities = hasattr(agent, "probabilities")
        self.can_reseed = hasattr(agent, "reseed")

    def told(self, context: Context) -> Any:
        """The agent. One of ours then knows that game's rules."""
        return self.agent._told(context) if isinstance(self.agent, SeededAgent) else self.agent

    def act(
        self, observations: Array, masks: Array, memories: Sequence[Any], context: Context
    ) -> tuple[Any, Any]:
        """The actions and the new memories. Unless it `takes_batches`, give it one row."""
        agent = self.told(context)
        if self.takes_batches and self.remembers:
            actions, memories = agent.act_batch_with_memory(observations, masks, memories)
            return actions, memories
        if self.takes_batches:
            return agent.act_batch(observations, masks), memories
        observation = Turn(observation=observations[0], action_mask=masks[0])
        observation.context = context
        if self.remembers:
            action, memory = agent.act_with_memory(observation, memories[0])
            return [action], [memory]
        return [agent.act(observation)], memories

    def reseed(self, seed: int) -> None:
        if self.can_reseed:
            self.agent.reseed(seed)

    def completed(self) -> Any:
        """The agent as `load_agent` returns it: with both `act` and `act_batch`, or with memory."""
        is_whole = self.remembers or (self.takes_batches and hasattr(self.agent, "act"))
        return self.agent if is_whole else Completed(self.agent, self.takes_batches)


class Completed:
    """A user's agent that has only `act_batch`, or only `act`, with both."""

    def __init__(self, agent: Any, takes_batches: bool) -> None:
        self._agent, self._takes_batches = agent, takes_batches

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # copying asks for these before there is an agent
            raise AttributeError(name)
        return getattr(self._agent, name)

    def act(self, observation: Mapping[str, Any]) -> Any:
        if not self._takes_batches:
            return self._agent.act(observation)
        batch = (np.asarray(observation[key])[None] for key in ("observation", "action_mask"))
        return int(self._agent.act_batch(*batch)[0])

    def act_batch(self, observations: Any, action_masks: Any) -> Any:
        if self._takes_batches:
            return self._agent.act_batch(observations, action_masks)
        rows = zip(observations, action_masks, strict=True)
        return np.array([self.act({"observation": row, "action_mask": mask}) for row, mask in rows])


def check_actions(actions: Any, masks: Array, games: Array) -> tuple[Array, Array]:
    """The actions for those games as integers, and which of them are legal."""
    checked = as_integers(actions)
    in_range = (checked >= 0) & (checked < NUM_ACTIONS)
    return checked, in_range & (masks[games, checked * in_range] != 0)


def _format_error(error: BaseException) -> str:
    if isinstance(error, ProgramError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames[2:] if "site-packages" not in frame.filename] or frames
    return f"raised {type(error).__name__}: {error} (at {own[-1].filename}:{own[-1].lineno})"


class Runner:
    """Asks one agent for its moves in a batch, and passes on only legal ones."""

    def __init__(self, player: Player) -> None:
        self.player, self.name = player, player.name
        self.memories: dict[tuple[int, int], Any] = {}  # by game and seat
        self.tally = Tally()  # stays empty, unless the agent answers in words
        self.rules: Array | None = None  # by game, if the batch's games differ in them
        self.seconds, self.timed_moves, self._warm = 0.0, 0, False

    def forget(self, games: Array, scores: Array | None = None) -> None:
        """Start afresh in these games. If their matches have ended, give the batch's `scores`."""
        for game, seat in product(games.tolist() if self.memories else (), range(MAX_PLAYERS)):
            memory = self.memories.pop((game, seat), None)
            if isinstance(self.player.agent, ProgramAgent) and memory and scores is not None:
                self.player.agent.end_match(memory, np.roll(scores[game], -seat).tolist())

    def choose(self, batch: BatchEnv, step: Step, games: Array) -> Array:
        """The agent's action in each of these games, for the seat to move."""
        started = time.perf_counter()
        if self.player.takes_batches:
            actions = self._ask(batch, step, games)
        else:
            actions = [self._ask(batch, step, game)[0] for game in games[:, None]]
        if self._warm:  # the first call may compile
            self.seconds += time.perf_counter() - started
            self.timed_moves += len(games)
        self._warm = True
        return self._check(batch, step, games, actions)

    def _ask(self, batch: BatchEnv, step: Step, games: Array) -> Any:
        player, known = self.player, self.memories
        keys = []
        if player.remembers:
            keys = list(zip(games.tolist(), step.player[games].tolist(), strict=True))
        try:
            memories = [known[key] if key in known else player.agent.new_memory() for key in keys]
            seen = step.observation.take(games, axis=0), step.action_mask.take(games, axis=0)
            rules = None if self.rules is None else self.rules[games]
            context = Context(batch._config_of(games[0]), self.tally, rules)
            actions, memories = player.act(*seen, memories, context)
            known.update(zip(keys, memories, strict=True))
        except Signalled:
            raise
        except (Exception, SystemExit) as error:
            if len(games) > 1:  # ask again by halves, to find the position that it fails on
                for half in np.array_split(games, 2):
                    self._ask(batch, step, half)
            raise self._blame(batch, games[0], _format_error(error)) from error
        return actions

    def _check(self, batch: BatchEnv, step: Step, games: Array, actions: Any) -> Array:
        actions = from_torch(actions)
        listed = isinstance(actions, list | tuple) or np.ndim(actions) == 1
        if not listed or len(actions) != len(games):
            fault = f"returned {shown(actions)}, not one action for each of {len(games)} rows"
            raise self._blame(batch, games[0], fault)
        checked, legal = check_actions(actions, step.action_mask, games)
        if not legal.all():
            row = int(legal.argmin())
            view = View.of(step.observation[games[row]], step.action_mask[games[row]])
            cause = illegal_action_message(actions[row], view, batch._config_of(games[row]))
            raise self._blame(batch, games[row], "made an illegal move", cause)
        return checked

    def _blame(self, batch: BatchEnv, game: int, fault: str, cause: str = "") -> AgentError:
        """`cause` may name the agent's cards."""
        public = f"the agent {self.name!r} {fault}"
        error = AgentError(f"{public}: {cause}" if cause else public, batch.get_position(game))
        error._without_cards = public
        return error

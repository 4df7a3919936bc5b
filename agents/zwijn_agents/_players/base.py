"""What an agent is, what it is told about its game, and the base of the built-in ones."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zwijn_agents.features._decisions import as_batch, first_without_moves, looks_unchanged
from zwijn_env import GameConfig, InputError
from zwijn_env._internal import Array

_Agent = TypeVar("_Agent", bound="SeededAgent")


@runtime_checkable
class Agent(Protocol):
    """Anything that picks an action. If it has `act_batch` too, batches go through that."""

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for PettingZoo's dict of "observation" and "action_mask"."""
        ...


@runtime_checkable
class MemoryAgent(Protocol):
    """An agent that remembers. Whatever runs it keeps one memory for each match and seat.

    It may also have `act_batch_with_memory(observations, action_masks, memories)`, which takes a
    list of memories, and returns the actions and a list of new ones.
    """

    def new_memory(self) -> Any:
        """The memory with which a match begins."""
        ...

    def act_with_memory(self, observation: Mapping[str, Any], memory: Any) -> tuple[int, Any]:
        """The action, and the memory for this seat's next move."""
        ...


@dataclass
class Tally:
    """A count of the answers that an agent gave in words."""

    answers: int = 0
    bad: int = 0

    def bad_rate(self, since: "Tally | None" = None) -> float | None:
        """Of the answers after an earlier count. None if there were none."""
        since = since or Tally()
        answers = self.answers - since.answers
        return (self.bad - since.bad) / answers if answers else None


class Context(NamedTuple):
    """What a runner passes with each question, since one agent may play in several games."""

    config: GameConfig
    """No observation shows the house rules."""
    tally: Tally
    rules: Array | None = None
    """Each row's, as a network reads them, where the games' rules differ."""


class Turn(dict[str, Any]):
    """PettingZoo's dict with its context, which so reaches our agent within a user's own too."""

    context: Context


class SeededAgent:
    """A built-in agent. It has a generator of its own, and checks what it is given."""

    _reads_observation = True
    _games: Sequence[GameConfig] = ()  # of the run that it was loaded from

    def __init__(self, seed: int | None = None) -> None:
        self.reseed(seed)
        self._may_warn = self._reads_observation

    def reseed(self, seed: int | None) -> None:
        """Start the agent's random choices afresh."""
        self._generator = np.random.default_rng(seed)

    def _told(self, context: Context) -> Self:
        """The agent as it plays in that game. A copy shares the generator."""
        return self

    def _check(self, observations: ArrayLike, action_masks: ArrayLike) -> tuple[Array, Array]:
        """Like `as_batch`, for a batch in which every row is to move."""
        rows, legal = as_batch(observations, action_masks)
        if (row := first_without_moves(legal)) >= 0:
            raise InputError(
                f"action mask {row} allows no move: its seat is waiting, or its match over"
            )
        if self._may_warn and not looks_unchanged(rows):
            self._may_warn = False
            warnings.warn(
                "this cannot be an observation of the game, so the agent's moves will be poor. "
                "Give it one from before any wrapper that normalises, scales or clips",
                stacklevel=3,
            )
        return rows, legal


class BatchAgent(SeededAgent, ABC):
    """The base of the built-in agents without memory, which think about whole batches."""

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for PettingZoo's dict of "observation" and "action_mask"."""
        return int(told_by(self, observation).act_batch(*batch_of_one(observation))[0])

    def act_batch(self, observations: ArrayLike, action_masks: ArrayLike) -> NDArray[np.int64]:
        """One action for each row."""
        return self._choose(*self._check(observations, action_masks))

    def probabilities(
        self, observations: ArrayLike, action_masks: ArrayLike
    ) -> NDArray[np.float32]:
        """[rows, 276]: how much the agent favours each action. A row sums to 1."""
        return self._weigh(*self._check(observations, action_masks))

    @abstractmethod
    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]: ...

    @abstractmethod
    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]: ...


def told_by(agent: _Agent, observation: object) -> _Agent:
    return agent._told(observation.context) if isinstance(observation, Turn) else agent


def batch_of_one(observation: Mapping[str, Any]) -> tuple[list[Any], list[Any]]:
    if not (isinstance(observation, Mapping) and {"observation", "action_mask"} <= {*observation}):
        raise InputError("an agent takes a dict with the keys 'observation' and 'action_mask'")
    return [observation["observation"]], [observation["action_mask"]]

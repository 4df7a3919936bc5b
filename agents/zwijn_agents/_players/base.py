"""What an agent is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE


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


class BatchAgent(ABC):
    """The base of the built-in agents, which think about whole batches."""

    def __init__(self, seed: int | None = None) -> None:
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        """Start the agent's random choices afresh."""
        self._generator = np.random.default_rng(seed)

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for PettingZoo's dict of "observation" and "action_mask"."""
        if not (
            isinstance(observation, Mapping) and {"observation", "action_mask"} <= {*observation}
        ):
            raise ValueError("act() takes a dict with the keys 'observation' and 'action_mask'")
        return int(self.act_batch([observation["observation"]], [observation["action_mask"]])[0])

    def act_batch(self, observations: ArrayLike, action_masks: ArrayLike) -> NDArray[np.int64]:
        """One action for each row."""
        return self._choose(*check_batch(observations, action_masks))

    def probabilities(
        self, observations: ArrayLike, action_masks: ArrayLike
    ) -> NDArray[np.float32]:
        """[rows, 276]: how much the agent favours each action. A row sums to 1."""
        return self._weigh(*check_batch(observations, action_masks))

    @abstractmethod
    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]: ...

    @abstractmethod
    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]: ...


def check_batch(observations: ArrayLike, action_masks: ArrayLike) -> tuple[Array, Array]:
    """Observations and boolean masks in the one form that the kernels are compiled for."""
    rows, masks = np.require(observations, np.float32, ["C", "W"]), np.asarray(action_masks)
    if rows.shape[1:] != (OBSERVATION_SIZE,) or masks.shape != (len(rows), NUM_ACTIONS):
        raise ValueError(
            f"a batch has observations of shape (rows, {OBSERVATION_SIZE}) and masks of shape "
            f"(rows, {NUM_ACTIONS}), not {rows.shape} and {masks.shape}"
        )
    legal = np.ascontiguousarray(masks != 0)
    if not (allowed := legal.any(axis=1)).all():
        raise ValueError(
            f"action mask {allowed.argmin()} allows no move: its seat is waiting, or its match over"
        )
    return rows, legal

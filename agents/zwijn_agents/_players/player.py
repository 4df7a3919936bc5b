"""Any agent in one form. Which methods it has is looked up here, once."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeGuard

import numpy as np

from zwijn_env import InputError
from zwijn_env._internal import Array

_WITH_MEMORY = ("act_with_memory", "act_batch_with_memory")


class Sb3Model(Protocol):
    """A model of Stable-Baselines3, told without importing that library and torch."""

    def get_vec_normalize_env(self) -> Any: ...


def is_sb3_model(given: object) -> TypeGuard[Sb3Model]:
    """A subclass that is an agent by itself plays by its own methods."""
    is_model = hasattr(given, "get_vec_normalize_env") and not isinstance(given, type)
    return is_model and not _can_act(given)


def _can_act(agent: object) -> bool:
    return any(hasattr(agent, method) for method in ("act", "act_batch", *_WITH_MEMORY))


class Player:
    """An agent with a name. `role` is what a refusal calls it."""

    def __init__(self, name: str, agent: Any, role: str) -> None:
        if isinstance(agent, type):
            raise InputError(f"{agent.__name__} is a class; give an instance of it as the agent")
        if not _can_act(agent):
            raise InputError(f"{role} is not an agent: it needs a method act(observation)")
        self.remembers = hasattr(agent, "new_memory")
        if any(hasattr(agent, method) for method in _WITH_MEMORY) != self.remembers:
            raise InputError(f"{role} needs both new_memory() and act_with_memory(), or neither")
        self.name, self.agent = name, agent._agent if isinstance(agent, Completed) else agent
        batch_method = "act_batch_with_memory" if self.remembers else "act_batch"
        self.takes_batches = hasattr(self.agent, batch_method)
        self.has_probabilities = hasattr(agent, "probabilities")
        self.can_reseed = hasattr(agent, "reseed")

    def act(self, observations: Array, masks: Array, memories: Sequence[Any]) -> tuple[Any, Any]:
        """The actions and the new memories. Unless it `takes_batches`, give it one row."""
        if self.takes_batches and self.remembers:
            actions, memories = self.agent.act_batch_with_memory(observations, masks, memories)
            return actions, memories
        if self.takes_batches:
            return self.agent.act_batch(observations, masks), memories
        observation = {"observation": observations[0], "action_mask": masks[0]}
        if self.remembers:
            action, memory = self.agent.act_with_memory(observation, memories[0])
            return [action], [memory]
        return [self.agent.act(observation)], memories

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

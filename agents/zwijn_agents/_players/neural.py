"""A network as an agent."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zwijn_agents._players.base import BatchAgent, Context, SeededAgent, batch_of_one, told_by
from zwijn_agents._players.numpy_networks import UNUSUAL, NumpyScorer
from zwijn_agents.features._decisions import Decisions, split_forced
from zwijn_agents.features._rules import encode_rules
from zwijn_env import GameConfig, InputError
from zwijn_env._internal import Array


class Network(Protocol):
    """A policy as an agent asks it: in NumPy, or in torch."""

    memory_size: int

    def logits(self, decisions: Decisions, memory: Array) -> tuple[Array, Array]:
        """One for each legal move, and the new memory."""


class _PolicyPlayer(SeededAgent):
    """Plays the policy's likeliest move, or with `sample` draws one by its probability."""

    def __init__(
        self, network: Network, sample: bool, seed: int | None, config: GameConfig | None
    ) -> None:
        super().__init__(seed)
        self._network, self._sample = network, sample
        self._rules = encode_rules(config or GameConfig())

    def _told(self, context: Context) -> Self:
        told = copy.copy(self)
        told._rules = encode_rules(context.config) if context.rules is None else context.rules
        return told

    def _ask(
        self, observations: Array, masks: Array, memory: Array
    ) -> tuple[Array, Decisions, Array]:
        """The forced actions, the other rows and their moves' logits. This updates `memory`."""
        actions, rows = split_forced(observations, masks, self._network.memory_size > 0)
        decisions = Decisions(observations, masks, rows, self._rules)
        if not len(rows):
            return actions, decisions, np.zeros(0, np.float32)
        logits, memory[rows] = self._network.logits(decisions, memory[rows])
        return actions, decisions, logits

    def _actions(self, observations: Array, masks: Array, memory: Array) -> NDArray[np.int64]:
        actions, decisions, logits = self._ask(observations, masks, memory)
        legal = decisions.legal
        chosen = legal.sample(logits, self._generator) if self._sample else legal.best(logits)
        actions[decisions.rows] = legal.actions[chosen]
        return actions

    def _probs(self, observations: Array, masks: Array, memory: Array) -> NDArray[np.float32]:
        actions, decisions, logits = self._ask(observations, masks, memory)
        probs = np.zeros(masks.shape, np.float32)
        probs[np.arange(len(actions)), actions] = 1  # the rows that were asked are replaced
        probs[decisions.rows] = decisions.legal.softmax(logits)
        return probs


class NeuralAgent(_PolicyPlayer, BatchAgent):
    """A policy without memory."""

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for PettingZoo's dict of "observation" and "action_mask"."""
        network = self._network
        if isinstance(network, NumpyScorer) and isinstance(observation, dict) and not self._sample:
            seen = observation.get("observation"), observation.get("action_mask")
            rules = told_by(self, observation)._rules
            if (action := network.one_move.choose(*seen, rules)) != UNUSUAL:
                return action
        return super().act(observation)

    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]:
        return self._actions(observations, masks, np.zeros((len(masks), 0), np.float32))

    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        return self._probs(observations, masks, np.zeros((len(masks), 0), np.float32))


class RecurrentAgent(_PolicyPlayer):
    """A policy with memory, as a `MemoryAgent`. A memory is a vector of floats."""

    def new_memory(self) -> NDArray[np.float32]:
        """The memory with which a match begins."""
        return np.zeros(self._network.memory_size, np.float32)

    def act_with_memory(self, observation: Mapping[str, Any], memory: Any) -> tuple[int, Any]:
        """The action, and the memory for this seat's next move."""
        agent = told_by(self, observation)
        actions, memories = agent.act_batch_with_memory(*batch_of_one(observation), [memory])
        return int(actions[0]), memories[0]

    def act_batch_with_memory(
        self, observations: ArrayLike, action_masks: ArrayLike, memories: Sequence[Any]
    ) -> tuple[NDArray[np.int64], list[Any]]:
        """One action and one new memory for each row."""
        observations, masks = self._check(observations, action_masks)
        memory = self._stack(memories, len(masks))
        # Copies, or one finished match's row would keep the memory of its whole batch alive.
        return self._actions(observations, masks, memory), [row.copy() for row in memory]

    def probabilities(
        self,
        observations: ArrayLike,
        action_masks: ArrayLike,
        memories: Sequence[Any] | None = None,
    ) -> NDArray[np.float32]:
        """[rows, 276]: the policy's softmax. Without `memories`, it is as at a match's start."""
        observations, masks = self._check(observations, action_masks)
        given = [self.new_memory()] * len(masks) if memories is None else memories
        return self._probs(observations, masks, self._stack(given, len(masks)))

    def _stack(self, memories: Sequence[Any], rows: int) -> Array:
        memory = np.array(memories, np.float32)
        if rows and memory.shape != (rows, self._network.memory_size):
            raise InputError(
                f"each of the {rows} rows needs a memory, from new_memory() or from its last move"
            )
        return memory.reshape(rows, self._network.memory_size)


def network_agent(
    network: Network,
    sample: bool = False,
    seed: int | None = None,
    config: GameConfig | None = None,
) -> NeuralAgent | RecurrentAgent:
    return (RecurrentAgent if network.memory_size else NeuralAgent)(network, sample, seed, config)

"""What a run asks of an algorithm, and what it hands to one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from zwijn_agents._storage.checkpoints import Checkpoint
from zwijn_agents.networks import Policy
from zwijn_agents.networks._loading import as_array, get_weights, is_finite, set_weights
from zwijn_agents.training._optimisers import weights_of
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import InputError
from zwijn_env._internal import Array

# Adds the time of a block to a task's total.
Timer: TypeAlias = Callable[[str], AbstractContextManager[None]]

_OPTIMISER, _NUMBER = "optimiser.", ":number"


class ProcessGroup(Protocol):
    """The processes that learn together."""

    rank: int
    world_size: int

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks."""

    def copy_from_rank_0(self, tensors: Sequence[Tensor]) -> None: ...

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value on rank 0, and nothing on the others."""


def linear_schedule(settings: TrainSettings, share_done: float) -> dict[str, float]:
    return {
        "learning_rate": settings.learning_rate * (1 - share_done),
        "entropy": settings.entropy + share_done * (settings.final_entropy - settings.entropy),
    }


class Algorithm(ABC):
    """Its tensors and its rank's state are all that it needs to go on exactly."""

    def __init__(self, stored: Mapping[str, nn.Module], optimiser: torch.optim.Optimizer) -> None:
        """`stored` has the networks by their names in a run's folder, which never change."""
        self._stored, self._optimiser = stored, optimiser
        names = {
            id(weight): f"{prefix}.{name}".removeprefix(".")
            for prefix, network in stored.items()
            for name, weight in network.named_parameters()
        }
        if not names.keys() >= set(map(id, weights_of(optimiser))):
            raise InputError("the optimiser has a weight that is no parameter of the algorithm's")
        self.optimised = [names[id(weight)] for weight in weights_of(optimiser)]

    @property
    @abstractmethod
    def policy(self) -> Policy:
        """The one to play with."""

    @abstractmethod
    def update(self, number: int, share_done: float) -> tuple[int, dict[str, float]]:
        """Play and learn once. Return the steps that all ranks made, and on rank 0 the metrics."""

    @abstractmethod
    def checkpoint(self, steps: int) -> Checkpoint: ...

    @abstractmethod
    def get_rank_state(self) -> dict[str, Any]:
        """This process's games and generator. Each value is JSON data or an array."""

    @abstractmethod
    def set_rank_state(self, state: Mapping[str, Any]) -> None:
        """Call it after `set_tensors`."""

    def exports(self) -> dict[str, bytes]:
        """Any files of the algorithm's own, to be written beside a checkpoint."""
        return {}

    def is_finite(self) -> bool:
        return all(map(is_finite, self._stored.values()))

    def get_tensors(self) -> dict[str, Array]:
        """All weights, and the optimiser's state by each weight's index in `optimised`."""
        tensors = get_weights(self._stored)
        for index, state in self._optimiser.state_dict()["state"].items():
            for name, value in state.items():
                if isinstance(value, Tensor):
                    tensors[f"{_OPTIMISER}{index}.{name}"] = as_array(value)
                elif isinstance(value, int | float):
                    tensors[f"{_OPTIMISER}{index}.{name}{_NUMBER}"] = np.array(value)
                elif value is not None:
                    raise InputError(f"the optimiser's {name} is no tensor, so it cannot be saved")
        return tensors

    def set_tensors(self, tensors: Mapping[str, Array], optimised: Sequence[str] | None) -> None:
        """`optimised` is as it was saved, if it was: a class may list its layers anew since."""
        weights = {key: array for key, array in tensors.items() if not key.startswith(_OPTIMISER)}
        set_weights(self._stored, weights, "the weights differ")
        optimised = optimised or self.optimised
        if changed := sorted(set(optimised) ^ set(self.optimised)):
            raise InputError(f"{changed[0]} was frozen, or is now")
        states: dict[int, dict[str, Any]] = {}
        for key in sorted(tensors.keys() - weights.keys()):
            _, index, name = key.split(".", 2)
            place, value = self.optimised.index(optimised[int(index)]), torch.tensor(tensors[key])
            weight = weights_of(self._optimiser)[place]
            # Fused Adam pairs numbers by their order in memory.
            if name.startswith("exp_avg") and value.shape == weight.shape:
                value = torch.empty_like(weight).copy_(value)
            own = states.setdefault(place, {})
            own[name.removesuffix(_NUMBER)] = value.item() if name.endswith(_NUMBER) else value
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": states})

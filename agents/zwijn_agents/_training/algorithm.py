"""What the training loop asks of an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from zwijn_agents._training.settings import TrainSettings
from zwijn_agents.networks._built_in import Critic, Policy


def annealed(settings: TrainSettings, share_done: float) -> tuple[float, float]:
    """The learning rate and the entropy bonus at this point of a run."""
    entropy_bonus = settings.entropy + share_done * (settings.final_entropy - settings.entropy)
    return settings.learning_rate * (1 - share_done), entropy_bonus


class Algorithm(ABC):
    """Its tensors and its rank's state are all that it needs to go on exactly."""

    def __init__(self, networks: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self._networks, self._optimiser = networks, optimiser

    @property
    @abstractmethod
    def policy(self) -> Policy:
        """The one to play with."""

    @property
    def critic(self) -> Critic | None:
        """The one to save beside the policy, if it is of our own kind."""
        return None

    @abstractmethod
    def update(self) -> dict[str, float]:
        """Play, learn, count that in the run's progress, and return what was measured."""

    @abstractmethod
    def get_rank_state(self) -> dict[str, Any]:
        """This process's games and generator, as JSON data."""

    @abstractmethod
    def set_rank_state(self, state: dict[str, Any]) -> None: ...

    def export(self, folder: Path) -> None:  # noqa: B027
        """Write any files of the algorithm's own beside a checkpoint."""

    def get_tensors(self) -> dict[str, Tensor]:
        """All weights and the optimiser's moments, by name."""
        moments = {
            f"optimiser.{index}.{name}": tensor
            for index, state in self._optimiser.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        return self._networks.state_dict() | moments

    def set_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        weights = {}
        for key, tensor in tensors.items():
            if key.startswith("optimiser."):
                _, index, name = key.split(".")
                moments.setdefault(int(index), {})[name] = tensor
            else:
                weights[key] = tensor
        self._networks.load_state_dict(weights)
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})

"""The networks of a run, their optimiser, and the average of the policy that is saved for play."""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from zwijn_agents._compiled.critic_features import critic_input_size
from zwijn_agents._network.policies import MoveInputs, MoveScorer, log_softmax_by_row, perceptron
from zwijn_agents._seeds import Purpose, derive_seed
from zwijn_agents._training.machine import uses_bfloat16
from zwijn_agents._training.settings import TrainSettings


class Learner(nn.Module):
    def __init__(self, settings: TrainSettings, device: torch.device) -> None:
        super().__init__()
        seats = max(settings.players)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(settings.seed, Purpose.WEIGHTS))
            self.policy = MoveScorer(settings.situation_layers, settings.move_layers)
            self.critic = perceptron(
                [critic_input_size(seats), *settings.critic_layers, seats], 0.1
            )
        self.average = copy.deepcopy(self.policy).requires_grad_(False)
        self.to(device)
        self.device = device
        self.trained = [*self.policy.parameters(), *self.critic.parameters()]
        self.optimiser = torch.optim.Adam(self.trained, betas=(0.9, 0.99), eps=1e-6, fused=True)
        self._bfloat16 = uses_bfloat16(settings.precision, device)

    def log_chances(self, inputs: MoveInputs) -> Tensor:
        """The log-probability of every legal move."""
        with self._precision():
            logits = self.policy(inputs)
        return log_softmax_by_row(logits, inputs.rows, len(inputs.situations))

    def values(self, states: Tensor) -> Tensor:
        """A value for every seat, from the mover on."""
        with self._precision():
            values: Tensor = self.critic(states)
        return values.float()

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16)

    def start_from(self, weights: Mapping[str, Tensor]) -> None:
        self.policy.load_state_dict(weights)
        self.average.load_state_dict(weights)

    @torch.no_grad()
    def update_average(self, updates_spanned: float) -> None:
        for mean, new in zip(self.average.parameters(), self.policy.parameters(), strict=True):
            mean.lerp_(new, 1 / (1 + updates_spanned))

"""The networks of a run, their optimiser, and their averages, which are saved for play."""

import copy

import torch
from torch import Tensor, nn

from zwijn_agents._runs.machine import uses_bfloat16
from zwijn_agents._seeds import Purpose, derive_seed
from zwijn_agents._training.pool import Pool
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents._training.soap import Soap
from zwijn_agents.networks._built_in import Critic, MoveInputs, MoveScorer, log_softmax_by_row
from zwijn_agents.networks._loading import Checkpoint


class Learner(nn.Module):
    def __init__(self, settings: TrainSettings, device: torch.device) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(settings.seed, Purpose.WEIGHTS))
            self.policy = MoveScorer(settings.situation_layers, settings.move_layers)
            self.critic = Critic(settings.critic_layers, max(settings.players))
        self.average = copy.deepcopy(self.policy).requires_grad_(False)
        self.average_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.pool = Pool(self.policy, settings) if settings.pool_share else None
        self.to(device)
        self.device = device
        self.trained = [*self.policy.parameters(), *self.critic.parameters()]
        self.optimiser = (
            Soap(self.trained)
            if settings.optimiser == "soap"
            else torch.optim.Adam(self.trained, betas=(0.9, 0.99), eps=1e-6, fused=True)
        )
        self._bfloat16 = uses_bfloat16(settings.precision, device)

    def log_probs(self, inputs: MoveInputs) -> Tensor:
        """The log-probability of every legal move."""
        with self._precision():
            logits = self.policy(inputs)
        return log_softmax_by_row(logits, inputs.rows, len(inputs.situations))

    def values(self, states: Tensor) -> Tensor:
        """A value for every seat, from the mover on."""
        with self._precision():
            values: Tensor = self.critic(states)
        return values

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16)

    def start_from(self, checkpoint: Checkpoint) -> None:
        for policy in (self.policy, self.average):
            policy.load_state_dict(checkpoint.policy.state_dict())
        if checkpoint.critic:
            for critic in (self.critic, self.average_critic):
                critic.copy_from(checkpoint.critic)

    @torch.no_grad()
    def update_average(self, updates_spanned: float) -> None:
        means = [*self.average.parameters(), *self.average_critic.parameters()]
        for mean, new in zip(means, self.trained, strict=True):
            mean.lerp_(new, 1 / (1 + updates_spanned))

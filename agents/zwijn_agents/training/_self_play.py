"""Our own algorithm as a run sees it: the parts of PPO, and what is done between updates."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from zwijn_agents._common.seeds import Purpose, derive_seed, derive_seeds
from zwijn_agents._storage.checkpoints import BUILT_IN, Checkpoint
from zwijn_agents.networks import Policy
from zwijn_agents.networks import _fused as fused
from zwijn_agents.networks._loading import get_weights
from zwijn_agents.networks._policy import seeded_torch
from zwijn_agents.training._algorithm import Algorithm, Gradients, Timer
from zwijn_agents.training._aside import AtOnce, second_thread
from zwijn_agents.training._games import TrainingGames
from zwijn_agents.training._learner import Learner, copy_weights
from zwijn_agents.training._pool import Pool
from zwijn_agents.training._ppo import PPO
from zwijn_agents.training._settings import TrainSettings


class SelfPlay(Algorithm):
    """One rank's learner, pool, games and generator. The run has had `updates` so far."""

    def __init__(
        self,
        settings: TrainSettings,
        device: torch.device,
        gradients: Gradients,
        timed: Timer,
        updates: int = 0,
    ) -> None:
        self._settings, self._gradients = settings, gradients
        self.learner = learner = Learner(settings, device)
        self._pool = Pool(learner.policy, settings) if settings.pool_share else None
        stored: dict[str, nn.Module] = {
            "policy": learner.policy,
            "critic": learner.critic,
            "average": learner.average_policy,
            "average_critic": learner.average_critic,
        }
        super().__init__(stored | (self._pool.stored if self._pool else {}), learner.optimiser)

        # With the updates in it, a run that goes on with more ranks replays no deal.
        stream = (gradients.rank, updates)
        seeds = derive_seeds(settings.seed, Purpose.TRAINING_DEALS, len(settings.players), *stream)
        self._generator = np.random.default_rng(
            derive_seed(settings.seed, Purpose.TRAINING_CHOICES, *stream)
        )
        opponent = self._pool.agent if self._pool else settings.opponent
        self._games = TrainingGames(settings, seeds, opponent, learner.policy.memory_size)
        self.ppo = PPO(settings, learner, self._games, self._generator, gradients, timed, AtOnce())
        self._games.warm_up()
        fused.warm_up()

    @property
    def policy(self) -> Policy:
        return self.learner.average_policy

    def start_from(self, start: Checkpoint, source: object) -> None:
        """Take over a checkpoint's weights. `source` is what messages call it."""
        copy_weights(self.learner, start, source)

    def update(self, number: int, share_done: float) -> tuple[int, dict[str, float]]:
        settings, learner, ranks = self._settings, self.learner, self._gradients
        if self._pool:
            self._pool.next_update(learner.policy, number, self._generator)
        self._games.start_rollout(self._generator)
        # A user's network may draw on torch's generator. A seed for each update resumes exactly.
        seed = derive_seed(settings.seed, Purpose.DROPOUT, ranks.rank, number)
        is_built_in = learner.policy._architecture in BUILT_IN
        with contextlib.ExitStack() as stack:
            ppo = self.ppo
            if not is_built_in:
                stack.enter_context(seeded_torch(seed, learner.device))
            if learner.device.type == "cpu" and torch.get_num_threads() > 1:
                ppo = ppo._replace(aside=stack.enter_context(second_thread()))
            metrics = ppo.update(share_done)
        if settings.optimiser == "soap":  # its bases amplify the rounding of unlike processors
            ranks.average([weight.detach() for weight in learner.weights])
        ranks.copy_from_rank_0(
            [t for t in learner.policy.state_dict(keep_vars=True).values() if not t.requires_grad]
        )
        learner.update_averages(1 / (1 + settings.averaging * number))
        return settings.games * settings.rollout_steps * ranks.world_size, metrics

    def checkpoint(self, steps: int) -> Checkpoint:
        settings, critic = self._settings, self.learner.average_critic
        return Checkpoint(
            architecture=self.policy._architecture,
            options=settings._network_options,
            critic_options=settings._critic_options,
            weights=get_weights({"policy": self.policy, "critic": critic}),
            configs=settings.tables,
            steps=steps,
        )

    def get_rank_state(self) -> dict[str, Any]:
        return self._games.get_state() | {"generator": self._generator.bit_generator.state}

    def set_rank_state(self, state: Mapping[str, Any]) -> None:
        self._games.set_state(state)
        self._generator.bit_generator.state = state["generator"]

"""Self-play PPO, as the pieces that the training loop calls."""

from typing import Any

import numpy as np
import torch

from zwijn_agents._players.neural import NeuralAgent
from zwijn_agents._runs.distributed import Team
from zwijn_agents._runs.progress import Progress
from zwijn_agents._seeds import Purpose, derive_seed, derive_seeds
from zwijn_agents._training.algorithm import Algorithm
from zwijn_agents._training.games import Tables
from zwijn_agents._training.learner import Learner
from zwijn_agents._training.rollout import play_rollout
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents._training.update import improve
from zwijn_agents.networks._built_in import Critic, Policy


class SelfPlay(Algorithm):
    """One rank's learner, games and generator."""

    def __init__(
        self, settings: TrainSettings, device: torch.device, team: Team, progress: Progress
    ) -> None:
        self._settings, self._team, self._progress = settings, team, progress
        # With the update in it, a run that goes on with more ranks replays no deal.
        stream = (team.rank, progress.updates)
        seeds = derive_seeds(settings.seed, Purpose.TRAINING_DEALS, len(settings.players), *stream)
        self._generator = np.random.default_rng(
            derive_seed(settings.seed, Purpose.TRAINING_CHOICES, *stream)
        )
        self.learner = Learner(settings, device)
        super().__init__(self.learner, self.learner.optimiser)
        pool = self.learner.pool
        self._tables = Tables(settings, seeds, pool.agent if pool else settings.opponent)
        # Compile now, and not on the run's clock.
        NeuralAgent(self.policy).act_batch(*self._tables.observe())
        self._tables.describe(np.arange(1))

    @property
    def policy(self) -> Policy:
        """The one to play with."""
        return self.learner.average

    @property
    def critic(self) -> Critic:
        return self.learner.average_critic

    def update(self) -> dict[str, float]:
        settings, progress, generator = self._settings, self._progress, self._generator
        share_done = progress.share_done(settings)
        if self.learner.pool:
            self.learner.pool.next_update(self.learner.policy, progress.updates, generator)
        self._tables.reseed_opponents(generator)
        minibatches = play_rollout(self._tables, self.learner, generator, settings, progress)
        with progress.timing("learning"):
            measures = improve(
                self.learner, minibatches, generator, settings, share_done, self._team
            )
            self.learner.update_average(settings.averaging * progress.updates)
        progress.steps += settings.games * settings.rollout_steps * self._team.size
        progress.updates += 1
        return measures

    def get_rank_state(self) -> dict[str, Any]:
        generator = self._generator.bit_generator.state
        return {"positions": self._tables.get_positions(), "generator": generator}

    def set_rank_state(self, state: dict[str, Any]) -> None:
        self._tables.set_positions(state["positions"])
        self._generator.bit_generator.state = state["generator"]

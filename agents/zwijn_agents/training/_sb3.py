"""Stock MaskablePPO in self-play, against a pool of its own earlier snapshots."""

import contextlib
import io
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule
from torch import nn

from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._gym.sb3 import ZwijnVecEnv
from zwijn_agents._players.loading import load_player
from zwijn_agents._storage.checkpoints import Checkpoint
from zwijn_agents._storage.runs import MODEL_FILE
from zwijn_agents.networks import Policy
from zwijn_agents.networks._base import seeded_torch
from zwijn_agents.networks._built_in import Perceptron
from zwijn_agents.networks._loading import get_weights
from zwijn_agents.training._algorithm import Algorithm, Timer, linear_schedule
from zwijn_agents.training._games import Pool
from zwijn_agents.training._settings import TrainSettings


@contextlib.contextmanager
def _library_globals(seed: int, device: torch.device) -> Iterator[None]:
    """The library draws on global generators. Seed them, and give the caller theirs back."""
    with seeded_torch(seed % 2**32, device), contextlib.ExitStack() as stack:
        distribution = torch.distributions.Distribution
        stack.callback(distribution.set_default_validate_args, distribution._validate_args)
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        distribution.set_default_validate_args(False)  # they are slow
        random.seed(seed % 2**32)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        yield


class Sb3SelfPlay(Algorithm):
    """All of an update's randomness follows from the run's seed and the update's number."""

    def __init__(self, settings: TrainSettings, device: torch.device, timed: Timer) -> None:
        self._settings, self._timed = settings, timed
        self._options = {"layers": list(settings.layers)}
        with _library_globals(derive_seed(settings.seed, Purpose.WEIGHTS), device):
            self._current = Perceptron(settings.layers, output_gain=1).requires_grad_(False)
            self._pool = Pool(self._current, self._options, settings.pool_size, settings.pool_every)
            opponent = settings.opponent or self._pool.agent
            if settings.sample:
                opponent = load_player(opponent, None, settings.tables[0], sample=True).agent
            self._env = ZwijnVecEnv(settings.games, opponent=opponent, config=settings.tables[0])
            self._model = _make_model(self._env, settings, device)
        self._seat = self._env._seat
        super().__init__(
            {"model": self._model.policy, **self._pool.stored}, self._model.policy.optimizer
        )
        self._env.seed(settings.seed)
        self._env.reset()
        self._go_on()

    @property
    def policy(self) -> Policy:
        actor = self._model.policy
        layers = nn.Sequential(*actor.mlp_extractor.policy_net, actor.action_net)
        self._current.layers.load_state_dict(layers.state_dict())
        return self._current

    def update(self, number: int, share_done: float) -> tuple[int, dict[str, float]]:
        settings, model = self._settings, self._model
        seed = derive_seed(settings.seed, Purpose.TRAINING_CHOICES, number)
        generator = np.random.default_rng(seed)
        self._pool.next_update(self.policy, number, generator)
        self._seat.reseed_opponents(int(generator.integers(2**63)))
        schedule = linear_schedule(settings, share_done)
        model.lr_schedule = ConstantSchedule(schedule["learning_rate"])
        model.ent_coef = schedule["entropy"]
        moves_before = self._seat.moves
        with self._timed("MaskablePPO.learn"), _library_globals(seed, model.device):
            model.learn(settings.games * settings.rollout_steps, reset_num_timesteps=False)
            self._go_on()
        logged = model.logger.name_to_value
        return self._seat.moves - moves_before, {
            "policy_loss": float(logged["train/policy_gradient_loss"]),
            "value_loss": float(logged["train/value_loss"]),
            "entropy": -float(logged["train/entropy_loss"]),
            "kl": float(logged["train/approx_kl"]),
            "clip_fraction": float(logged["train/clip_fraction"]),
            "explained_variance": float(np.nan_to_num(logged["train/explained_variance"])),
            "learning_rate": schedule["learning_rate"],
        }

    def checkpoint(self, steps: int) -> Checkpoint:
        weights, tables = get_weights({"policy": self.policy}), self._settings.tables
        return Checkpoint(Perceptron._architecture, self._options, None, weights, tables, steps)

    def exports(self) -> dict[str, bytes]:
        archive = io.BytesIO()
        self._model.save(archive)
        return {MODEL_FILE: archive.getvalue()}

    def get_rank_state(self) -> dict[str, Any]:
        return self._seat.get_state() | {"timesteps": self._model.num_timesteps}

    def set_rank_state(self, state: Mapping[str, Any]) -> None:
        self._seat.set_state(state)
        self._model.num_timesteps = state["timesteps"]
        self._go_on()

    def _go_on(self) -> None:
        """Keep `learn` from resetting the games."""
        self._seat.skip_finished()  # a checkpoint could not restore those
        self._model._last_obs = self._seat.observations()
        self._model._last_episode_starts = np.ones(self._env.num_envs, bool)


def _make_model(env: ZwijnVecEnv, settings: TrainSettings, device: torch.device) -> MaskablePPO:
    widths = {"pi": list(settings.layers), "vf": [(width + 1) // 2 for width in settings.layers]}
    moves = settings.games * settings.rollout_steps
    batch_size = min(settings.batch_size, moves)
    while moves % batch_size == 1:  # a last minibatch of one move has no standard deviation
        batch_size += 1
    model = MaskablePPO(
        "MlpPolicy",
        env,
        learning_rate=settings.learning_rate,
        n_steps=settings.rollout_steps,
        batch_size=batch_size,
        normalize_advantage=moves > 1,
        n_epochs=settings.epochs,
        gamma=settings.gamma,
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip,
        max_grad_norm=settings.max_grad_norm,
        policy_kwargs={"net_arch": widths, "activation_fn": nn.ReLU},
        device=device,
    )
    model.set_logger(Logger(folder=None, output_formats=[]))
    return model

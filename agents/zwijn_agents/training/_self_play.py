"""Our own algorithm as a run sees it: PPO's parts are made here, averaged, and saved."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import nn

from zwijn_agents._common.seeds import Purpose, derive_seed, derive_seeds
from zwijn_agents._storage.checkpoints import BUILT_IN, Checkpoint
from zwijn_agents.networks import Policy, _fused
from zwijn_agents.networks._built_in import make_critic
from zwijn_agents.networks._loading import (
    another_class,
    complete_options,
    distance,
    find_class,
    fingerprint,
    frozen_copy,
    get_weights,
    load_critic,
    make_policy,
    set_weights,
)
from zwijn_agents.networks._policy import seeded_torch
from zwijn_agents.training._algorithm import Algorithm, ProcessGroup, Timer
from zwijn_agents.training._games import Pool, TrainingGames
from zwijn_agents.training._paired import PairedPPO
from zwijn_agents.training._ppo import PPO, Setup
from zwijn_agents.training._settings import TrainSettings
from zwijn_agents.training._trial import try_network


class SelfPlay(Algorithm):
    """One rank's PPO, and the running averages of its networks, which are saved for play.

    The run has had `updates` so far.
    """

    def __init__(
        self,
        settings: TrainSettings,
        device: torch.device,
        group: ProcessGroup,
        timed: Timer,
        updates: int = 0,
    ) -> None:
        self._settings, self._device, self._group = settings, device, group
        assert settings.policy is not None
        kind = find_class(settings.policy)
        self._is_built_in = kind._architecture in BUILT_IN
        self._options = options = complete_options(kind, settings._network_options)
        if not self._is_built_in:
            try_network(kind, options, settings.optimiser, device)
        with seeded_torch(derive_seed(settings.seed, Purpose.WEIGHTS)):
            policy = make_policy(kind, options).to(device)
            critic = make_critic(**settings._critic_options).to(device)
        self._average = frozen_copy(policy, options)
        self._average_critic = copy.deepcopy(critic).requires_grad_(False)
        self._spare = frozen_copy(policy, options).cpu()  # to take fingerprints with
        stored: dict[str, nn.Module] = {"policy": policy, "critic": critic}
        stored |= {"average": self._average, "average_critic": self._average_critic}

        # With the updates in it, a run that goes on with more ranks replays no deal.
        stream, tables = (group.rank, updates), settings.tables
        seeds = derive_seeds(settings.seed, Purpose.TRAINING_DEALS, len(tables), *stream)
        self._generator = generator = np.random.default_rng(
            derive_seed(settings.seed, Purpose.TRAINING_CHOICES, *stream)
        )
        games = TrainingGames(tables, settings.games_by_table, seeds, policy.memory_size)
        self._games, self._pool = games, None
        if settings.pool_share:
            self._pool = Pool(policy, options, settings.pool_size, settings.pool_every)
            games.seat_opponent(self._pool.agent, settings.pool_share, settings.sample)
            stored |= self._pool.stored
        elif settings.opponent:
            games.seat_opponent(settings.opponent, 1, settings.sample)

        bfloat16 = _uses_bfloat16(settings.precision, device, self._is_built_in)
        setup = Setup(settings, policy, critic, games, generator, group, timed, bfloat16)
        self.ppo = PairedPPO(setup) if settings.advantages == "paired" else PPO(setup)
        super().__init__(stored, self.ppo.optimiser)
        self._warm_up()

    @property
    def policy(self) -> Policy:
        return self._average

    def start_from(self, start: Checkpoint, source: object) -> None:
        """The policy's weights must fit. A critic of the same kind is taken, for any table."""
        failure = (
            f"the weights of init {source}, a {start.architecture} with the options "
            f"{start.options}, do not fit this {self.policy._architecture}"
        )
        for policy in self.ppo.policy, self._average:
            set_weights({"policy": policy}, start.weights_of("policy"), failure)
        if (critic := load_critic(start, source)) and type(critic) is type(self.ppo.critic):
            for own in self.ppo.critic, self._average_critic:
                own.copy_from(critic)

    def update(self, number: int, share_done: float) -> tuple[int, dict[str, float]]:
        settings, ppo = self._settings, self.ppo
        if self._pool:
            self._pool.next_update(ppo.policy, number, self._generator)
        self._games.start_rollout(self._generator)
        # A user's network may draw on torch's generator. A seed for each update resumes exactly.
        seed = derive_seed(settings.seed, Purpose.DROPOUT, self._group.rank, number)
        with nullcontext() if self._is_built_in else seeded_torch(seed, self._device):
            metrics = ppo.update(share_done)
        for average, trained in (self._average, ppo.policy), (self._average_critic, ppo.critic):
            _move_towards(average, trained, 1 / (1 + settings.averaging * number))
        return settings.games * settings.rollout_steps * self._group.world_size, metrics

    def checkpoint(self, steps: int) -> Checkpoint:
        return Checkpoint(
            architecture=self.policy._architecture,
            options=self._options,
            critic_options=self._settings._critic_options,
            weights=get_weights({"policy": self._average, "critic": self._average_critic}),
            configs=self._settings.tables,
            steps=steps,
            fingerprint=None if self._is_built_in else self._fingerprint(),
        )

    def get_rank_state(self) -> dict[str, Any]:
        state = self._games.get_state() | {"generator": self._generator.bit_generator.state}
        return state if self._is_built_in else state | {"fingerprint": self._fingerprint()}

    def set_rank_state(self, state: Mapping[str, Any]) -> None:
        if "fingerprint" in state and distance(self._fingerprint(), state["fingerprint"]) > 1:
            raise another_class(self.policy._architecture)
        self._games.set_state(state)
        self._generator.bit_generator.state = state["generator"]

    def _fingerprint(self) -> list[float]:
        self._spare.load_state_dict(self._average.state_dict())
        return fingerprint(self._spare)

    def _warm_up(self) -> None:
        """Compile the kernels now, and not on the run's clock."""
        decisions = self._games.decisions()[1]
        decisions.legal.best(decisions.moves()[:, 0])
        self.ppo.estimate(self._games.states(np.arange(1)))
        _fused.warm_up()


def _uses_bfloat16(precision: str, device: torch.device, is_built_in: bool) -> bool:
    """Under "auto", only on a GPU that computes in it, for a network with float32 logits.

    A processor builds and keeps a bfloat16 kernel for every new shape, and the number of legal
    moves changes at every step. That is slower than float32, and takes more memory.
    """
    if precision != "auto":
        return precision == "bfloat16"
    return (
        is_built_in
        and device.type == "cuda"
        and torch.cuda.is_bf16_supported(including_emulation=False)
    )


@torch.no_grad()
def _move_towards(average: nn.Module, trained: nn.Module, share: float) -> None:
    """Each weight that learns goes that share of the way. The rest is copied."""
    for old, new in zip(average.parameters(), trained.parameters(), strict=True):
        old.copy_(old.lerp(new, share) if new.requires_grad else new)
    stored = average.state_dict(keep_vars=True)
    for name, latest in trained.named_buffers():
        if name in stored:
            stored[name].copy_(latest)

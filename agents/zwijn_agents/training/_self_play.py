"""Our own algorithm as a run sees it: PPO's parts are made here, averaged, and saved."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zwijn_agents._common.seeds import Purpose, derive_seed, derive_seeds
from zwijn_agents._storage.checkpoints import ROUND_CRITIC, Checkpoint
from zwijn_agents.networks import Critic, Policy, RaceScorer, _fused
from zwijn_agents.networks._base import Named, ask_critic, seeded_torch
from zwijn_agents.networks._loading import (
    another_class,
    check_storable,
    complete_options,
    construct,
    distance,
    find_class,
    fingerprint,
    frozen_copy,
    get_weights,
    is_built_in,
    make_network,
    set_weights,
)
from zwijn_agents.training._algorithm import Algorithm, ProcessGroup, Timer
from zwijn_agents.training._games import Pool, TrainingGames
from zwijn_agents.training._magnet import MagneticPPO
from zwijn_agents.training._paired import PairedPPO
from zwijn_agents.training._ppo import PPO, Setup
from zwijn_agents.training._settings import SELF, TrainSettings
from zwijn_agents.training._trial import try_network
from zwijn_agents.training._variants import games_by_table
from zwijn_env import InputError
from zwijn_env._internal import Array

_JOINED = {"near": 3, "shared": 2}  # the match critic's layers that read several seats side by side


class SelfPlay(Algorithm):
    """One rank's PPO, and the running averages of its networks, which are saved for play.

    The run has had `updates` so far. A new one may `start` from a checkpoint's networks.
    """

    def __init__(
        self,
        settings: TrainSettings,
        device: torch.device,
        group: ProcessGroup,
        timed: Timer,
        updates: int = 0,
        start: Checkpoint | None = None,
    ) -> None:
        self._settings, self._device, self._group = settings, device, group
        kinds = find_class(settings.policy, Policy), find_class(settings.critic, Critic)
        algo = find_class(settings.algo, PPO)
        self._is_built_in = all(map(is_built_in, (*kinds, algo)))
        self._options = {
            kind._setting: settings._options_of(kind._setting)
            if is_built_in(kind)
            else complete_options(kind, settings._options_of(kind._setting))
            for kind in (*kinds, algo)
        }
        if not is_built_in(kinds[0]):
            try_network(kinds[0], self._options["policy"], settings.optimiser, device)
        with seeded_torch(derive_seed(settings.seed, Purpose.WEIGHTS)):
            policy = make_network(kinds[0], self._options["policy"]).to(device)
            critic = make_network(kinds[1], self._options["critic"]).to(device)
        if start:
            _take_over(policy, start, settings.init)
            if start.critic_options and start.critic_kind == critic._architecture:
                _take_over(critic, start, settings.init)
        self._average = frozen_copy(policy, self._options["policy"])
        self._average_critic = frozen_copy(critic, self._options["critic"])
        stored: dict[str, nn.Module] = {"average": self._average}
        stored["average_critic"] = self._average_critic

        # With the updates in it, a run that goes on with more ranks replays no deal.
        stream, tables = (group.rank, updates), games_by_table(settings, group.rank)
        seeds = derive_seeds(settings.seed, Purpose.TRAINING_DEALS, len(tables), *stream)
        self._generator = generator = np.random.default_rng(
            derive_seed(settings.seed, Purpose.TRAINING_CHOICES, *stream)
        )
        self._games, self._pool = TrainingGames(tables, seeds, policy.memory_size), None
        shares: list[tuple[Any, float]] = [*settings._opponents.items()]
        if share := settings.pool_share:
            options = self._options["policy"]
            self._pool = Pool(policy, options, settings.pool_size, settings.pool_every)
            shares = [(self._pool.agent, share), (SELF, 1 - share)]
            stored |= self._pool.stored
        self._games.seat_opponents(shares, settings.sample)

        bfloat16 = _uses_bfloat16(settings.precision, device, self._is_built_in)
        setup = Setup(
            settings, policy, critic, self._games, generator, group, timed, bfloat16, self._average
        )
        with seeded_torch(derive_seed(settings.seed, Purpose.WEIGHTS, 1), device):
            self.ppo = construct(_with_additions(algo, settings), self._options["algo"], setup)
        if not hasattr(self.ppo, "setup"):
            raise InputError(f"{algo._architecture}.__init__ must call super().__init__(setup)")
        check_storable(self.ppo.to(device))
        super().__init__({"": self.ppo} | stored, self.ppo.optimiser)
        self._warm_up()

    @property
    def policy(self) -> Policy:
        return self._average

    def update(self, number: int, share_done: float) -> tuple[int, dict[str, float]]:
        settings, ppo, group = self._settings, self.ppo, self._group
        if self._pool:
            self._pool.next_update(ppo.policy, number, self._generator)
        self._games.start_rollout(self._generator)
        ppo.share_done = share_done
        ppo._logged.clear()
        # A user's code may draw on torch's generator. A seed for each update resumes exactly.
        seed = derive_seed(settings.seed, Purpose.DROPOUT, group.rank, number)
        with nullcontext() if self._is_built_in else seeded_torch(seed, self._device):
            ppo._update()
        # Averaged gradients do not keep buffers alike. Nor weights under SOAP, whose bases amplify
        # the rounding of unlike processors.
        tensors = ppo.state_dict(keep_vars=True).values()
        if settings.optimiser == "soap":
            group.average([weight.detach() for weight in tensors if weight.requires_grad])
        group.copy_from_rank_0([tensor for tensor in tensors if not tensor.requires_grad])
        for average, trained in (self._average, ppo.policy), (self._average_critic, ppo.critic):
            move_towards(average, trained, 1 / (1 + settings.averaging * number))
        logged = group.gather({name: _finite(values) for name, values in ppo._logged.items()})
        joined = {
            name: np.concatenate([rank.get(name, ()) for rank in logged])
            for name in sorted({name for rank in logged for name in rank})
        }
        metrics = {name: float(values.mean()) for name, values in joined.items() if len(values)}
        return settings.games * settings.rollout_steps * group.world_size, metrics

    def checkpoint(self, steps: int) -> Checkpoint:
        settings, critic = self._settings, self._average_critic
        critic_options = self._options["critic"]
        if not is_built_in(critic):
            critic_options = {"seats": max(settings.players), "options": critic_options}
            critic_options["fingerprint"] = self._fingerprint(critic)
        kind = {} if critic._architecture == ROUND_CRITIC else {"kind": critic._architecture}
        return Checkpoint(
            architecture=self.policy._architecture,
            options=self._options["policy"],
            critic_options=critic_options | kind,
            weights=get_weights({"policy": self._average, "critic": critic}),
            configs=settings._played_tables,
            steps=steps,
            fingerprint=None if is_built_in(self.policy) else self._fingerprint(self.policy),
            variants=settings._game_settings if settings.variants else None,
        )

    def get_rank_state(self) -> dict[str, Any]:
        state = self._games.get_state() | {"generator": self._generator.bit_generator.state}
        if not is_built_in(self.policy):
            state["fingerprint"] = self._fingerprint(self.policy)
        return state

    def set_rank_state(self, state: Mapping[str, Any]) -> None:
        stored = state.get("fingerprint")
        if stored and distance(self._fingerprint(self.policy), stored) > 1:
            raise another_class(self.policy._architecture)
        if sum(map(len, state["positions"])) == len(self._games):  # or they are divided otherwise
            self._games.set_state(state)
            self._generator.bit_generator.state = state["generator"]

    def _fingerprint(self, network: Named) -> list[float]:
        return fingerprint(frozen_copy(network, self._options[network._setting]).cpu())

    def _warm_up(self) -> None:
        """Compile the kernels now, and not on the run's clock."""
        decisions = self._games.decisions()[1]
        decisions.legal.best(decisions.moves()[:, 0])
        if isinstance(self.policy, RaceScorer):
            decisions.race()
        if is_built_in(self._average_critic):
            ask_critic(self._average_critic, self._games.states(np.arange(1)))
        _fused.warm_up()


def _with_additions(algo: type[PPO], settings: TrainSettings) -> type[PPO]:
    """Ours go between a user's class and plain PPO, so that its `super()` reaches them."""
    wanted = {PairedPPO: settings.advantages == "paired", MagneticPPO: settings.magnet}
    additions = [addition for addition, is_wanted in wanted.items() if is_wanted]
    bases: tuple[type, ...] = (*additions, algo) if algo is PPO else (algo, *additions)
    return type(algo.__name__, bases, {"_architecture": algo._architecture}, findable=False)


def _take_over(network: Named, start: Checkpoint, source: object) -> None:
    """The weights must fit. A built-in network may gain the rules, seats and wider layers."""
    part, (name, options, _) = network._setting, start.class_of(network._setting)
    weights = start.weights_of(part)
    if is_built_in(network):
        own = get_weights({part: network})
        weights = {key: own[key] for key in own if key == f"{part}.rules.weight"} | weights
        for key in own.keys() & weights.keys() if name == network._architecture else ():
            weights[key] = _grown(weights[key], own[key], _JOINED.get(key.split(".")[1], 1))
    failure = f"the weights of init {source}, a {name} with the options {options}, do not fit"
    set_weights({part: network}, weights, f"{failure} this {network._architecture}")


def _grown(old: Array, new: Array, joined: int) -> Array:
    """The old units keep their answers, since they ignore the new ones at first."""
    before, after = (w.reshape(len(w), joined if w.ndim > 1 else 1, -1) for w in (old, new.copy()))
    rows, _, columns = np.minimum(before.shape, after.shape)
    after[:rows] = 0
    after[:rows, :, :columns] = before[:rows, :, :columns]
    return after.reshape(new.shape)


def _finite(values: list[Tensor]) -> Any:
    joined = torch.cat([value.cpu() for value in values]).double()
    return joined[joined.isfinite()].numpy()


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
def move_towards(average: nn.Module, trained: nn.Module, share: float) -> None:
    """Each weight that learns goes that share of the way. The rest is copied."""
    for old, new in zip(average.parameters(), trained.parameters(), strict=True):
        old.copy_(old.lerp(new, share) if new.requires_grad else new)
    stored = average.state_dict(keep_vars=True)
    for name, latest in trained.named_buffers():
        if name in stored:
            stored[name].copy_(latest)

"""The networks of a run, their optimiser, and their running averages, which are saved for play."""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor

from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._storage.checkpoints import BUILT_IN, Checkpoint
from zwijn_agents.features._decisions import Decisions
from zwijn_agents.networks._built_in import make_critic
from zwijn_agents.networks._fused import log_softmax_by_row
from zwijn_agents.networks._loading import (
    check_trainable,
    find_class,
    find_mismatches,
    frozen_copy,
    load_critic,
    make_policy,
    set_weights,
)
from zwijn_agents.networks._policy import call_policy, seeded_torch
from zwijn_agents.training._settings import TrainSettings
from zwijn_agents.training._soap import Soap
from zwijn_env import InputError
from zwijn_env._internal import Array


def uses_bfloat16(precision: str, device: torch.device, is_built_in: bool) -> bool:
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


class Learner:
    def __init__(self, settings: TrainSettings, device: torch.device) -> None:
        self.device = device
        assert settings.policy is not None
        kind = find_class(settings.policy)
        self._bfloat16 = uses_bfloat16(settings.precision, device, kind._architecture in BUILT_IN)
        with seeded_torch(derive_seed(settings.seed, Purpose.WEIGHTS)):
            self.policy = make_policy(kind, settings._network_options).to(device)
            self.critic = make_critic(**settings._critic_options).to(device)
        if kind._architecture not in BUILT_IN:
            check_trainable(self.policy, settings._network_options)
        self.average_policy = frozen_copy(self.policy, settings._network_options)
        self.average_critic = copy.deepcopy(self.critic).requires_grad_(False)
        every_weight = (*self.policy.parameters(), *self.critic.parameters())
        self.weights = [weight for weight in every_weight if weight.requires_grad]
        self.optimiser = (
            Soap(self.weights)
            if settings.optimiser == "soap"
            else torch.optim.Adam(self.weights, betas=(0.9, 0.99), eps=1e-6, fused=True)
        )

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def log_probs(
        self, turns: Sequence[Decisions], memory: Array, training: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The log-probability of every legal move of the turns, and the memory after the last.

        Each turn goes on with the first rows of the turn before it. Dropout and batch
        normalisation are in training mode only with `training`.
        """
        logits, remembered = [], self.tensor(memory)
        for turn in turns:
            mode = training and len(turn) > 1  # batch normalisation cannot learn from one row
            if self.policy.training != mode:
                self.policy.train(mode)
            with self._precision():
                more, remembered = call_policy(self.policy, turn, remembered[: len(turn)])
            logits.append(more)
        if len(turns) == 1:
            return log_softmax_by_row(more, self.tensor(turn.legal.rows), len(turn)), remembered
        counts = np.concatenate([turn.legal.counts for turn in turns])
        rows = self.tensor(np.repeat(np.arange(len(counts)), counts))
        return log_softmax_by_row(torch.cat(logits), rows, len(counts)), remembered

    def values(self, states: Tensor) -> Tensor:
        """A value for every seat, from the mover on."""
        with self._precision():
            values: Tensor = self.critic(states)
        return values

    def dense_gradients(self) -> list[Tensor]:
        """One for every weight, used or not, so that all ranks average the same list."""
        gradients = []
        for weight in self.weights:
            weight.grad = (
                torch.zeros_like(weight) if weight.grad is None else weight.grad.to_dense()
            )
            gradients.append(weight.grad)
        return gradients

    def descend(self, gradients: list[Tensor], learning_rate: float, max_norm: float) -> None:
        """Clip the gradients, take the optimiser's step, and forget them."""
        # They seldom need clipping, and this finds that out sooner than the clipping itself.
        if torch.cat([gradient.reshape(-1) for gradient in gradients]).norm() > 0.99 * max_norm:
            torch.nn.utils.clip_grad_norm_(self.weights, max_norm)
        self.optimiser.param_groups[0]["lr"] = learning_rate
        self.optimiser.step()
        for weight in self.weights:
            weight.grad = None

    @torch.no_grad()
    def update_averages(self, share_of_new: float) -> None:
        """Move each averaged weight that far towards the trained one. The rest is copied."""
        for mean, trained in (self.average_policy, self.policy), (self.average_critic, self.critic):
            for old, new in zip(mean.parameters(), trained.parameters(), strict=True):
                old.copy_(old.lerp(new, share_of_new) if new.requires_grad else new)
            stored = mean.state_dict(keep_vars=True)
            for name, latest in trained.named_buffers():
                if name in stored:
                    stored[name].copy_(latest)

    def _precision(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16) if self._bfloat16 else nullcontext()


@torch.no_grad()
def copy_weights(learner: Learner, start: Checkpoint, source: object) -> None:
    """The policy's must fit as they are. A critic of the same kind is taken, for any table."""
    weights = start.weights_of("policy")
    if mismatches := find_mismatches({"policy": learner.policy}, weights):
        raise InputError(
            f"the weights of init {source}, a {start.architecture} with the options "
            f"{start.options}, do not fit this {learner.policy._architecture}: {mismatches}"
        )
    for policy in (learner.policy, learner.average_policy):
        set_weights({"policy": policy}, weights)
    if (critic := load_critic(start, source)) and type(critic) is type(learner.critic):
        for own in (learner.critic, learner.average_critic):
            own.copy_from(critic)

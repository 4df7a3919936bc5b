"""The trial before a run: a user's network goes the whole way, so that it fails now or never."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from zwijn_agents._common.errors import is_from_users_code, one_line
from zwijn_agents.features._decisions import Decisions
from zwijn_agents.networks import Policy
from zwijn_agents.networks._base import TorchNetwork, seeded_torch
from zwijn_agents.networks._loading import (
    answers_in_fixed_turns,
    distance,
    fingerprint,
    get_weights,
    make_network,
    rebuild,
)
from zwijn_agents.training._optimisers import OPTIMISERS, dense_gradients
from zwijn_env import BatchEnv, InputError


def try_network(
    kind: type[Policy], options: Mapping[str, Any], optimiser: str, device: torch.device
) -> None:
    """Learn, save, load and play, with a network and random numbers that the run does not use."""
    name = kind._architecture
    with seeded_torch(1, device):  # `rebuild` has another seed, which shows what was not saved
        policy = make_network(kind, options).to(device)
        with _stage(f"{name} cannot learn"):
            _learn(policy, optimiser)
        with _stage(f"{name} cannot be saved"):
            weights = get_weights({"policy": policy}).items()
            saved = safetensors.numpy.save({key: array.copy(order="C") for key, array in weights})
        with _stage(f"{name} cannot be loaded once it has learned"):
            loaded = rebuild(kind, options, safetensors.numpy.load(saved))
        if distance(fingerprint(loaded), fingerprint(policy.cpu())) > 1:
            raise InputError(
                f"{name} depends on values that its state_dict lacks, so its checkpoint would "
                "play otherwise. Keep layers in an nn.ModuleList, and tensors in persistent buffers"
            )
        with _stage(f"{name} cannot play a single turn"):
            step, memory = BatchEnv(1, seed=0).reset(), np.zeros((1, policy.memory_size), "f4")
            turn = Decisions(step.observation, step.action_mask, np.arange(1))
            if not np.isfinite(TorchNetwork(loaded).logits(turn, memory)[0]).all():
                raise InputError("a legal move's logit is not finite")


def _learn(policy: Policy, optimiser_name: str) -> None:
    weights = {key: weight for key, weight in policy.named_parameters() if weight.requires_grad}
    optimiser = OPTIMISERS[optimiser_name](list(weights.values()))
    policy.train()
    for _ in range(2):  # the second fails if the network has kept a part of the first one's graph
        turns = answers_in_fixed_turns(policy)
        logits = torch.cat(list(turns)) if policy.memory_size else next(turns)
        if not logits.requires_grad:
            raise InputError("its logits carry no gradient")
        logits.logsumexp(dim=0).backward()
        for key, gradient in zip(weights, dense_gradients(weights.values()), strict=True):
            if not gradient.isfinite().all():
                raise InputError(f"the gradient of {key} is not finite")
        optimiser.step()
        optimiser.zero_grad()
    policy.eval()


@contextlib.contextmanager
def _stage(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_from_users_code(error):
            raise InputError(f"{failure}: {one_line(error)}") from error
        error.add_note(f"{failure}.")  # its own traceback says the most
        raise

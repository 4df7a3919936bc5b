"""Between networks and the named arrays that files hold."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from zwijn_agents._architectures import BUILT_IN
from zwijn_agents._checkpoints import Checkpoint, tell_misfits
from zwijn_agents._errors import one_line
from zwijn_agents.networks._critics import Critic, make_critic
from zwijn_agents.networks._generator import seeded_torch
from zwijn_agents.networks._making import defined_class, make_policy
from zwijn_agents.networks._policy import DEFINED, Policy, device_of
from zwijn_env import InputError
from zwijn_env._internal import Array

_Network = TypeVar("_Network", bound=nn.Module)


def as_array(tensor: Tensor) -> Array:
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def get_weights(networks: Mapping[str, nn.Module]) -> dict[str, Array]:
    """Every weight and buffer, each under its network's name. They may be views."""
    return {
        f"{prefix}.{name}": as_array(tensor)
        for prefix, network in networks.items()
        for name, tensor in network.state_dict().items()
    }


def find_misfits(networks: Mapping[str, nn.Module], weights: Mapping[str, Array]) -> str:
    """How the weights differ from what these networks need, in words. Empty if they fit."""
    needed = {
        f"{prefix}.{name}": list(tensor.shape)
        for prefix, network in networks.items()
        for name, tensor in network.state_dict().items()
    }
    return tell_misfits(needed, weights)


def set_weights(networks: Mapping[str, nn.Module], weights: Mapping[str, Array]) -> None:
    """The weights must fit: ask `find_misfits` first."""
    for prefix, network in networks.items():
        names = network.state_dict()
        network.load_state_dict(
            {name: torch.tensor(weights[f"{prefix}.{name}"], device="cpu") for name in names}
        )


def is_finite(network: nn.Module) -> bool:
    """A buffer may hold an infinity, as an attention mask does."""
    return all(weight.isfinite().all() for weight in network.parameters()) and not any(
        buffer.isnan().any() for buffer in network.buffers()
    )


def load_policy(checkpoint: Checkpoint, source: object) -> Policy:
    """A checkpoint's policy, ready to play. `source` is what messages call it."""
    name = checkpoint.architecture
    if name in BUILT_IN:
        policy = _empty(DEFINED[name], checkpoint.options, source)
        failure = f"{source} is damaged: its weights do not fit a {name}"
    else:
        try:
            kind = defined_class(name)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        with seeded_torch(0), torch.device("cpu"):
            policy = make_policy(kind, checkpoint.options)
        failure = f"the weights of {source} do not fit {name}, which must be defined as in training"
    _fill("policy", policy, checkpoint, source, failure)
    return policy


def load_critic(checkpoint: Checkpoint, source: object) -> Critic | None:
    if not checkpoint.critic_options:
        return None
    critic = _empty(make_critic, checkpoint.critic_options, source)
    _fill("critic", critic, checkpoint, source, f"{source} is damaged: its critic does not fit")
    return critic


def _empty(kind: Callable[..., _Network], options: Mapping[str, Any], source: object) -> _Network:
    try:
        with torch.device("meta"):  # takes no memory for wrong sizes, and no random numbers
            return kind(**options)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = one_line(error)[:200]
        raise InputError(f"{source} is damaged: its header does not fit ({cause})") from None


def _fill(
    part: str, network: nn.Module, checkpoint: Checkpoint, source: object, failure: str
) -> None:
    weights = checkpoint.weights_of(part)
    if misfits := find_misfits({part: network}, weights):
        raise InputError(f"{failure}: {misfits}")
    if device_of(network).type == "meta":
        network.to_empty(device="cpu").float()
    set_weights({part: network}, weights)
    network.requires_grad_(False).eval()
    if not is_finite(network):
        raise InputError(f"{source} is damaged: some weights are not finite")

"""Between networks and the named arrays that files hold."""

import copy
import inspect
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, TypeGuard, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from zwijn_agents._common.errors import one_line, users_code
from zwijn_agents._common.imports import import_module
from zwijn_agents._storage.checkpoints import BUILT_IN, Checkpoint, format_mismatches
from zwijn_agents.features._decisions import Decisions
from zwijn_agents.networks._built_in import Critic, make_critic
from zwijn_agents.networks._policy import DEFINED, Policy, call_policy, device_of, seeded_torch
from zwijn_env import BatchEnv, InputError
from zwijn_env._internal import Array, check_integer, suggest

_SCRIPT = "__main__"
_TRIAL_ROWS = 7


def defined_class(name: str) -> type[Policy]:
    """The class of that name among those that this process has defined. It imports nothing."""
    if name in DEFINED:
        return DEFINED[name]
    module, colon, own_name = name.partition(":")
    if not colon:
        raise InputError(
            f"no network is called {name!r}; {suggest(name, BUILT_IN)} (or give module:Class)"
        )
    # A file's classes are in __main__ when it is run, and under its own name when it is imported.
    same = [
        kind
        for kind in DEFINED.values()
        if kind.__qualname__ == own_name and _SCRIPT in (module, kind.__module__)
    ]
    if len(same) == 1:
        return same[0]
    advice = "MODULE, for the one file that defines it" if module == _SCRIPT else module
    raise InputError(
        f"the network {name} is not defined in this process. If you trust its code, add "
        f"--import {advice}; in Python, import or define the class first"
    )


def find_class(policy: str | type) -> type[Policy]:
    """The class that the `policy` setting names. Unlike a checkpoint, that may cause an import."""
    found: object = policy
    if isinstance(policy, str):
        module_name, colon, own_name = policy.partition(":")
        if not colon or module_name == _SCRIPT:
            return defined_class(policy)
        module = import_module(module_name, f"cannot find the network {policy}")
        try:
            found = DEFINED[policy] if "<locals>" in own_name else attrgetter(own_name)(module)
        except (AttributeError, KeyError):
            own = [name for name, value in vars(module).items() if _is_policy(value)]
            advice = suggest(own_name, own) if own else "it has no subclass of Policy"
            raise InputError(f"cannot find the network {policy} in its module; {advice}") from None
    if not _is_policy(found):
        name = policy if isinstance(policy, str) else policy.__qualname__
        raise InputError(f"the network {name} must be a subclass of zwijn_agents.networks.Policy")
    DEFINED[found._architecture] = found  # of classes that share a name, this is the one to load
    return found


def _is_policy(value: object) -> TypeGuard[type[Policy]]:
    return isinstance(value, type) and issubclass(value, Policy) and value is not Policy


def make_policy(kind: type[Policy], options: Mapping[str, Any]) -> Policy:
    """A new network in evaluation mode, tried on one batch. This draws on torch's generator."""
    name, arguments = kind._architecture, _check_options(kind, options)
    try:
        with users_code(f"the network {name}"):
            policy = kind(**arguments)
            policy.eval()
    except TypeError as error:  # a constructor may pass its keywords on to its parent's
        for option in options:
            if f"unexpected keyword argument {option!r}" in str(error):
                raise InputError(f"{name} has no option {option!r}: {error}") from None
        raise
    if torch.get_default_dtype() != torch.float32:  # the inputs are float32 all the same
        policy.float()
    _check_form(policy)
    with torch.no_grad():  # this also gives lazy modules their weights
        if not _trial_logits(policy).isfinite().all():
            raise InputError(f"{name} must give every legal move a finite logit")
    for key, value in policy.state_dict().items():
        if not isinstance(value, torch.Tensor) or value.is_complex():
            raise InputError(
                f"{name} has {key} in its state_dict, and a checkpoint holds only real tensors; "
                "keep other state in a buffer, and complex numbers as pairs"
            )
    return policy


def frozen_copy(policy: Policy, options: Mapping[str, Any]) -> Policy:
    """A network with the same weights, which does not learn."""
    if policy._architecture in BUILT_IN:
        twin = copy.deepcopy(policy)
    else:  # a deep copy of a closure would still call the original
        with seeded_torch(0):
            twin = make_policy(type(policy), options).to(device_of(policy))
        twin.load_state_dict(policy.state_dict())
    twin.requires_grad_(False)
    return twin


def check_trainable(policy: Policy, options: Mapping[str, Any]) -> None:
    """Refuse a network that would not learn, or whose checkpoint would be another network."""
    name, twin = policy._architecture, frozen_copy(policy, options)
    with seeded_torch(0, device_of(policy)):
        logits = _trial_logits(policy)
    with seeded_torch(0, device_of(policy)):
        twin_logits = _trial_logits(twin)
    if not logits.requires_grad:
        raise InputError(f"the logits of {name} carry no gradient, so it cannot learn")
    if (logits - twin_logits).abs().max() > 1e-3 * logits.abs().max():
        raise InputError(
            f"{name} depends on random values that its state_dict lacks, so its checkpoint would "
            "play otherwise. Keep layers in an nn.ModuleList, and tensors in persistent buffers"
        )


def _trial_logits(policy: Policy) -> torch.Tensor:
    step = BatchEnv(_TRIAL_ROWS, seed=0).reset()
    trial = Decisions(step.observation, step.action_mask.view(bool), np.arange(_TRIAL_ROWS))
    size, device = (_TRIAL_ROWS, policy.memory_size), device_of(policy)
    return call_policy(policy, trial, torch.zeros(size, dtype=torch.float32, device=device))[0]


def _check_options(kind: type[Policy], options: Mapping[str, Any]) -> dict[str, Any]:
    """The constructor's arguments. Files have no tuples, so a list becomes one like its default."""
    parameters = inspect.signature(kind).parameters.values()
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    takes_any = kind.__init__ is not Policy.__init__ and any(
        p.kind == p.VAR_KEYWORD for p in parameters
    )
    for option in options:
        if option not in named and not takes_any:
            known = f"its options are {', '.join(named)}" if named else "it takes none"
            raise InputError(f"{kind._architecture} has no option {option!r}; {known}")
    arguments = dict(options)
    for name, parameter in named.items():
        if name not in options and parameter.default is parameter.empty:
            raise InputError(
                f"{kind._architecture} needs the option {name!r}; add --policy-options {name}=VALUE"
            )
        if isinstance(parameter.default, tuple) and isinstance(options.get(name), list):
            arguments[name] = tuple(options[name])
    return arguments


def _check_form(policy: Policy) -> None:
    name = policy._architecture
    check_integer(f"the memory_size of {name}", policy.memory_size, 0)
    wanted = ("inputs", "memory") if policy.memory_size else ("inputs",)
    try:
        inspect.signature(policy.forward).bind(*wanted)
        fits = type(policy).forward is not Policy.forward
    except TypeError:
        fits = False
    if not fits:
        raise InputError(
            f"{name} has a memory_size of {policy.memory_size}, so it needs a method "
            f"forward(self, {', '.join(wanted)})"
        )
    if not any(weight.requires_grad for weight in policy.parameters()):
        raise InputError(f"{name} has no weights to learn; its layers must be attributes of it")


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


def find_mismatches(networks: Mapping[str, nn.Module], weights: Mapping[str, Array]) -> str:
    """How the weights differ from what these networks need, in words. Empty if they fit."""
    needed = {
        f"{prefix}.{name}": list(tensor.shape)
        for prefix, network in networks.items()
        for name, tensor in network.state_dict().items()
    }
    return format_mismatches(needed, weights)


def set_weights(networks: Mapping[str, nn.Module], weights: Mapping[str, Array]) -> None:
    """The weights must fit: ask `find_mismatches` first."""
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
    if mismatches := find_mismatches({part: network}, weights):
        raise InputError(f"{failure}: {mismatches}")
    if device_of(network).type == "meta":
        network.to_empty(device="cpu").float()
    set_weights({part: network}, weights)
    network.requires_grad_(False).eval()
    if not is_finite(network):
        raise InputError(f"{source} is damaged: some weights are not finite")

"""From a name to a class, from its options to a network, and from a checkpoint to its weights.

A name does not settle which class is meant: a factory function makes many of one name, and so does
a notebook. Nor does the code, which may be edited in ways that change nothing. So a checkpoint of a
user's network holds a fingerprint, its logits in some fixed turns, and a class must give the same.
"""

import contextlib
import copy
import functools
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any, TypeGuard, TypeVar
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn

from zwijn_agents._common.errors import import_module, one_line, users_code
from zwijn_agents._storage.checkpoints import BUILT_IN, Checkpoint, format_mismatches
from zwijn_agents.features._decisions import Decisions, split_forced
from zwijn_agents.networks._built_in import Critic, make_critic
from zwijn_agents.networks._policy import DEFINED, Policy, call_policy, device_of, seeded_torch
from zwijn_env import BatchEnv, InputError
from zwijn_env._internal import Array, check_integer, suggest

_Network = TypeVar("_Network", bound=nn.Module)

_SCRIPT = "__main__"
_FIXED_TURNS, _FIXED_ROWS, _MOVES_BETWEEN = 8, 7, 9  # fingerprints in files depend on these
_TOLERANCE = 1e-2  # of a fingerprint's largest logit. Processors differ by far less


# Classes.


def find_class(policy: str | type) -> type[Policy]:
    """The class that the `policy` setting names. Unlike a checkpoint, that may cause an import."""
    found: object = policy
    if isinstance(policy, str):
        module_name, colon, own_name = policy.partition(":")
        if not colon or module_name == _SCRIPT:
            return defined_class(policy)
        module = import_module(module_name, f"cannot find the network {policy}")
        try:
            found = defined_class(policy) if "<locals>" in policy else attrgetter(own_name)(module)
        except (AttributeError, InputError):
            own = [name for name, value in vars(module).items() if _is_policy(value)]
            advice = suggest(own_name, own) if own else "it has no subclass of Policy"
            raise InputError(f"cannot find the network {policy} in its module; {advice}") from None
    if not _is_policy(found):
        name = policy if isinstance(policy, str) else policy.__qualname__
        raise InputError(f"the network {name} must be a subclass of zwijn_agents.networks.Policy")
    DEFINED.append(found)  # from now on, its name means this class first
    return found


def defined_class(name: str) -> type[Policy]:
    """The latest class of that name that this process has defined or found. It imports nothing."""
    return _classes_called(name)[0]


def _classes_called(name: str) -> list[type[Policy]]:
    """The latest first."""
    kinds = list(dict.fromkeys(reversed(DEFINED)))
    if same := [kind for kind in kinds if kind._architecture == name]:
        return same
    module, colon, own_name = name.partition(":")
    if not colon:
        raise InputError(
            f"no network is called {name!r}; {suggest(name, BUILT_IN)} (or give module:Class)"
        )
    # A file's classes are in __main__ when it is run, and under its own name when it is imported.
    same = [
        kind
        for kind in kinds
        if kind._architecture.endswith(f":{own_name}") and _SCRIPT in (module, kind.__module__)
    ]
    if len({kind.__module__ for kind in same}) == 1:
        return same
    advice = "MODULE, for the one file that defines it" if module == _SCRIPT else module
    raise InputError(
        f"the network {name} is not defined in this process. If you trust its code, add "
        f"--import {advice}; in Python, import or define the class first"
    )


def _is_policy(value: object) -> TypeGuard[type[Policy]]:
    return isinstance(value, type) and issubclass(value, Policy) and value is not Policy


# Options.


def complete_options(kind: type[Policy], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as JSON data, with every default that is plain data.

    That includes those of a parent, where the class hands its `**options` on.
    """
    defaults = _defaults(kind)
    found = {name: defaults[name] for name in _keywords(kind) if name in defaults}
    if _takes_any_keyword(kind):
        marker = object()
        for name, value in _given_to_parents(kind, _arguments(kind, options)).items():
            marked = _arguments(kind, options) | {name: marker}
            if _given_to_parents(kind, marked).get(name) is marker:  # an option would arrive
                found[name] = value
    complete = {}
    for name, value in found.items():
        with contextlib.suppress(TypeError, ValueError):
            stored = json.loads(json.dumps(value))
            restored = _with_tuples(stored, defaults.get(name))
            if restored == value and repr(restored) == repr(value):  # an Enum would lose its type
                complete[name] = stored
    return complete | dict(options)


def _arguments(kind: type[Policy], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as the constructor gets them."""
    name, keywords, defaults = kind._architecture, _keywords(kind), _defaults(kind)
    for option in options:
        if option not in keywords and not _takes_any_keyword(kind):
            known = f"its options are {', '.join(keywords)}" if keywords else "it takes none"
            raise InputError(f"{name} has no option {option!r}; {known}")
    for option, parameter in keywords.items():
        if option not in options and parameter.default is parameter.empty:
            raise InputError(
                f"{name} needs the option {option!r}; add --policy-options {option}=VALUE"
            )
    return {option: _with_tuples(value, defaults.get(option)) for option, value in options.items()}


def _with_tuples(value: Any, default: Any) -> Any:
    """A copy of JSON data, which has no tuples, with one wherever the default has one."""
    if isinstance(value, dict) and isinstance(default, dict):
        return {key: _with_tuples(item, default.get(key)) for key, item in value.items()}
    if isinstance(value, list) and isinstance(default, list | tuple):
        patterns = [*default, *default[-1:] * len(value)] or [None] * len(value)
        items = list(map(_with_tuples, value, patterns))
        return tuple(items) if isinstance(default, tuple) else items
    return copy.deepcopy(value)


def _constructors(kind: type) -> list[type[Any]]:
    """The class and its parents, as far as they have a constructor of their own."""
    return [own for own in kind.__mro__ if "__init__" in vars(own) and own not in Policy.__mro__]


def _keywords(kind: type) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(kind).parameters.values()
    return {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _takes_any_keyword(kind: type) -> bool:
    parameters = inspect.signature(kind).parameters.values()
    return bool(_constructors(kind)) and any(p.kind == p.VAR_KEYWORD for p in parameters)


def _defaults(kind: type) -> dict[str, Any]:
    """Of the class, or else of its nearest parent."""
    return {
        name: parameter.default
        for own in reversed(_constructors(kind))
        for name, parameter in _keywords(own).items()
        if parameter.default is not parameter.empty
    }


def _given_to_parents(kind: type[Policy], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What the constructors take when a network is made, defaults included.

    Only making one shows it: a class may fix an option of its parent's, or have its own default.
    """
    given: dict[str, Any] = {}

    def noting(constructor: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(constructor)
        def noted(network: object, /, *args: Any, **keywords: Any) -> None:
            if type(network) is kind:  # and not a part of it
                call = inspect.signature(constructor).bind(network, *args, **keywords)
                call.apply_defaults()
                for name, value in call.arguments.items():
                    given.setdefault(name, value)
            constructor(network, *args, **keywords)

        return noted

    # If the class fails with the real options, `make_policy` says so.
    with seeded_torch(0), contextlib.suppress(Exception), contextlib.ExitStack() as stack:
        for own in _constructors(kind):
            stack.enter_context(mock.patch.object(own, "__init__", noting(own.__init__)))
        kind(**arguments)
    return given


# Networks.


def make_policy(kind: type[Policy], options: Mapping[str, Any]) -> Policy:
    """A new network in evaluation mode, tried on one batch. This draws on torch's generator."""
    name, arguments = kind._architecture, _arguments(kind, options)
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
        if not next(logits_in_fixed_turns(policy)).isfinite().all():
            raise InputError(f"{name} must give every legal move a finite logit")
    for key, value in policy.state_dict(keep_vars=True).items():
        if nn.parameter.is_lazy(value):
            raise InputError(
                f"{name} has a lazy layer that its forward does not use in play, so {key} has no "
                "shape; remove that layer, or give it its sizes"
            )
        if not isinstance(value, Tensor) or value.is_complex():
            raise InputError(
                f"{name} has {key} in its state_dict, and a checkpoint holds only real tensors; "
                "keep other state in a buffer, and complex numbers as pairs"
            )
    return policy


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


def frozen_copy(policy: Policy, options: Mapping[str, Any]) -> Policy:
    """A network with the same weights, which does not learn."""
    with seeded_torch(0):  # made anew, since a deep copy of a closure would call the original
        twin = make_policy(type(policy), options).to(device_of(policy))
    twin.load_state_dict(policy.state_dict())
    twin.requires_grad_(False)
    return twin


def is_finite(network: nn.Module) -> bool:
    """A buffer may hold an infinity, as an attention mask does."""
    return all(weight.isfinite().all() for weight in network.parameters()) and not any(
        buffer.isnan().any() for buffer in network.buffers()
    )


# Weights.


def as_array(tensor: Tensor) -> Array:
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _named_tensors(networks: Mapping[str, nn.Module]) -> dict[str, Tensor]:
    return {
        f"{prefix}.{name}": tensor
        for prefix, network in networks.items()
        for name, tensor in network.state_dict().items()
    }


def get_weights(networks: Mapping[str, nn.Module]) -> dict[str, Array]:
    """Every weight and buffer, each under its network's name. They may be views."""
    return {name: as_array(tensor) for name, tensor in _named_tensors(networks).items()}


def set_weights(
    networks: Mapping[str, nn.Module], weights: Mapping[str, Array], failure: str
) -> None:
    """If they do not fit, the error says `failure`, and then how they differ."""
    needed = {name: list(tensor.shape) for name, tensor in _named_tensors(networks).items()}
    if mismatches := format_mismatches(needed, weights):
        raise InputError(f"{failure}: {mismatches}")
    for prefix, network in networks.items():
        if device_of(network).type == "meta":
            network.to_empty(device="cpu").float()
        names = network.state_dict()
        network.load_state_dict(
            {name: torch.tensor(weights[f"{prefix}.{name}"], device="cpu") for name in names}
        )


def rebuild(kind: type[Policy], options: Mapping[str, Any], weights: Mapping[str, Array]) -> Policy:
    """A user's network with these weights, on the processor."""
    with seeded_torch(0), torch.device("cpu"):
        policy = make_policy(kind, options)
    failure = f"the weights do not fit {kind._architecture}, which must be defined as in training"
    set_weights({"policy": policy}, weights, failure)
    return policy


# Fingerprints.


@functools.cache
def _fixed_turns() -> list[Decisions]:
    """Turns with a choice, from all over a round. The environment's version fixes them."""
    games, turns = BatchEnv(4 * _FIXED_ROWS, seed=0), []
    step = games.reset()
    for _ in range(_FIXED_TURNS):
        rows = split_forced(step.observation, step.action_mask)[1][:_FIXED_ROWS]
        turns.append(Decisions(step.observation, step.action_mask, rows))
        for _ in range(_MOVES_BETWEEN):
            step = games.step(step.action_mask.cumsum(axis=1).argmax(axis=1))  # the last legal one
    return turns


def logits_in_fixed_turns(policy: Policy) -> Iterator[Tensor]:
    """Of the legal moves of each. A memory goes on from one to the next."""
    size = _FIXED_ROWS, policy.memory_size
    memory = torch.zeros(size, dtype=torch.float32, device=device_of(policy))
    for turn in _fixed_turns():
        logits, memory = call_policy(policy, turn, memory)
        yield logits


def fingerprint(policy: Policy) -> list[float]:
    """Playing may change a network's buffers, so give it one that is not used afterwards."""
    with (
        seeded_torch(0),
        torch.no_grad(),
        torch.device("cpu"),
        torch.autocast("cpu", enabled=False),
    ):
        turns = [logits.nan_to_num(0, 0, 0) for logits in logits_in_fixed_turns(policy)]
    return torch.cat([logits - logits.mean() for logits in turns]).tolist()


def distance(found: list[float], stored: list[float]) -> float:
    """Between two fingerprints. Up to 1, it may be rounding."""
    if len(found) != len(stored):
        return np.inf
    allowed = _TOLERANCE * np.abs(stored).max() + 1e-6
    return float(np.abs(np.subtract(found, stored)).max() / allowed)


def class_of(checkpoint: Checkpoint, source: object) -> type[Policy]:
    """Of the classes with the checkpoint's name, the one that plays as it did in training.

    Without a fingerprint, that is the latest that fits its weights.
    """
    name, stored = checkpoint.architecture, checkpoint.fingerprint
    if name in BUILT_IN:
        return defined_class(name)
    distances, errors = {}, []
    try:
        for kind in _classes_called(name):
            try:
                policy = rebuild(kind, checkpoint.options, checkpoint.weights_of("policy"))
                distances[kind] = distance(fingerprint(policy), stored) if stored else 0
            except Exception as error:  # an earlier class may fit
                errors.append(error)
            if distances.get(kind) == 0:
                break
        if not distances:
            raise errors[0]
        if min(distances.values()) > 1:
            raise another_class(name)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return min(distances, key=distances.__getitem__)


def another_class(name: str) -> InputError:
    return InputError(
        f"{name} computes other logits than the class of that name that was trained. Define that "
        "class again, or start a new run from its weights, with init and policy"
    )


# Checkpoints.


def load_policy(checkpoint: Checkpoint, source: object) -> Policy:
    """A checkpoint's policy, ready to play. `source` is what messages call it."""
    kind, options = class_of(checkpoint, source), checkpoint.options
    if kind._architecture in BUILT_IN:
        return _load_built_in(kind, options, "policy", checkpoint, source)
    return _ready(rebuild(kind, options, checkpoint.weights_of("policy")), source)


def load_critic(checkpoint: Checkpoint, source: object) -> Critic | None:
    options = checkpoint.critic_options
    return _load_built_in(make_critic, options, "critic", checkpoint, source) if options else None


def _load_built_in(
    make: Callable[..., _Network],
    options: Mapping[str, Any],
    part: str,
    checkpoint: Checkpoint,
    source: object,
) -> _Network:
    try:
        with torch.device("meta"):  # takes no memory for wrong sizes, and no random numbers
            network = make(**options)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = one_line(error)[:200]
        raise InputError(f"{source} is damaged: its header does not fit ({cause})") from None
    failure = f"{source} is damaged: the weights of its {part} do not fit"
    set_weights({part: network}, checkpoint.weights_of(part), failure)
    return _ready(network, source)


def _ready(network: _Network, source: object) -> _Network:
    if not is_finite(network):
        raise InputError(f"{source} is damaged: some weights are not finite")
    network.requires_grad_(False).eval()
    return network

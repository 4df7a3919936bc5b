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
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeGuard, TypeVar
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn

from zwijn_agents._common.errors import import_module, one_line, users_code
from zwijn_agents._storage.checkpoints import Checkpoint, format_mismatches
from zwijn_agents.features._decisions import Decisions, States, split_forced
from zwijn_agents.networks._base import (
    DEFINED,
    Critic,
    Named,
    Policy,
    ask_critic,
    call_policy,
    device_of,
    seeded_torch,
)
from zwijn_env import BatchEnv, InputError
from zwijn_env._internal import Array, check_integer, suggest

_Named = TypeVar("_Named", bound=Named)

_WORDS = {"policy": "network", "critic": "critic", "algo": "algorithm"}
_SCRIPT, _NAME = "__main__", attrgetter("_architecture")
_FIXED_TURNS, _FIXED_ROWS, _MOVES_BETWEEN = 8, 7, 9  # fingerprints in files depend on these
_TOLERANCE = 1e-2  # of a fingerprint's largest logit. Processors differ by far less


# Classes.


def find_class(given: str | type, base: type[_Named]) -> type[_Named]:
    """The class that a setting names. Unlike a checkpoint, that may cause an import."""
    found: object = given
    what = _WORDS[base._setting]
    if isinstance(given, str):
        module_name, colon, own_name = given.partition(":")
        # A class may have been loaded from its file's path, under a module that is not registered.
        is_unregistered = module_name not in sys.modules and given in map(_NAME, DEFINED)
        if not colon or module_name == _SCRIPT or is_unregistered:
            return defined_class(given, base)
        module = import_module(module_name, f"cannot find the {what} {given}")
        try:
            is_local = "<locals>" in given
            found = defined_class(given, base) if is_local else attrgetter(own_name)(module)
        except (AttributeError, InputError):
            own = [name for name, value in vars(module).items() if _extends(value, base)]
            advice = suggest(own_name, own) if own else f"it has no subclass of {base.__name__}"
            raise InputError(f"cannot find the {what} {given} in its module; {advice}") from None
    if not _extends(found, base):
        name, home = getattr(given, "__qualname__", given), base.__module__.rpartition(".")[0]
        raise InputError(f"the {what} {name} must be a subclass of {home}.{base.__name__}")
    DEFINED.append(found)  # from now on, its name means this class first
    return found


def defined_class(name: str, base: type[_Named]) -> type[_Named]:
    """The latest class of that name that this process has defined or found. It imports nothing."""
    return _classes_called(name, base)[0]


def _classes_called(name: str, base: type[_Named]) -> list[type[_Named]]:
    """The latest first."""
    kinds = [kind for kind in dict.fromkeys(reversed(DEFINED)) if issubclass(kind, base)]
    if same := [kind for kind in kinds if kind._architecture == name]:
        return same
    (module, colon, own_name), what = name.partition(":"), _WORDS[base._setting]
    if not colon:
        ours = [kind._architecture for kind in kinds[::-1] if ":" not in kind._architecture]
        raise InputError(
            f"no {what} is called {name!r}; {suggest(name, ours)} (or give module:Class)"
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
        f"the {what} {name} is not defined in this process. If you trust its code, add "
        f"--import {advice}; in Python, import or define the class first"
    )


def _extends(value: object, base: type[_Named]) -> TypeGuard[type[_Named]]:
    return isinstance(value, type) and issubclass(value, base) and value not in (Policy, Critic)


def is_built_in(kind: type[Named] | Named) -> bool:
    return ":" not in kind._architecture


# Options.


def complete_options(kind: type[Named], options: Mapping[str, Any]) -> dict[str, Any]:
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


def _arguments(kind: type[Named], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as the constructor gets them."""
    name, keywords, defaults = kind._architecture, _keywords(kind), _defaults(kind)
    for option in options:
        if option not in keywords and not _takes_any_keyword(kind):
            known = f"its options are {', '.join(keywords)}" if keywords else "it takes none"
            raise InputError(f"{name} has no option {option!r}; {known}")
    for option, parameter in keywords.items():
        if option not in options and parameter.default is parameter.empty:
            raise InputError(
                f"{name} needs the option {option!r}; add --{kind._setting}-options {option}=VALUE"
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
    parameters = [*inspect.signature(kind).parameters.values()][len(_not_options(kind)) :]
    return {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _not_options(kind: type) -> list[Any]:
    """An algorithm's constructor first takes its setup. This stands in for that."""
    return [mock.MagicMock()] if getattr(kind, "_setting", None) == "algo" else []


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


def _given_to_parents(kind: type[Named], arguments: Mapping[str, Any]) -> dict[str, Any]:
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

    # If the class fails with the real options, `construct` says so.
    with seeded_torch(0), contextlib.suppress(Exception), contextlib.ExitStack() as stack:
        for own in _constructors(kind):
            stack.enter_context(mock.patch.object(own, "__init__", noting(own.__init__)))
        kind(*_not_options(kind), **arguments)
    return given


# Networks.


def construct(kind: type[_Named], options: Mapping[str, Any], *first: object) -> _Named:
    name, arguments = kind._architecture, _arguments(kind, options)
    try:
        with users_code(f"the {_WORDS[kind._setting]} {name}"):
            return kind(*first, **arguments)
    except TypeError as error:  # a constructor may pass its keywords on to its parent's
        for option in options:
            if f"unexpected keyword argument {option!r}" in str(error):
                raise InputError(f"{name} has no option {option!r}: {error}") from None
        raise


def make_network(kind: type[_Named], options: Mapping[str, Any]) -> _Named:
    """A new policy or critic in evaluation mode. This draws on torch's generator."""
    network = construct(kind, options)
    network.eval()
    if torch.get_default_dtype() != torch.float32:  # the inputs are float32 all the same
        network.float()
    if not is_built_in(kind):
        _check_form(network)
        with torch.no_grad():  # this also gives lazy modules their weights
            if not next(answers_in_fixed_turns(network)).isfinite().all():
                is_policy = isinstance(network, Policy)
                wanted = "legal move a finite logit" if is_policy else "seat a finite value"
                raise InputError(f"{kind._architecture} must give every {wanted}")
        check_storable(network)
    return network


def check_storable(network: Named) -> None:
    name = network._architecture
    for key, value in network.state_dict(keep_vars=True).items():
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


def _check_form(network: Named) -> None:
    name, memory_size = network._architecture, getattr(network, "memory_size", 0)
    check_integer(f"the memory_size of {name}", memory_size, 0)
    wanted = ("inputs", "memory") if memory_size else ("inputs",)
    try:
        inspect.signature(network.forward).bind(*wanted)
        fits = type(network).forward is not Named.forward
    except TypeError:
        fits = False
    if not fits:
        cause = f" has a memory_size of {memory_size}, so it" * isinstance(network, Policy)
        raise InputError(f"{name}{cause} needs a method forward(self, {', '.join(wanted)})")
    if not any(weight.requires_grad for weight in network.parameters()):
        raise InputError(f"{name} has no weights to learn; its layers must be attributes of it")


def frozen_copy(network: _Named, options: Mapping[str, Any]) -> _Named:
    """A network with the same weights, which does not learn."""
    with seeded_torch(0):  # made anew, since a deep copy of a closure would call the original
        twin = make_network(type(network), options).to(device_of(network))
    twin.load_state_dict(network.state_dict())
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
        f"{prefix}.{name}".removeprefix("."): tensor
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
        keys = zip(network.state_dict(), _named_tensors({prefix: network}), strict=True)
        network.load_state_dict(
            {own: torch.tensor(weights[key], device="cpu") for own, key in keys}
        )


def rebuild(kind: type[_Named], options: Mapping[str, Any], weights: Mapping[str, Array]) -> _Named:
    """A user's network with these weights, on the processor."""
    with seeded_torch(0), torch.device("cpu"):
        network = make_network(kind, options)
    failure = f"the weights do not fit {kind._architecture}, which must be defined as in training"
    set_weights({kind._setting: network}, weights, failure)
    return network


# Fingerprints.


@functools.cache
def _fixed_turns() -> list[Decisions]:
    """Turns with a choice, from all over a round. The environment's version fixes them."""
    games, turns = BatchEnv(4 * _FIXED_ROWS, seed=0), []
    step = games.reset()
    for _ in range(_FIXED_TURNS):
        rows = split_forced(step.observation, step.action_mask)[1][:_FIXED_ROWS]
        turns.append(Decisions(games.state(), step.action_mask, rows))
        for _ in range(_MOVES_BETWEEN):
            step = games.step(step.action_mask.cumsum(axis=1).argmax(axis=1))  # the last legal one
    return turns


def answers_in_fixed_turns(network: Named) -> Iterator[Tensor]:
    """In each, a critic's values, or the legal moves' logits. A memory goes on to the next."""
    size = _FIXED_ROWS, getattr(network, "memory_size", 0)
    memory = torch.zeros(size, dtype=torch.float32, device=device_of(network))
    for turn in _fixed_turns():
        if isinstance(network, Critic):
            yield torch.from_numpy(ask_critic(network, States.of(turn.states()))).ravel()
        elif isinstance(network, Policy):
            logits, memory = call_policy(network, turn, memory)
            yield logits


def fingerprint(network: Named) -> list[float]:
    """Playing may change a network's buffers, so give it one that is not used afterwards."""
    with (
        seeded_torch(0),
        torch.no_grad(),
        torch.device("cpu"),
        torch.autocast("cpu", enabled=False),
    ):
        turns = [answers.nan_to_num(0, 0, 0) for answers in answers_in_fixed_turns(network)]
    return torch.cat([answers - answers.mean() for answers in turns]).tolist()


def distance(found: list[float], stored: list[float]) -> float:
    """Between two fingerprints. Up to 1, it may be rounding."""
    if len(found) != len(stored):
        return np.inf
    allowed = _TOLERANCE * np.abs(stored).max() + 1e-6
    return float(np.abs(np.subtract(found, stored)).max() / allowed)


def another_class(name: str) -> InputError:
    return InputError(
        f"{name} computes other logits than the class of that name that was trained. Define that "
        "class again, or start a new run from its weights, with init and policy"
    )


# Checkpoints.


def load_network(checkpoint: Checkpoint, part: str, source: object) -> Named:
    """A checkpoint's "policy" or "critic", ready to use. `source` is what messages call it."""
    name, options, stored = checkpoint.class_of(part)
    base, weights = Policy if part == "policy" else Critic, checkpoint.weights_of(part)
    try:
        kinds = _classes_called(name, base)
        load = _load_built_in if is_built_in(kinds[0]) else _load_users
        network = load(kinds, options, weights, stored)
        if not is_finite(network):
            raise InputError("it is damaged: some weights are not finite")
    except InputError as error:
        raise InputError(f"{source}: {error}".replace(": it is", " is", 1)) from None
    network.requires_grad_(False).eval()
    return network


def _load_built_in(
    kinds: Sequence[type[Named]],
    options: Mapping[str, Any],
    weights: Mapping[str, Array],
    _: object,
) -> Named:
    part = kinds[0]._setting
    try:
        with torch.device("meta"):  # takes no memory for wrong sizes, and no random numbers
            network = kinds[0](**options)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = one_line(error)[:200]
        raise InputError(f"it is damaged: its header does not fit ({cause})") from None
    set_weights({part: network}, weights, f"it is damaged: the weights of its {part} do not fit")
    return network


def _load_users(
    kinds: Sequence[type[Named]],
    options: Mapping[str, Any],
    weights: Mapping[str, Array],
    stored: list[float] | None,
) -> Named:
    """Of the classes with one name, the one that answers as it did in training.

    Without a fingerprint, that is the latest that fits the weights.
    """
    distances, errors = {}, []
    for kind in kinds:
        try:
            network = rebuild(kind, options, weights)
            distances[kind] = distance(fingerprint(network), stored) if stored else 0
        except Exception as error:  # an earlier class may fit
            errors.append(error)
        if distances.get(kind) == 0:
            break
    if not distances:
        raise errors[0]
    if min(distances.values()) > 1:
        raise another_class(kinds[0]._architecture)
    return rebuild(min(distances, key=distances.__getitem__), options, weights)

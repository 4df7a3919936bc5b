"""What a policy is, what it reads, and the one way to call it."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zwijn_agents._common.errors import users_code
from zwijn_agents._common.threads import survive_fork
from zwijn_agents._storage.checkpoints import BUILT_IN
from zwijn_agents.features._decisions import Decisions
from zwijn_env import InputError
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS

_IN_USE = threading.RLock()  # runs in several threads take turns


@contextlib.contextmanager
def seeded_torch(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the processor's generator and the device's, and then give the caller theirs back."""
    gpus = [device.index] if device is not None and device.type == "cuda" else []
    with _IN_USE, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


# Every subclass of `Policy`, the latest last. A checkpoint looks here, and never imports.
DEFINED: list[type["Policy"]] = []


class Policy(nn.Module):
    """A network that chooses moves. Its options are the keyword arguments of its constructor.

    `forward(inputs)` takes `Inputs`, and returns logits: `[rows, 276]`, or one for each legal
    move. Those of illegal moves are ignored. With `memory_size = N` the network is recurrent:
    `forward(inputs, memory)` returns the logits and the new `[rows, N]` memory.
    """

    memory_size: int = 0
    _architecture: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._architecture = vars(cls).get("_architecture", f"{cls.__module__}:{cls.__qualname__}")
        DEFINED.append(cls)


class Inputs:
    """What a policy may read about a batch of turns. Each tensor is made when it is first read."""

    def __init__(self, decisions: Decisions, device: torch.device, copy: bool = True) -> None:
        self._decisions, self._device, self._copy = decisions, device, copy
        self._tensors: dict[str, Tensor] = {}

    @property
    def observation(self) -> Tensor:
        """float32 [rows, 260]"""
        return self._tensor("observation", self._decisions.observations)

    @property
    def action_mask(self) -> Tensor:
        """bool [rows, 276]"""
        return self._tensor("action_mask", self._decisions.masks)

    @property
    def situation(self) -> Tensor:
        """float32 [rows, len(SITUATION_NAMES)]"""
        return self._tensor("situation", self._decisions.situation)

    @property
    def moves(self) -> Tensor:
        """float32 [legal moves, len(MOVE_NAMES)]"""
        return self._tensor("moves", self._decisions.moves)

    @property
    def move_rows(self) -> Tensor:
        """int64 [legal moves], the row of each."""
        return self._tensor("move_rows", lambda: self._decisions.legal.rows)

    @property
    def move_actions(self) -> Tensor:
        """int64 [legal moves], the action id of each."""
        return self._tensor("move_actions", lambda: self._decisions.legal.actions)

    def _race(self) -> tuple[Tensor, Tensor]:
        situation, moves = self._decisions.race()
        return self._tensor("race", lambda: situation), self._tensor("race_moves", lambda: moves)

    def _tensor(self, name: str, make: Callable[[], Array]) -> Tensor:
        if name not in self._tensors:
            self._tensors[name] = torch.from_numpy(make()).to(self._device, copy=self._copy)
        return self._tensors[name]


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def call_policy(policy: Policy, decisions: Decisions, memory: Tensor) -> tuple[Tensor, Tensor]:
    """A float32 logit for each legal move, and the new memory.

    `memory` is [rows, memory_size] on the policy's device, so without columns for most policies.
    """
    if not len(decisions):  # few networks can take an empty batch
        return memory.new_zeros(0), memory
    name = policy._architecture
    # A user's network may change its input in place, and the rollout is read again.
    inputs = Inputs(decisions, memory.device, copy=name not in BUILT_IN)
    with users_code(f"the network {name}"):
        logits = policy(inputs, memory.clone()) if policy.memory_size else policy(inputs)
    if policy.memory_size:
        is_pair = isinstance(logits, tuple | list) and len(logits) == 2
        if not is_pair or _shape(logits[1]) != list(memory.shape):
            found = f"a memory of {_format(logits[1])}" if is_pair else _format(logits)
            raise InputError(
                f"{name} has a memory_size, so its forward must return the logits and the new "
                f"memory of shape [rows, memory_size], here {list(memory.shape)}, not {found}. "
                "Keep several states side by side in one tensor"
            )
        logits, memory = logits
    legal = decisions.legal
    rows, moves, shape = len(decisions), len(legal.rows), _shape(logits)
    # `squeeze()` also takes away the axis of one row, or of one move.
    if shape == [rows, NUM_ACTIONS] or (rows == 1 and shape == [NUM_ACTIONS] != [moves]):
        places = torch.from_numpy(legal.rows * NUM_ACTIONS + legal.actions).to(memory.device)
        logits = logits.reshape(-1).index_select(0, places)
    elif shape not in ([moves], [moves, 1]) and (moves, shape) != (1, []):
        raise InputError(
            f"{name} must return logits of shape [rows, {NUM_ACTIONS}], or one for each legal "
            f"move: here [{rows}, {NUM_ACTIONS}] or [{moves}], not {_format(logits)}"
        )
    return logits.reshape(-1).float(), memory.float()


def _shape(value: object) -> list[int] | None:
    return list(value.shape) if isinstance(value, Tensor) and value.is_floating_point() else None


def _format(value: object) -> str:
    if isinstance(value, Tensor):
        return f"shape {list(value.shape)}" if _shape(value) is not None else f"{value.dtype}"
    return f"a {type(value).__name__}"


class TorchNetwork:
    """A policy as an agent asks it, with arrays."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.memory_size = policy, policy.memory_size

    def logits(self, decisions: Decisions, memory: Array) -> tuple[Array, Array]:
        survive_fork()
        device = device_of(self.policy)
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            logits, new = call_policy(self.policy, decisions, torch.tensor(memory, device=device))
        return logits.detach().cpu().numpy(), new.detach().cpu().numpy()

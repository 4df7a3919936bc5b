"""What a policy and a critic are, what each reads, and the one way to call each."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from zwijn_agents._common.errors import users_code
from zwijn_agents._common.threads import survive_fork
from zwijn_agents._storage.checkpoints import BUILT_IN, CRITICS
from zwijn_agents.features._decisions import Decisions, States
from zwijn_env import InputError
from zwijn_env._internal import MAX_PLAYERS, Array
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


# Every subclass of `Named`, the latest last. A checkpoint looks here, and never imports.
DEFINED: list[type["Named"]] = []


class Named(nn.Module):
    """A run stores the name of such a class, and the options of its constructor."""

    _architecture: ClassVar[str]
    _setting: ClassVar[str]  # that names a class of its kind

    def __init_subclass__(cls, findable: bool = True, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._architecture = vars(cls).get("_architecture", f"{cls.__module__}:{cls.__qualname__}")
        if findable:
            DEFINED.append(cls)


class Policy(Named):
    """A network that chooses moves. Its options are the keyword arguments of its constructor.

    `forward(inputs)` takes `Inputs`, and returns logits: `[rows, 276]`, or one for each legal
    move. Those of illegal moves are ignored. With `memory_size = N` the network is recurrent:
    `forward(inputs, memory)` returns the logits and the new `[rows, N]` memory.
    """

    memory_size: int = 0
    _setting = "policy"


class Critic(Named):
    """A network that values games. Its options are the keyword arguments of its constructor.

    `forward(inputs)` takes `CriticInputs`, and returns `[rows, 6]` values: the reward that is still
    to come in this round, for each seat from the mover on. Columns beyond the table are ignored.
    """

    _setting = "critic"
    _whole_match = False  # whether an episode is a match, and not a round


class _Tensors:
    def __init__(self, device: torch.device, copy: bool) -> None:
        self._device, self._copy = device, copy
        self._tensors: dict[str, Tensor] = {}

    def _tensor(self, name: str, make: Callable[[], Array]) -> Tensor:
        if name not in self._tensors:
            self._tensors[name] = torch.from_numpy(make()).to(self._device, copy=self._copy)
        return self._tensors[name]


class CriticInputs(_Tensors):
    """What a critic may read about a batch of games. Each tensor is made when it is first read."""

    def __init__(self, games: States, device: torch.device) -> None:
        super().__init__(device, copy=False)
        self._games = games

    @property
    def state(self) -> Tensor:
        """float32 [rows, 350]: the mover's observation, and then every hand."""
        # Anew each time, since a user's critic may change it in place.
        return torch.from_numpy(self._games.all_games[self._games.rows]).to(self._device)

    @property
    def rules(self) -> Tensor:
        """float32 [rows, len(RULE_NAMES)]"""
        return torch.from_numpy(self._games.rules()).to(self._device)


class Inputs(_Tensors):
    """What a policy may read about a batch of turns. Each tensor is made when it is first read."""

    outputs: dict[str, Tensor]
    """A policy may put tensors here, by row. An algorithm gets them as `batch.outputs`."""

    def __init__(self, decisions: Decisions, device: torch.device, copy: bool = True) -> None:
        super().__init__(device, copy)
        self._decisions, self.outputs = decisions, {}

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

    @property
    def race_situation(self) -> Tensor:
        """float32 [rows, len(RACE_SITUATION_NAMES)]"""
        return self._race()[0]

    @property
    def race_moves(self) -> Tensor:
        """float32 [legal moves, len(RACE_MOVE_NAMES)]"""
        return self._race()[1]

    @property
    def rules(self) -> Tensor:
        """float32 [rows, len(RULE_NAMES)]"""
        return self._tensor("rules", self._decisions.rules)

    def _race(self, by_rules: bool = False) -> tuple[Tensor, Tensor]:
        situation, moves = self._decisions.race(by_rules)
        return (
            self._tensor(f"race_situation {by_rules}", lambda: situation),
            self._tensor(f"race_moves {by_rules}", lambda: moves),
        )


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def call_critic(critic: Critic, inputs: CriticInputs) -> Tensor:
    """float32 [rows, seats of the largest table], from the mover on."""
    name, (_, rows, sizes, *_) = critic._architecture, inputs._games
    if name in CRITICS or not len(rows):
        values: Tensor = critic(inputs) if len(rows) else torch.zeros(0, MAX_PLAYERS)
        return values[:, : sizes.max()]
    with users_code(f"the critic {name}"):
        values = critic(inputs)
    if _shape(values) != [len(rows), MAX_PLAYERS]:
        raise InputError(
            f"{name} must return values of shape [rows, {MAX_PLAYERS}], here "
            f"[{len(rows)}, {MAX_PLAYERS}], not {format_shape(values)}"
        )
    is_seated = torch.from_numpy(np.arange(sizes.max()) < sizes[rows]).to(values.device)
    return torch.where(is_seated, values[:, : sizes.max()].float(), 0)


def ask_critic(critic: Critic, games: States) -> Array:
    """`call_critic` outside training, with arrays."""
    survive_fork()
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return call_critic(critic, CriticInputs(games, device_of(critic))).detach().cpu().numpy()


def call_policy(
    policy: Policy, decisions: Decisions, memory: Tensor, outputs: dict[str, Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """A float32 logit for each legal move, and the new memory. It adds to the `outputs`.

    `memory` is [rows, memory_size] on the policy's device, so without columns for most policies.
    """
    if not len(decisions):  # few networks can take an empty batch
        return memory.new_zeros(0), memory
    name = policy._architecture
    # A user's network may change its input in place, and the rollout is read again.
    inputs = Inputs(decisions, memory.device, copy=name not in BUILT_IN)
    with users_code(f"the network {name}"):
        logits = policy(inputs, memory.clone()) if policy.memory_size else policy(inputs)
    if outputs is not None:
        outputs |= inputs.outputs
    if policy.memory_size:
        is_pair = isinstance(logits, tuple | list) and len(logits) == 2
        if not is_pair or _shape(logits[1]) != list(memory.shape):
            found = f"a memory of {format_shape(logits[1])}" if is_pair else format_shape(logits)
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
            f"move: here [{rows}, {NUM_ACTIONS}] or [{moves}], not {format_shape(logits)}"
        )
    return logits.reshape(-1).float(), memory.float()


def _shape(value: object) -> list[int] | None:
    return list(value.shape) if isinstance(value, Tensor) and value.is_floating_point() else None


def format_shape(value: object) -> str:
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

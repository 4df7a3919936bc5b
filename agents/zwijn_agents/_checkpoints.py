"""Checkpoints: one safetensors file, whose header holds JSON. Reading one runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from zwijn_agents._files import write_atomically
from zwijn_env import ENV_VERSION, GameConfig, InputError
from zwijn_env._internal import Array, shown

CHECKPOINT_FORMAT = 1
POLICY_FILE = "policy.safetensors"

_HEADER_KEY = "zwijn"


class Checkpoint(NamedTuple):
    """A policy and its critic, as plain data."""

    architecture: str
    """A built-in network's name, or the "module:Class" of a user's."""
    options: dict[str, Any]
    """The arguments of that class."""
    critic_options: dict[str, Any] | None
    weights: dict[str, Array]
    """Each name starts with "policy." or "critic."."""
    configs: list[GameConfig]
    """The games that it was trained on."""
    steps: int

    def weights_of(self, part: str) -> dict[str, Array]:
        return {key: array for key, array in self.weights.items() if key.startswith(f"{part}.")}


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Array], **facts: Any) -> None:
    header = {"kind": kind, "format": CHECKPOINT_FORMAT, "env_version": ENV_VERSION, **facts}
    plain = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    write_atomically(path, safetensors.numpy.save(plain, {_HEADER_KEY: json.dumps(header)}))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Array], dict[str, Any]]:
    """The tensors and the header of a file of that kind."""
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        found, version, env_version = header["kind"], header["format"], header["env_version"]
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{path} is damaged, or not a checkpoint ({error}); give a run's folder or its "
            f"{POLICY_FILE}"
        ) from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(f"{path} lacks the header that `zwijn train` writes") from None
    if version != CHECKPOINT_FORMAT:
        raise InputError(
            f"{path} has format {shown(version)}, and this release reads format "
            f"{CHECKPOINT_FORMAT}; upgrade zwijntjeskermis"
        )
    if env_version != ENV_VERSION:
        raise InputError(
            f"{path} is for environment version {shown(env_version)}, and this is {ENV_VERSION}"
        )
    if found != kind:
        raise InputError(f"{path} holds a {found}, not a {kind}; give the run's folder instead")
    return tensors, header


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    write_tensors(
        path,
        "policy",
        checkpoint.weights,
        architecture=checkpoint.architecture,
        sizes=checkpoint.options,
        critic_sizes=checkpoint.critic_options,
        game_options=[config.to_dict() for config in checkpoint.configs],
        steps=checkpoint.steps,
    )


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint file, or that of a run's folder."""
    if not path.exists():
        raise InputError(f"there is no checkpoint or run's folder {path}")
    if path.is_dir():
        if not (path / POLICY_FILE).is_file():
            raise InputError(f"{path} is not a run's folder: it has no {POLICY_FILE}")
        path /= POLICY_FILE
    weights, header = read_tensors(path, "policy")
    try:
        return Checkpoint(
            architecture=str(header["architecture"]),
            options=dict(header["sizes"]),
            critic_options=header["critic_sizes"] and dict(header["critic_sizes"]),
            weights=weights,
            configs=[GameConfig(**options) for options in header["game_options"]],
            steps=int(header["steps"]),
        )
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: its header does not fit ({error})") from None

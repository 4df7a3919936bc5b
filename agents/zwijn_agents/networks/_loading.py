"""Checkpoints: one safetensors file, whose header holds JSON. Loading one runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from zwijn_agents._files import write_atomically
from zwijn_agents.networks._built_in import Critic, MoveScorer, PlainPolicy, Policy
from zwijn_env import ENV_VERSION, GameConfig
from zwijn_env._internal import shown

CHECKPOINT_FORMAT = 1
POLICY_FILE = "policy.safetensors"

_HEADER_KEY = "zwijn"
_ARCHITECTURES: dict[str, type[Policy]] = {c.architecture: c for c in (MoveScorer, PlainPolicy)}


class Checkpoint(NamedTuple):
    policy: Policy
    critic: Critic | None
    tables: list[GameConfig]
    """The games that it was trained on."""


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], **facts: Any) -> None:
    header = {"kind": kind, "format": CHECKPOINT_FORMAT, "env_version": ENV_VERSION, **facts}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(plain, {_HEADER_KEY: json.dumps(header)}))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the header of a file of that kind."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        found, version, env_version = header["kind"], header["format"], header["env_version"]
    except (OSError, safetensors.SafetensorError) as error:
        raise ValueError(
            f"{path} is damaged, or not a checkpoint ({error}); give a run's folder or its "
            f"{POLICY_FILE}"
        ) from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise ValueError(f"{path} lacks the header that `zwijn train` writes") from None
    if version != CHECKPOINT_FORMAT:
        raise ValueError(
            f"{path} has format {shown(version)}, and this release reads format "
            f"{CHECKPOINT_FORMAT}; upgrade zwijntjeskermis"
        )
    if env_version != ENV_VERSION:
        raise ValueError(
            f"{path} is for environment version {shown(env_version)}, and this is {ENV_VERSION}"
        )
    if found != kind:
        raise ValueError(f"{path} holds a {found}, not a {kind}; give the run's folder instead")
    return tensors, header


def save_policy(path: Path, checkpoint: Checkpoint, steps: int) -> None:
    policy, critic, tables = checkpoint
    write_tensors(
        path,
        "policy",
        _networks(policy, critic).state_dict(),
        architecture=policy.architecture,
        sizes=policy.sizes,
        critic_sizes=critic and critic.sizes,
        game_options=[table.to_dict() for table in tables],
        steps=steps,
    )


def _networks(policy: Policy, critic: Critic | None) -> nn.Module:
    return nn.ModuleDict({"policy": policy, "critic": critic} if critic else {"policy": policy})


def load_policy(path: Path) -> Checkpoint:
    """Read a checkpoint file, or that of a run's folder."""
    if not path.exists():
        raise ValueError(f"there is no checkpoint or run's folder {path}")
    if path.is_dir():
        if not (path / POLICY_FILE).is_file():
            raise ValueError(f"{path} is not a run's folder: it has no {POLICY_FILE}")
        path /= POLICY_FILE
    tensors, header = read_tensors(path, "policy")
    try:
        with torch.device("meta"):  # takes no memory for wrong sizes, and no random numbers
            policy = _ARCHITECTURES[header["architecture"]](**header["sizes"])
            critic = header["critic_sizes"] and Critic(**header["critic_sizes"])
        networks = _networks(policy, critic)
        networks.load_state_dict({k: tensor.float() for k, tensor in tensors.items()}, assign=True)
        tables = [GameConfig(**options) for options in header["game_options"]]
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ValueError(f"{path} is damaged: its header does not fit ({cause})") from None
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{path} is damaged: some weights are not finite")
    networks.requires_grad_(False)
    return Checkpoint(policy, critic, tables)

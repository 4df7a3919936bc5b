"""Checkpoints: one safetensors file, whose header holds JSON. Reading one runs no code.

The names and default sizes of the built-in networks are here too, since files hold them.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from zwijn_agents._storage.files import write_atomically
from zwijn_env import ENV_VERSION, GameConfig, InputError
from zwijn_env._internal import Array, shown

MOVE_SCORER, RACE_SCORER = SCORERS = "move-scorer", "race-scorer"
PERCEPTRON, RECURRENT = "perceptron", "recurrent"
ROUND_CRITIC, MATCH_CRITIC, RAW_CRITIC = CRITICS = "round", "match", "perceptron"
SITUATION_LAYERS, MOVE_LAYERS, LAYERS = (64,), (64,), (128, 128)

# The settings that size each, which are also the keywords of its class.
BUILT_IN: Mapping[Any, tuple[str, ...]] = {
    MOVE_SCORER: ("situation_layers", "move_layers"),
    RACE_SCORER: ("situation_layers", "move_layers"),
    PERCEPTRON: ("layers",),
    RECURRENT: ("layers",),
}

CHECKPOINT_FORMAT = 1
POLICY_FILE = "policy.safetensors"
SEEDS_FILE = "seeds.json"  # marks a folder of runs

_HEADER_KEY = "zwijn"
_MISMATCHES_SHOWN = 3
_LONGEST_HEADER = 100_000_000  # bytes, as safetensors allows


class Checkpoint(NamedTuple):
    """A policy and its critic, as plain data."""

    architecture: str
    """A built-in network's name, or the "module:Class" of a user's."""
    options: dict[str, Any]
    """The arguments of that class."""
    critic_options: dict[str, Any] | None
    """Its `kind` and its `seats`. The rest is a built-in's, or `options` and a `fingerprint`."""
    weights: dict[str, Array]
    """Each name starts with "policy." or "critic."."""
    configs: list[GameConfig]
    """The games that it was trained on."""
    steps: int
    fingerprint: list[float] | None = None
    """A user's network's logits in some fixed turns. They tell its class from others."""
    variants: dict[str, Any] | None = None
    """Of a run that had several games, the settings that give them."""

    @property
    def critic_kind(self) -> str:
        return str((self.critic_options or {}).get("kind", ROUND_CRITIC))

    def class_of(self, part: str) -> tuple[str, dict[str, Any], list[float] | None]:
        """The name, the options and any fingerprint of the "policy" or the "critic"."""
        if part == "policy":
            return self.architecture, self.options, self.fingerprint
        stored = {key: value for key, value in (self.critic_options or {}).items() if key != "kind"}
        return self.critic_kind, stored.get("options", stored), stored.get("fingerprint")

    def weights_of(self, part: str) -> dict[str, Array]:
        return {key: array for key, array in self.weights.items() if key.startswith(f"{part}.")}


def format_mismatches(needed: Mapping[str, list[int]], weights: Mapping[str, Array]) -> str:
    """How the weights differ from the shapes that are needed, in words. Empty if they fit."""
    stored = {name: list(array.shape) for name, array in weights.items()}
    mismatches = [
        f"{name} is {stored.get(name, 'absent')} in the file, and "
        f"{needed.get(name, 'absent')} in the network"
        for name in {**needed, **stored}
        if needed.get(name) != stored.get(name)
    ]
    if len(mismatches) > _MISMATCHES_SHOWN:
        mismatches[_MISMATCHES_SHOWN:] = [f"and {len(mismatches) - _MISMATCHES_SHOWN} more"]
    return "; ".join(mismatches)


def _checksum(tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].data)
    return digest.hexdigest()


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Array], **facts: Any) -> None:
    """The `facts` go into the header."""
    plain = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    header = {"kind": kind, "format": CHECKPOINT_FORMAT, "env_version": ENV_VERSION, **facts}
    header["sha256"] = _checksum(plain)
    write_atomically(path, safetensors.numpy.save(plain, {_HEADER_KEY: json.dumps(header)}))


def _read_once(path: Path) -> tuple[Any, bytes]:
    """The metadata and all bytes, from one opening: a run may replace the file meanwhile."""
    with path.open("rb") as file:
        start = file.read(8)
        length = int.from_bytes(start, "little")
        if not 0 < length <= _LONGEST_HEADER:
            raise OSError("it does not start as a safetensors file")
        index = file.read(length)
        metadata = json.loads(index).get("__metadata__") or {}
        # Another program's file may be huge, so it is left unread.
        return metadata, start + index + file.read() if _HEADER_KEY in metadata else b""


def read_tensors(path: Path, kind: str, advice: str) -> tuple[dict[str, Array], dict[str, Any]]:
    """The tensors and the header of a file of that kind. `advice` is for one that is damaged."""
    try:
        metadata, data = _read_once(path)
        tensors = safetensors.numpy.load(data) if data else {}
    except (
        OSError,
        ValueError,
        KeyError,
        AttributeError,
        RecursionError,
        SafetensorError,
    ) as error:
        raise InputError(f"{path} is damaged, or not a checkpoint ({error}); {advice}") from None
    try:
        header = json.loads(metadata[_HEADER_KEY])
        found, version, env_version = header["kind"], header["format"], header["env_version"]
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
    if "sha256" in header and header["sha256"] != _checksum(tensors):  # the first release had none
        raise InputError(
            f"{path} is damaged: the weights of its {header.get('architecture', kind)} do not have "
            f"the sha256 in its header; {advice}"
        )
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
        fingerprint=checkpoint.fingerprint,
        variants=checkpoint.variants,
    )


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint file, or that of a run's folder."""
    if not path.exists():
        raise InputError(f"there is no checkpoint or run's folder {path}")
    if (path / SEEDS_FILE).is_file():
        one = min(path.glob("seed-*"), default=path / "seed-0")
        raise InputError(
            f"{path} holds a run for each seed; name one, as {one}, or use zwijn compare {path}"
        )
    if path.is_dir():
        if not (path / POLICY_FILE).is_file():
            raise InputError(f"{path} is not a run's folder: it has no {POLICY_FILE}")
        path /= POLICY_FILE
    weights, header = read_tensors(path, "policy", f"give a run's folder, or a whole {POLICY_FILE}")
    try:
        return Checkpoint(
            architecture=str(header["architecture"]),
            options=dict(header["sizes"]),
            critic_options=header["critic_sizes"] and dict(header["critic_sizes"]),
            weights=weights,
            configs=[GameConfig(**options) for options in header["game_options"]],
            steps=int(header["steps"]),
            fingerprint=[float(logit) for logit in header.get("fingerprint") or ()] or None,
            variants=dict(header.get("variants") or {}) or None,
        )
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: its header does not fit ({error})") from None

"""Reading a model that Stable-Baselines3 saved."""

import io
import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.save_util import json_to_data

from zwijn_agents._files import PathLike, read_path
from zwijn_agents._players.forks import survive_fork
from zwijn_agents._players.sb3_model import (
    FrozenModel,
    Sb3Agent,
    check_policy,
    check_spaces,
    saw_changed_observations,
)
from zwijn_agents.networks._generator import seeded_torch
from zwijn_env import InputError
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE

# Nothing else is unpickled: schedules and buffers may come from modules that are not here.
_NEEDED = (
    *("observation_space", "action_space", "policy_class", "policy_kwargs"),
    *("_last_obs", "_last_original_obs"),
)


def saved_agent(path: PathLike, sample: bool, seed: int | None) -> Sb3Agent:
    path = read_path("the model after sb3:", path)
    if not path.is_file() and Path(f"{path}.zip").is_file():  # as the library's `save` names it
        path = Path(f"{path}.zip")
    if not path.is_file():
        raise InputError(f"there is no file {path}; give the model's file, as sb3:RUN/model.zip")
    try:
        survive_fork()
        data, weights = _read_model(path)
        agent = Sb3Agent(FrozenModel(_make_policy(data, weights)), sample, seed)
        agent._rate(np.zeros((1, OBSERVATION_SIZE), np.float32), np.ones((1, NUM_ACTIONS)))
    except ModuleNotFoundError as error:
        raise InputError(
            f"the policy in {path} needs the module {error.name!r}; put that in the current "
            "folder, or on PYTHONPATH"
        ) from error
    except Exception as error:  # unpickling can raise anything
        raise InputError(
            f"{path} is not a MaskablePPO, PPO, A2C or DQN model of Zwijn-v0: {error}"
        ) from error
    if saw_changed_observations(data["_last_obs"], data["_last_original_obs"]):
        warnings.warn(
            f"{path} trained on changed observations, as VecNormalize makes them, and its file "
            "lacks the statistics. Here it gets plain ones, and will not play as it trained. "
            "Give the model itself, loaded with its VecNormalize, or train with norm_obs=False",
            stacklevel=3,
        )
    return agent


def _read_model(path: Path) -> tuple[dict[str, Any], Any]:
    """The library's own `load` would unpickle all, and reseed the caller's global generators."""
    with zipfile.ZipFile(path) as archive:
        if not {"data", "policy.pth"} <= set(archive.namelist()):
            raise InputError("it holds no policy")
        stored, weights = json.loads(archive.read("data")), io.BytesIO(archive.read("policy.pth"))
    data = json_to_data(json.dumps({key: stored.get(key) for key in _NEEDED}))
    return data, torch.load(weights, map_location="cpu", weights_only=True)


def _make_policy(data: dict[str, Any], weights: Any) -> Any:
    spaces = data["observation_space"], data["action_space"]
    check_spaces(*spaces)
    with seeded_torch(0), torch.device("cpu"), torch.autocast("cpu", enabled=False):
        policy = data["policy_class"](*spaces, lambda _: 0.0, **data["policy_kwargs"])
    check_policy(policy)
    policy.float().load_state_dict(weights)  # whatever the caller's default dtype
    return policy.eval()

"""A model that somebody trained with Stable-Baselines3, as an agent."""

import io
import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.save_util import json_to_data

from zwijn_agents._files import PathLike, read_path
from zwijn_agents._players.base import BatchAgent
from zwijn_agents._players.forks import survive_fork
from zwijn_agents.features._legal import LegalMoves
from zwijn_agents.networks._generator import seeded_torch
from zwijn_env import InputError
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import DIVISORS, OBSERVATION_SIZE

# Nothing else is unpickled: schedules and buffers may come from modules that are not here.
_NEEDED = (
    *("observation_space", "action_space", "policy_class", "policy_kwargs"),
    *("_last_obs", "_last_original_obs"),
)


class Sb3Agent(BatchAgent):
    """Plays the legal move that the model rates highest, whether or not it trained with masks."""

    def __init__(self, path: PathLike, sample: bool, seed: int | None) -> None:
        super().__init__(seed)
        self._sample = sample
        path = read_path("the model after sb3:", path)
        if not path.is_file() and Path(f"{path}.zip").is_file():  # as the library's `save` names it
            path = Path(f"{path}.zip")
        if not path.is_file():
            raise InputError(
                f"there is no file {path}; give the model's file, as sb3:RUN/model.zip"
            )
        try:
            survive_fork()
            data, weights = _read_model(path)
            self._policy = _make_policy(data, weights)
            self._rate(np.zeros((1, OBSERVATION_SIZE), np.float32))
        except ModuleNotFoundError as error:
            raise InputError(
                f"the policy in {path} needs the module {error.name!r}; put that in the current "
                "folder, or on PYTHONPATH"
            ) from error
        except Exception as error:  # unpickling can raise anything
            raise InputError(
                f"{path} is not a MaskablePPO, PPO, A2C or DQN model of Zwijn-v0: {error}"
            ) from error
        if _saw_changed_observations(data):
            warnings.warn(
                f"{path} trained on changed observations, as VecNormalize makes them, and its file "
                "lacks the statistics. Here it gets plain ones, and will not play as it trained. "
                "Give an agent of your own that normalises them, or train with norm_obs=False",
                stacklevel=3,
            )

    @torch.inference_mode()
    def _rate(self, observations: Array) -> Any:
        survive_fork()
        inputs = torch.tensor(observations, device="cpu")
        with torch.autocast("cpu", enabled=False):
            if hasattr(self._policy, "q_net"):
                return self._policy.q_net(inputs)
            return self._policy.get_distribution(inputs).distribution.logits

    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]:
        legal = LegalMoves.of(masks)
        ratings = self._rate(observations).numpy()[legal.rows, legal.actions]
        chosen = legal.sample(ratings, self._generator) if self._sample else legal.best(ratings)
        actions: Array = legal.actions[chosen]
        return actions

    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        legal = LegalMoves.of(masks)
        return legal.softmax(self._rate(observations).numpy()[legal.rows, legal.actions])


def _read_model(path: Path) -> tuple[dict[str, Any], Any]:
    """The library's own `load` would unpickle all, and reseed the caller's global generators."""
    with zipfile.ZipFile(path) as archive:
        if not {"data", "policy.pth"} <= set(archive.namelist()):
            raise InputError("it holds no policy")
        stored, weights = json.loads(archive.read("data")), io.BytesIO(archive.read("policy.pth"))
    data = json_to_data(json.dumps({key: stored.get(key) for key in _NEEDED}))
    return data, torch.load(weights, map_location="cpu", weights_only=True)


def _saw_changed_observations(data: dict[str, Any]) -> bool:
    """A model keeps the last that it saw, and plain ones are whole numbers over a power of two."""
    if data.get("_last_obs") is None:  # it was loaded and saved again, or never trained
        return data.get("_last_original_obs") is not None
    return bool((data["_last_obs"] * max(DIVISORS.values()) % 1).any())


def _make_policy(data: dict[str, Any], weights: Any) -> Any:
    spaces = data["observation_space"], data["action_space"]
    if spaces[0].shape != (OBSERVATION_SIZE,) or getattr(spaces[1], "n", None) != NUM_ACTIONS:
        raise InputError(
            f"it takes observations of shape {spaces[0].shape} and acts in {spaces[1]}, not "
            f"({OBSERVATION_SIZE},) and Discrete({NUM_ACTIONS})"
        )
    with seeded_torch(0), torch.device("cpu"), torch.autocast("cpu", enabled=False):
        policy = data["policy_class"](*spaces, lambda _: 0.0, **data["policy_kwargs"])
    policy.float().load_state_dict(weights)  # whatever the caller's default dtype
    return policy.eval()

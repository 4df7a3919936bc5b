"""Reading a model that Stable-Baselines3 saved."""

import contextlib
import copy
import io
import json
import pickle
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.save_util import json_to_data

from zwijn_agents._common.threads import survive_fork
from zwijn_agents._players.base import BatchAgent
from zwijn_agents._storage.files import PathLike, read_path
from zwijn_agents.features._facts import LegalMoves
from zwijn_agents.networks._policy import seeded_torch
from zwijn_env import InputError
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import DIVISORS, OBSERVATION_SIZE

_PLAIN = (OBSERVATION_SIZE,)
_WITH_MASK = {"observation": _PLAIN, "action_mask": (NUM_ACTIONS,)}


@dataclass
class FrozenModel:
    """As much of a model as playing needs, under the library's names."""

    policy: Any
    normaliser: bytes | None = None  # pickled: without its environment, it cannot be copied again

    def get_vec_normalize_env(self) -> Any:
        return None if self.normaliser is None else pickle.loads(self.normaliser)


class Sb3Agent(BatchAgent):
    """Plays the legal move that the model rates highest, whether or not it trained with masks.

    It follows the model's weights and `VecNormalize` as they change. A copy keeps those of now.
    """

    def __init__(self, model: Any, sample: bool, seed: int | None) -> None:
        super().__init__(seed)
        self._model, self._sample = model, sample

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_model": _frozen(self._model)}

    def _rate(self, observations: Array, masks: Array) -> Array:
        """[rows, 276]: logits, or action values."""
        survive_fork()
        policy, normaliser = self._model.policy, self._model.get_vec_normalize_env()
        seen: Any = observations
        if isinstance(policy.observation_space, spaces.Dict):
            seen = {"observation": observations, "action_mask": (masks != 0).astype(np.int8)}
        if normaliser is not None:
            seen = normaliser.normalize_obs(seen)  # this leaves its statistics alone
        with _borrowed(policy):
            inputs = policy.obs_to_tensor(seen)[0]
            if hasattr(policy, "q_net"):
                ratings = policy.q_net(inputs)
            elif hasattr(policy, "quantile_net"):
                ratings = policy.quantile_net(inputs).mean(dim=1)
            else:
                ratings = policy.get_distribution(inputs).distribution.logits
        rated: Array = ratings.numpy(force=True)
        return rated

    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]:
        legal = LegalMoves.of(masks)
        ratings = self._rate(observations, masks)[legal.rows, legal.actions]
        chosen = legal.sample(ratings, self._generator) if self._sample else legal.best(ratings)
        actions: Array = legal.actions[chosen]
        return actions

    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        legal = LegalMoves.of(masks)
        return legal.softmax(self._rate(observations, masks)[legal.rows, legal.actions])


def _frozen(model: Any) -> FrozenModel:
    if isinstance(model, FrozenModel):
        return model
    policy, normaliser = model.policy, model.get_vec_normalize_env()
    # Playing needs neither, and a distribution that holds gradients cannot be copied.
    last_distribution = getattr(getattr(policy, "action_dist", None), "distribution", None)
    left_out = {id(part): None for part in (policy.optimizer, last_distribution)}
    pickled = None if normaliser is None else pickle.dumps(normaliser)
    return FrozenModel(copy.deepcopy(policy, left_out), pickled)


@contextlib.contextmanager
def _borrowed(policy: Any) -> Iterator[None]:
    """Ready to play. Afterwards each layer has its mode again, and torch its generators."""
    training, device = [module for module in policy.modules() if module.training], policy.device
    # Not inference_mode: a tensor that the network keeps from it would break its training.
    with torch.no_grad(), torch.autocast(device.type, enabled=False), seeded_torch(0, device):
        try:
            for module in training:
                module.training = False
            yield
        finally:
            for module in training:
                module.training = True


def live_agent(model: Any, sample: bool, seed: int | None) -> Sb3Agent:
    """For a model in memory. It refuses one that cannot play rightly."""
    name = f"this {type(model).__name__}"
    try:
        check_spaces(model.observation_space, model.action_space)
        check_policy(model.policy)
    except InputError as error:
        raise InputError(f"{name} cannot play: {error}") from None
    if model.get_vec_normalize_env() is None:
        unknown_change = saw_changed_observations(model._last_obs, model._last_original_obs)
    else:
        unknown_change = saw_changed_observations(model._last_original_obs, None)
    if unknown_change:
        warnings.warn(
            f"{name} trained on changed observations, and has no VecNormalize that changes them "
            "so. It will not play as it trained. Give it its VecNormalize with set_env(), or give "
            "an agent of your own that changes them",
            stacklevel=4,
        )
    return Sb3Agent(model, sample, seed)


def check_spaces(observations: Any, actions: Any) -> None:
    shape = observations.shape
    if isinstance(observations, spaces.Dict):
        shape = {key: part.shape for key, part in observations.items()}
    if shape not in (_PLAIN, _WITH_MASK) or getattr(actions, "n", None) != NUM_ACTIONS:
        raise InputError(
            f"it takes observations of shape {shape} and acts in {actions}, not {_PLAIN} or "
            f"PettingZoo's dict, and Discrete({NUM_ACTIONS})"
        )


def check_policy(policy: Any) -> None:
    if hasattr(policy, "lstm_actor"):
        raise InputError("it is recurrent; give a MemoryAgent of your own that keeps its state")
    if not any(hasattr(policy, name) for name in ("q_net", "quantile_net", "get_distribution")):
        raise InputError("it does not rate each action, so the mask cannot be applied")


def saw_changed_observations(last: Any, last_before_normalising: Any) -> bool:
    """A model keeps the last that it saw, and plain ones are whole numbers over a power of two."""
    if last is None:  # it was loaded with an environment, or never trained
        return last_before_normalising is not None
    parts = last.values() if isinstance(last, dict) else [last]
    return any((part.astype(float) * max(DIVISORS.values()) % 1).any() for part in parts)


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

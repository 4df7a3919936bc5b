"""A model of Stable-Baselines3 as an agent: one in memory, or one that the library saved."""

import contextlib
import copy
import functools
import io
import json
import pickle
import re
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
from stable_baselines3.common.vec_env import VecNormalize

from zwijn_agents._common.threads import survive_fork
from zwijn_agents._players.base import BatchAgent
from zwijn_agents.features._facts import LegalMoves
from zwijn_agents.networks._base import seeded_torch
from zwijn_env import InputError
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import DIVISORS, OBSERVATION_SIZE

_PLAIN = (OBSERVATION_SIZE,)
_WITH_MASK = {"observation": _PLAIN, "action_mask": (NUM_ACTIONS,)}
# Nothing else of a saved model is unpickled: its schedules may come from modules that are not here.
_NEEDED = (
    *("observation_space", "action_space", "policy_class", "policy_kwargs"),
    *("_last_obs", "_last_original_obs"),
)
# The words of a file's name that say what it holds, and not whose it is.
_KIND_WORD = re.compile(r"model|vec|(vec|v)?env|obs|(vec)?norm[a-z]*|stats|statistics")
_SNIFFED = 2**16  # bytes, within which a pickled VecNormalize names its settings
_OTHER_WRAPPER = "If another wrapper changed them, give an agent of your own that does the same"

_unpickle = functools.lru_cache(16)(pickle.loads)  # an agent asks for its normaliser at every move


@dataclass
class FrozenModel:
    """As much of a model as playing needs, under the library's names."""

    policy: Any
    normaliser: bytes | None = None  # pickled: without its environment, it cannot be copied again

    def get_vec_normalize_env(self) -> Any:
        return None if self.normaliser is None else _unpickle(self.normaliser)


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
    try:
        _check_spaces(model.observation_space, model.action_space)
        _check_policy(model.policy)
        if _lacks_statistics(model):
            raise InputError(
                "it trained on changed observations, and lacks the statistics of the VecNormalize "
                f"that did so. Give them as set_env(VecNormalize.load(FILE, env)). {_OTHER_WRAPPER}"
            )
    except InputError as error:
        raise InputError(f"this {type(model).__name__} cannot play: {error}") from None
    return Sb3Agent(model, sample, seed)


def _lacks_statistics(model: Any) -> bool:
    normaliser = model.get_vec_normalize_env()
    if normaliser is None:
        return _saw_changed_observations(model._last_obs, model._last_original_obs)
    if not normaliser.norm_obs:
        return _saw_changed_observations(model._last_obs, None)
    moments = normaliser.obs_rms
    parts = moments.values() if isinstance(moments, dict) else [moments]
    is_new = model._last_original_obs is not None and any(part.count < 1 for part in parts)
    return is_new or _saw_changed_observations(model._last_original_obs, None)


def _shape_of(space: Any) -> Any:
    is_dict = isinstance(space, spaces.Dict)
    return {key: part.shape for key, part in space.items()} if is_dict else space.shape


def _check_spaces(observations: Any, actions: Any) -> None:
    shape = _shape_of(observations)
    if shape not in (_PLAIN, _WITH_MASK) or getattr(actions, "n", None) != NUM_ACTIONS:
        raise InputError(
            f"it takes observations of shape {shape} and acts in {actions}, not {_PLAIN} or "
            f"PettingZoo's dict, and Discrete({NUM_ACTIONS})"
        )


def _check_policy(policy: Any) -> None:
    if hasattr(policy, "lstm_actor"):
        raise InputError("it is recurrent; give a MemoryAgent of your own that keeps its state")
    if not any(hasattr(policy, name) for name in ("q_net", "quantile_net", "get_distribution")):
        raise InputError("it does not rate each action, so the mask cannot be applied")


def _saw_changed_observations(last: Any, last_before_normalising: Any) -> bool:
    """A model keeps the last that it saw, and plain ones are whole numbers over a power of two."""
    if last is None:  # it was loaded with an environment, or never trained
        return last_before_normalising is not None
    parts = last.values() if isinstance(last, dict) else [last]
    return any((part.astype(float) * max(DIVISORS.values()) % 1).any() for part in parts)


def saved_agent(files: list[Path], sample: bool, seed: int | None) -> Sb3Agent:
    """From what `saved_files` returned."""
    path, *statistics = files
    survive_fork()
    with _open_model(path) as (archive, data):
        weights = io.BytesIO(archive.read("policy.pth"))
        model = FrozenModel(_make_policy(data, torch.load(weights, "cpu", weights_only=True)))
        agent = Sb3Agent(model, sample, seed)
        agent._rate(np.zeros((1, OBSERVATION_SIZE), np.float32), np.ones((1, NUM_ACTIONS)))
    if statistics:
        model.normaliser = _read_statistics(statistics[0], data["observation_space"])
    return agent


def saved_files(paths: list[Path]) -> list[Path]:
    """The model's file, and then that of its statistics: the one that is named, or one it needs."""
    path, *named = paths
    if not path.is_file() and Path(f"{path}.zip").is_file():  # as the library's `save` names it
        path = Path(f"{path}.zip")
    if not path.is_file():
        raise InputError(f"there is no file {path}; give the model's file, as sb3:RUN/model.zip")
    if named and not named[0].is_file():
        raise InputError(f"there is no file {named[0]}, for the statistics of {path}")
    with _open_model(path) as (_, data):
        _check_spaces(data["observation_space"], data["action_space"])
    if named or not _saw_changed_observations(data["_last_obs"], data["_last_original_obs"]):
        return [path, *named]
    found = _find_statistics(path, data["_last_original_obs"])
    if len(found) != 1:
        near = f"any of {', '.join(map(str, found))} may hold them" if found else "found none"
        raise InputError(
            f"{path} trained on changed observations, so it needs the statistics of its "
            f"VecNormalize: {near}. Save them with env.save(FILE), and name the agent as "
            f"sb3:{path}+FILE. {_OTHER_WRAPPER}"
        )
    return [path, *found]


def _find_statistics(model: Path, last_seen: Any) -> list[Path]:
    """The files that are named after this model, or else those that are named after no model.

    So `CheckpointCallback`'s rl_model_vecnormalize_8_steps.pkl belongs to rl_model_8_steps.zip.
    """

    def owner(path: Path) -> list[str]:
        words = re.findall(r"[^\W\d_]+|\d+", path.stem.lower())
        return [word for word in words if not _KIND_WORD.fullmatch(word)]

    folder = model.parent
    # The RL Zoo has a folder beside a run's models. One with a model in it is another run.
    of_zoo = [one for one in folder.glob("*/vecnormalize.pkl") if not any(one.parent.glob("*.zip"))]
    beside = [one for one in folder.iterdir() if one.suffix in ("", ".pkl", ".pickle")]
    own, unnamed, of_zoo = (
        sorted(one for one in files if owner(one) == words and _has_statistics(one))
        for files, words in ((beside, owner(model)), (beside, []), (of_zoo, []))
    )
    if len(list(folder.glob("*.zip"))) > 1:  # then it must have been saved at the same moment
        seen = np.asarray(last_seen["observation"] if isinstance(last_seen, dict) else last_seen)
        unnamed = [one for one in unnamed if seen.tobytes() in one.read_bytes()]
    return own or unnamed or of_zoo


def _has_statistics(path: Path) -> bool:
    """Told without unpickling, since the file may be anything."""
    if not path.is_file():
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        start = file.read(_SNIFFED)
        return start.startswith(pickle.PROTO) and b"norm_obs" in start
    return False


def _read_statistics(path: Path, space: Any) -> bytes:
    try:
        normaliser = _unpickle(pickled := path.read_bytes())
    except Exception as error:  # unpickling can raise anything
        raise InputError(f"{path} is not a file of VecNormalize.save: {error}") from error
    if not isinstance(normaliser, VecNormalize):
        raise InputError(f"{path} holds a {type(normaliser).__name__}, not a VecNormalize")
    if (shape := _shape_of(normaliser.observation_space)) != _shape_of(space):
        raise InputError(f"{path} is another model's: it normalises observations of shape {shape}")
    return pickled


@contextlib.contextmanager
def _open_model(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """The archive and its settings. Whatever fails within the block is laid to that file.

    The library's own `load` would unpickle all, and reseed the caller's global generators.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if not {"data", "policy.pth"} <= set(archive.namelist()):
                raise InputError("it holds no policy")
            stored = json.loads(archive.read("data"))
            yield archive, json_to_data(json.dumps({key: stored.get(key) for key in _NEEDED}))
    except ModuleNotFoundError as error:
        raise InputError(
            f"the policy in {path} needs the module {error.name!r}; put that in the current "
            "folder, or on PYTHONPATH"
        ) from error
    except Exception as error:  # unpickling can raise anything
        raise InputError(
            f"{path} is not a MaskablePPO, PPO, A2C or DQN model of Zwijn-v0: {error}"
        ) from error


def _make_policy(data: dict[str, Any], weights: Any) -> Any:
    spaces = data["observation_space"], data["action_space"]
    with seeded_torch(0), torch.device("cpu"), torch.autocast("cpu", enabled=False):
        policy = data["policy_class"](*spaces, lambda _: 0.0, **data["policy_kwargs"])
    _check_policy(policy)
    policy.float().load_state_dict(weights)  # whatever the caller's default dtype
    return policy.eval()

"""A model that somebody trained with Stable-Baselines3, as an agent."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.save_util import load_from_zip_file

from zwijn_agents._players.base import BatchAgent
from zwijn_agents.features._legal import LegalMoves
from zwijn_agents.networks._generator import seeded_torch
from zwijn_env import InputError
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE


class Sb3Agent(BatchAgent):
    """Plays the legal move that the model rates highest, whether or not it trained with masks."""

    def __init__(self, path: Path, sample: bool, seed: int | None) -> None:
        super().__init__(seed)
        self._sample = sample
        if not path.is_file() and Path(f"{path}.zip").is_file():  # as the library's `save` names it
            path = Path(f"{path}.zip")
        if not path.is_file():
            raise InputError(
                f"there is no file {path}; give the model's file, as sb3:RUN/model.zip"
            )
        try:
            self._policy = _load_policy(path)
            self._rate(np.zeros((1, OBSERVATION_SIZE), np.float32))
        except Exception as error:  # unpickling can raise anything
            raise InputError(
                f"{path} is not a MaskablePPO, PPO, A2C or DQN model of Zwijn-v0: {error}"
            ) from error

    @torch.inference_mode()
    def _rate(self, observations: Array) -> Any:
        inputs = torch.from_numpy(observations)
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


def _load_policy(path: Path) -> Any:
    """The policy alone: the library's own `load` would reseed the caller's global generators."""
    data, weights, _ = load_from_zip_file(path, device="cpu")
    if data is None or "policy" not in weights:
        raise InputError("it holds no policy")
    spaces = data["observation_space"], data["action_space"]
    if spaces[0].shape != (OBSERVATION_SIZE,) or getattr(spaces[1], "n", None) != NUM_ACTIONS:
        raise InputError(
            f"it takes observations of shape {spaces[0].shape} and acts in {spaces[1]}, not "
            f"({OBSERVATION_SIZE},) and Discrete({NUM_ACTIONS})"
        )
    with seeded_torch(0):
        policy = data["policy_class"](*spaces, lambda _: 0.0, **data["policy_kwargs"])
    policy.load_state_dict(weights["policy"])
    return policy.eval()

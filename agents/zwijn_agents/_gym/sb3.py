"""For Stable-Baselines3: its vector environment, and a features extractor."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import Space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._gym.envs import SeatAdapter, observation_of
from zwijn_env import InputError, layout
from zwijn_env._internal import Array, as_scalar, check_keys, position_in, render_metadata


class ZwijnVecEnv(SeatAdapter, VecEnv):
    """Many of `Zwijn-v0`, with the masks that MaskablePPO asks for.

    A match that ends restarts in the same step. Only then does its info hold anything: the
    single environment's, and the library's "terminal_observation".
    """

    metadata = render_metadata()

    def _declare_spaces(self, observations: Space[Any], actions: Space[Any]) -> None:
        self._actions, metadata = np.zeros(len(self._games), np.int64), self.metadata
        VecEnv.__init__(self, len(self._games), observations, actions)
        self.metadata = metadata  # the library's has no frame rate

    def reset(self) -> Any:
        # The library seeds its games with seed, seed + 1, ..., which would give the runs of two
        # neighbouring seeds nearly the same deals.
        seed = self._seeds[0]
        self._reset(
            None if seed is None else derive_seed(seed, Purpose.TRAINING_DEALS),
            [position_in(options) for options in self._options],
        )
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self._infos(np.arange(self.num_envs), ended=False)
        return self._observations()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, ended = self._play(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if ended.any():
            games, last = np.flatnonzero(ended), self._observations()
            for game, info in zip(games, self._infos(games, ended=True), strict=True):
                final = observation_of(game, last)
                infos[game] = info | {"terminal_observation": final, "TimeLimit.truncated": False}
            self._seat.reset(where=ended)
            self.reset_infos = list(self.reset_infos)
            for game, info in zip(games, self._infos(games, ended=False), strict=True):
                self.reset_infos[game] = info
        self._update_window()
        return self._observations(), rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self._renderer.close()

    def render(self, mode: str | None = None) -> Any:
        """The first game alone, since hundreds of tiles would show nothing."""
        if mode not in (None, self.render_mode):
            warnings.warn(f"render_mode is {self.render_mode!r}, not {mode!r}", stacklevel=2)
        return self._render()

    def get_images(self) -> Sequence[Any]:
        if self.render_mode != "rgb_array":
            warnings.warn("get_images() needs render_mode='rgb_array'", stacklevel=2)
            return [None] * self.num_envs
        return [self._render(game) for game in range(self.num_envs)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._get(attr_name, self._chosen(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._set(attr_name, dict.fromkeys(self._chosen(indices), value))

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        return self._call(method_name, self._chosen(indices), *method_args, **method_kwargs)

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        return [False] * len(self._chosen(indices))

    def _chosen(self, indices: VecEnvIndices) -> Sequence[int]:
        if indices is None:
            return self._games
        return [self._games[index] for index in self._get_indices(as_scalar(indices))]


_ESSENTIALS = (
    *("hand", "hand_penalty", "top", "farmer_pending", "boar_pending", "boar_cards", "grunt_due"),
    *("hand_sizes", "known_dung"),
)


class SliceExtractor(BaseFeaturesExtractor):
    """Passes on the named slices alone, which makes a small network cheaper to train.

    Of stacked observations, it passes on those of every frame. Of PettingZoo's dict, it
    leaves the mask out.
    """

    def __init__(
        self, observation_space: gymnasium.Space[object], slices: Sequence[str] = _ESSENTIALS
    ) -> None:
        names = [
            name for name, part in layout.SLICES.items() if part.stop <= layout.OBSERVATION_SIZE
        ]
        check_keys("slice", slices, names)
        vector = observation_space
        if isinstance(observation_space, gymnasium.spaces.Dict):
            vector = observation_space.get("observation", vector)
        *rows, width = vector.shape or (0,)
        frames, extra = divmod(width, layout.OBSERVATION_SIZE)
        if not frames or (extra and frames > 1):  # then nothing tells where a frame begins
            raise InputError(
                f"SliceExtractor reads observations of {layout.OBSERVATION_SIZE} numbers, or "
                f"stacks of them, not the shape {vector.shape}"
            )
        starts = np.arange(frames)[:, None] * layout.OBSERVATION_SIZE
        self.columns = (starts + np.r_[tuple(layout.SLICES[name] for name in slices)]).ravel()
        super().__init__(observation_space, math.prod(rows) * len(self.columns))

    def forward(self, observations: torch.Tensor | dict[str, torch.Tensor]) -> torch.Tensor:
        vectors = observations["observation"] if isinstance(observations, dict) else observations
        return vectors[..., self.columns].flatten(1)
